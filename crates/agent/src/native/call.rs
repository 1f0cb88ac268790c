//! One call as its thread sees it: blocking, within its windows, and cancellable.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use kst_base::locked;

use super::failure::{Outcome, cancelled};
use super::outbox::Outbox;
use crate::wire::{self, CallId, Frame, PendingCredit, Request, Response};
use crate::{ErrorKind, HostError};

pub struct Call {
    id: CallId,
    outbox: Arc<Outbox>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    inbox: VecDeque<(Request, u32)>,
    pending_credit: PendingCredit,
    /// Sent, and not yet credited.
    spent: u32,
    cancelled: bool,
}

impl Call {
    pub fn new(id: CallId, outbox: Arc<Outbox>) -> Self {
        Self {
            id,
            outbox,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn deliver(&self, request: Request, cost: u32) {
        self.change(|state| state.inbox.push_back((request, cost)));
    }

    pub fn credit(&self, cost: u32) {
        self.change(|state| state.spent = state.spent.saturating_sub(cost));
    }

    pub fn cancel(&self) {
        self.change(|state| state.cancelled = true);
    }

    pub fn is_cancelled(&self) -> bool {
        locked(&self.state).cancelled
    }

    /// For long work to ask as it goes.
    pub fn is_wanted(&self) -> Outcome {
        if self.is_cancelled() {
            Err(cancelled())
        } else {
            Ok(())
        }
    }

    pub fn receive(&self) -> Outcome<Request> {
        let mut state = self.wait_until(|state| !state.inbox.is_empty())?;
        let (request, cost) = state.inbox.pop_front().ok_or_else(cancelled)?;
        let credit = state.pending_credit.add(cost);
        drop(state);
        if let Some(credit) = credit {
            self.outbox.send(&Frame::Credit(self.id, credit));
        }
        Ok(request)
    }

    /// The next piece of a run of data, or `None` at its end.
    pub fn receive_data(&self) -> Outcome<Option<Vec<u8>>> {
        match self.receive()? {
            Request::Data(bytes) => Ok(Some(bytes)),
            Request::End => Ok(None),
            Request::Abandon(error) => Err(error),
            Request::Open(_) | Request::Op(_) => Err(cancelled()),
        }
    }

    pub fn send(&self, response: Response) -> Outcome {
        self.queue(response).map(|()| self.outbox.flush())
    }

    /// Like [`Call::send`], but the frame may wait for others until the call ends.
    pub fn queue(&self, response: Response) -> Outcome {
        let frame = wire::encode(&Frame::Message(self.id, response))
            .map_err(|_| HostError::new(ErrorKind::TooLarge, "the host's answer is too large"))?;
        let cost = wire::cost(frame.len());
        self.wait_until(|state| state.spent + cost <= wire::WINDOW)?
            .spent += cost;
        self.outbox.put(&frame);
        Ok(())
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut locked(&self.state));
        self.changed.notify_all();
    }

    fn wait_until(&self, ready: impl Fn(&State) -> bool) -> Outcome<MutexGuard<'_, State>> {
        let waited = self.changed.wait_while(locked(&self.state), |state| {
            !state.cancelled && !ready(state)
        });
        let state = waited.unwrap_or_else(PoisonError::into_inner);
        if state.cancelled {
            Err(cancelled())
        } else {
            Ok(state)
        }
    }
}
