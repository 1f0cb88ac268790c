//! Many calls over one pair of byte streams. Nothing that arrives is trusted.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use foldhash::HashMap;
use kst_agent::wire::{self, CallId, Frame, PendingCredit, Request, Response, Task};
use kst_core::locked;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::timeout;

use super::frames::{Frames, write_frames};
use crate::transport::{Reader, Transport, Writer};
use crate::{Account, ErrorKind, HostError, LinkError, Reply};

/// How long a host gets to end its commands once it is told to.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether to wait for the host to clear up, which costs a round trip.
#[derive(Clone, Copy, PartialEq)]
pub enum CloseMode {
    Always,
    /// Only if work was cut short.
    IfInterrupted,
}

pub struct Multiplexer {
    state: Mutex<State>,
    transport: Arc<dyn Transport>,
    /// Its sender goes when the host's stream has ended.
    listening: watch::Receiver<()>,
}

struct State {
    calls: HashMap<CallId, Slot>,
    last_call: CallId,
    /// The way out, until the link fails.
    outgoing: Result<mpsc::UnboundedSender<Vec<u8>>, LinkError>,
    interrupted: bool,
}

/// A response and its [`wire::cost`].
type Received = (Response, u32);

struct Slot {
    inbox: mpsc::UnboundedSender<Vec<Received>>,
    /// What one read brought goes into the inbox together: a caller on another thread would wake for each frame.
    arriving: Vec<Received>,
    window: Arc<Semaphore>,
    /// Received, and not yet credited.
    received: u32,
}

impl Multiplexer {
    /// Waits for the greeting. The facts follow it on the call that is returned.
    pub async fn start(
        reader: Reader,
        writer: Writer,
        heartbeat: Option<Duration>,
        transport: Arc<dyn Transport>,
    ) -> Result<(Arc<Self>, Account, Call), LinkError> {
        let mut frames = Frames::new(reader, heartbeat);
        let account = loop {
            match frames.take()? {
                Some((Frame::Message(_, Response::Greeting(account)), _)) => break account,
                Some(_) => return Err(LinkError::protocol()),
                None => frames.read(&*transport).await?,
            }
        };
        let (outgoing, queue) = mpsc::unbounded_channel();
        let (alive, listening) = watch::channel(());
        let state = State {
            calls: HashMap::default(),
            last_call: wire::FIRST_CALL,
            outgoing: Ok(outgoing),
            interrupted: false,
        };
        let link = Arc::new(Self {
            state: Mutex::new(state),
            transport,
            listening,
        });
        let facts = link.expect(&mut link.state(), wire::FIRST_CALL, false);
        let writing = tokio::spawn(write_frames(writer, queue, heartbeat));
        let listener = Arc::clone(&link);
        tokio::spawn(async move {
            let error = listener.listen(frames).await;
            listener.fail(error);
            writing.abort();
            drop(alive);
            listener.transport.end().await;
        });
        Ok((link, account, facts))
    }

    async fn listen(&self, mut frames: Frames) -> LinkError {
        loop {
            if let Err(error) = self.route_all(&mut frames) {
                return error;
            }
            if let Err(error) = frames.read(&*self.transport).await {
                return error;
            }
        }
    }

    fn route_all(&self, frames: &mut Frames) -> Result<(), LinkError> {
        while let Some((frame, cost)) = frames.take()? {
            self.route(frame, cost)?;
        }
        for slot in self
            .state()
            .calls
            .values_mut()
            .filter(|slot| !slot.arriving.is_empty())
        {
            let _ = slot.inbox.send(std::mem::take(&mut slot.arriving));
        }
        Ok(())
    }

    /// Frames may still arrive for a call that was dropped.
    fn route(&self, frame: Frame<Response>, cost: u32) -> Result<(), LinkError> {
        let calls = &mut self.state().calls;
        match frame {
            Frame::Heartbeat => {}
            Frame::Message(id, response) => {
                let Some(slot) = calls.get_mut(&id) else {
                    return Ok(());
                };
                slot.received += cost;
                if slot.received > wire::WINDOW {
                    return Err(LinkError::protocol());
                }
                slot.arriving.push((response, cost));
            }
            Frame::Credit(id, credit) => {
                let Some(slot) = calls.get(&id) else {
                    return Ok(());
                };
                if credit as usize > wire::WINDOW as usize - slot.window.available_permits() {
                    return Err(LinkError::protocol());
                }
                slot.window.add_permits(credit as usize);
            }
            Frame::Cancel(_) => return Err(LinkError::protocol()),
        }
        Ok(())
    }

    /// Ends every call, and the stream to the host. Returns the first reason given.
    pub fn fail(&self, error: LinkError) -> LinkError {
        let mut state = self.state();
        state.interrupted |= state.calls.keys().any(|id| *id != wire::FIRST_CALL);
        state
            .calls
            .drain()
            .for_each(|(_, slot)| slot.window.close());
        let first = state.outgoing.clone().err().unwrap_or(error);
        state.outgoing = Err(first.clone());
        first
    }

    pub fn disconnect(&self) -> LinkError {
        self.fail(LinkError::closed())
    }

    pub async fn close(&self, close_mode: CloseMode) {
        self.disconnect();
        if close_mode == CloseMode::Always || self.state().interrupted {
            let _ = timeout(CLEANUP_TIMEOUT, self.listening.clone().changed()).await;
        }
        self.transport.end().await;
    }

    pub fn open(self: &Arc<Self>, task: Task) -> Reply<Call> {
        let has_side_effects = matches!(task, Task::Apply | Task::Run(_));
        let call = {
            let mut state = self.state();
            state.outgoing.as_ref().map_err(Clone::clone)?;
            state.last_call += 1;
            let id = state.last_call;
            self.expect(&mut state, id, has_side_effects)
        };
        match call.sender.encode(Request::Open(task)) {
            Ok(frame) => self.post(frame).map(|()| Ok(call)),
            Err(error) => Ok(Err(error)),
        }
    }

    fn expect(self: &Arc<Self>, state: &mut State, id: CallId, has_side_effects: bool) -> Call {
        let (inbox, responses) = mpsc::unbounded_channel();
        let window = Arc::new(Semaphore::new(wire::WINDOW as usize));
        state.calls.insert(
            id,
            Slot {
                inbox,
                arriving: Vec::new(),
                window: Arc::clone(&window),
                received: 0,
            },
        );
        let sender = Sender {
            link: Arc::clone(self),
            id,
            window,
        };
        Call {
            sender,
            responses,
            unread: Default::default(),
            pending_credit: PendingCredit::default(),
            has_side_effects,
            finished: false,
        }
    }

    fn post(&self, frame: Vec<u8>) -> Result<(), LinkError> {
        // If the writing side is gone, the reading side is about to learn why.
        self.state()
            .outgoing
            .as_ref()
            .map(|outgoing| drop(outgoing.send(frame)))
            .map_err(Clone::clone)
    }

    fn signal(&self, frame: &Frame<Request>) {
        let _ = self.post(wire::encode(frame).unwrap_or_default());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

/// Cancelled on the host when dropped unfinished.
pub struct Call {
    pub sender: Sender,
    responses: mpsc::UnboundedReceiver<Vec<Received>>,
    unread: std::vec::IntoIter<Received>,
    pending_credit: PendingCredit,
    /// Whether it can leave something to clear up.
    has_side_effects: bool,
    finished: bool,
}

#[derive(Clone)]
pub struct Sender {
    link: Arc<Multiplexer>,
    id: CallId,
    window: Arc<Semaphore>,
}

impl Sender {
    fn encode(&self, request: Request) -> Result<Vec<u8>, HostError> {
        wire::encode(&Frame::Message(self.id, request)).map_err(|_| {
            HostError::new(
                ErrorKind::TooLarge,
                "the command's arguments and environment are too long",
            )
        })
    }

    /// A failed link is left for [`Call::receive`] to report.
    pub async fn send(&self, request: Request) -> Result<(), HostError> {
        let frame = self.encode(request)?;
        let gone = || HostError::new(ErrorKind::Other, "the connection was closed");
        self.window
            .acquire_many(wire::cost(frame.len()))
            .await
            .map_err(|_| gone())?
            .forget();
        self.link.post(frame).map_err(|_| gone())
    }

    pub async fn send_data(&self, bytes: &[u8]) -> Result<(), HostError> {
        for chunk in bytes.chunks(wire::CHUNK_BYTES) {
            self.send(Request::Data(chunk.to_vec())).await?;
        }
        Ok(())
    }
}

impl Call {
    pub async fn receive(&mut self) -> Result<Response, LinkError> {
        let Sender { link, id, .. } = &self.sender;
        let (response, cost) = loop {
            match self.unread.next() {
                Some(received) => break received,
                None => {
                    self.unread = self
                        .responses
                        .recv()
                        .await
                        .ok_or_else(|| link.disconnect())?
                        .into_iter()
                }
            }
        };
        if let Some(credit) = self.pending_credit.add(cost) {
            link.state()
                .calls
                .entry(*id)
                .and_modify(|slot| slot.received -= credit);
            link.signal(&Frame::Credit(*id, credit));
        }
        Ok(response)
    }

    pub fn finish<T>(mut self, result: T) -> Result<T, LinkError> {
        self.finished = true;
        Ok(result)
    }

    /// For a response that is not the one awaited.
    pub fn failed<T>(self, response: Response) -> Reply<T> {
        match response {
            Response::Failed(error) => self.finish(Err(error)),
            _ => Err(self.protocol_error()),
        }
    }

    pub fn protocol_error(&self) -> LinkError {
        self.sender.link.fail(LinkError::protocol())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let Sender { link, id, window } = &self.sender;
        window.close();
        link.state().calls.remove(id);
        if !self.finished {
            link.state().interrupted |= self.has_side_effects;
            link.signal(&Frame::Cancel(*id));
        }
    }
}
