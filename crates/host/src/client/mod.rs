//! The controller's end of the agent's protocol. Knows nothing of what carries it.

mod apply;
mod frames;
mod keys;
mod multiplexer;
mod probe;
mod stream;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use kst_agent::wire::{self, Request, Response, Task};
use kst_core::{AbsPath, Facts, locked};
pub use multiplexer::CloseMode;
use multiplexer::{Call, Multiplexer};

use super::capture::Capture;
use super::transport::{Reader, Transport, Writer};
use super::{
    Account, Answer, Changes, Command, Host, HostError, KeyRequest, LinkError, Op, Output,
    OutputSink, Probe, Replies, Reply, Running, Stopped, Stream, Watched,
};

/// Each call is a thread on the host.
const PROBE_CALLS_AT_ONCE: usize = 48;
/// A batch is spread over this many calls, if each then has enough probes to be worth a thread.
const PROBE_SHARES: usize = 4;
const FEWEST_PROBES_PER_SHARE: usize = 256;
const KEY_REQUESTS_PER_CALL: usize = 256;

pub struct Client {
    link: Arc<Multiplexer>,
    account: Account,
    /// Holds the facts that came with the greeting, until they are asked for.
    first_call: Mutex<Option<Call>>,
    close_mode: CloseMode,
    limits: apply::ApplyLimits,
}

impl Client {
    pub async fn start(
        reader: Reader,
        writer: Writer,
        heartbeat: Option<Duration>,
        transport: Arc<dyn Transport>,
        close_mode: CloseMode,
    ) -> Result<Self, LinkError> {
        let (link, account, first_call) =
            Multiplexer::start(reader, writer, heartbeat, transport).await?;
        Ok(Self {
            link,
            account,
            first_call: Mutex::new(Some(first_call)),
            close_mode,
            limits: apply::ApplyLimits::new(),
        })
    }

    async fn call<T>(&self, task: Task, exchange: impl AsyncFnOnce(Call) -> Reply<T>) -> Reply<T> {
        match self.link.open(task)? {
            Ok(call) => exchange(call).await,
            Err(error) => Ok(Err(error)),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.link.disconnect();
    }
}

#[async_trait]
impl Host for Client {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn facts(&self) -> Reply<Facts> {
        let receive = async |mut call: Call| match call.receive().await? {
            Response::Facts(facts) => call.finish(Ok(*facts)),
            other => call.failed(other),
        };
        let first_call = locked(&self.first_call).take();
        match first_call {
            Some(call) => receive(call).await,
            None => self.call(Task::Facts, receive).await,
        }
    }

    async fn lock(&self, state_dir: &AbsPath, holder: &str) -> Reply<()> {
        let task = Task::Lock {
            state_dir: state_dir.clone(),
            holder: holder.to_owned(),
        };
        self.call(task, async |mut call| match call.receive().await? {
            Response::Ready => call.finish(Ok(())),
            other => call.failed(other),
        })
        .await
    }

    async fn unlock(&self) -> Reply<()> {
        self.call(Task::Unlock, async |mut call| {
            match call.receive().await? {
                Response::Ready => call.finish(Ok(())),
                other => call.failed(other),
            }
        })
        .await
    }

    async fn keys(&self, requests: Vec<KeyRequest>) -> Replies<Vec<u8>> {
        let calls = Vec::from_iter(
            requests
                .chunks(KEY_REQUESTS_PER_CALL)
                .map(|some| keys::ask(&self.link, some)),
        );
        futures_util::stream::iter(calls)
            .buffered(PROBE_CALLS_AT_ONCE)
            .try_concat()
            .await
    }

    async fn serve(&self, port: u16, pages: Vec<(String, String)>) -> Reply<Running> {
        self.call(Task::Serve { port, pages }, async |mut call| {
            match call.receive().await? {
                Response::Ready => Ok(Ok(Box::new(call) as Running)),
                other => call.failed(other),
            }
        })
        .await
    }

    async fn watch(&self, watched: &[Watched]) -> Reply<Changes> {
        let next = |call: Option<Call>| async {
            let mut call = call?;
            Some(match call.receive().await {
                Ok(Response::Changed(places)) => (Ok(Ok(places)), Some(call)),
                Ok(other) => (call.failed(other), None),
                Err(lost) => (Err(lost), None),
            })
        };
        self.call(Task::Watch, async |mut call| {
            // A failed link is for `receive` to report.
            _ = call.sender.send_data(&wire::encode_watched(watched)).await;
            _ = call.sender.send(Request::End).await;
            match call.receive().await? {
                Response::Ready => Ok(Ok(futures_util::stream::unfold(Some(call), next).boxed())),
                other => call.failed(other),
            }
        })
        .await
    }

    async fn probe(&self, probes: Vec<Probe>) -> Result<Vec<Result<Answer, HostError>>, LinkError> {
        let share = probes
            .len()
            .div_ceil(PROBE_SHARES)
            .clamp(FEWEST_PROBES_PER_SHARE, wire::PROBES_PER_CALL);
        let calls: Vec<_> = probes
            .chunks(share)
            .map(|some| probe::ask(&self.link, some))
            .collect();
        futures_util::stream::iter(calls)
            .buffered(PROBE_CALLS_AT_ONCE)
            .try_concat()
            .await
    }

    async fn apply(&self, ops: Vec<Op>) -> Result<Result<(), Stopped>, LinkError> {
        apply::batch(&self.link, &self.limits, ops).await
    }

    async fn run(&self, mut command: Command, live: Option<OutputSink<'_>>) -> Reply<Output> {
        let stdin = std::mem::take(&mut command.stdin);
        self.call(Task::Run(command), async |mut call| {
            let sender = call.sender.clone();
            let feed = async {
                sender.send_data(&stdin).await?;
                sender.send(Request::End).await
            };
            let collect = async {
                let mut capture = Capture::new(live);
                loop {
                    match call.receive().await? {
                        Response::Output(channel, bytes) => capture.add(channel, &bytes),
                        Response::Exited(code) => return call.finish(Ok(capture.finish(code))),
                        other => return call.failed(other),
                    }
                }
            };
            tokio::join!(feed, collect).1
        })
        .await
    }

    async fn connect(&self, name: &str, port: u16) -> Reply<Box<dyn Stream>> {
        self.call(
            Task::Connect {
                name: name.to_owned(),
                port,
            },
            async |mut call| match call.receive().await? {
                Response::Ready => Ok(Ok(stream::over(call))),
                other => call.failed(other),
            },
        )
        .await
    }

    async fn close(&self) {
        self.link.close(self.close_mode).await;
    }
}
