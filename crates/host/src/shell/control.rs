//! The connection's first shell. It holds the locks, answers heartbeats, and has the other shells ended when it ends.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use kst_agent::wire::MISSED_HEARTBEATS;
use kst_agent::{cleanup, convention};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::record::{Ended, Record, Records};
use super::script::Line;
use crate::LinkError;
use crate::session::{Pipes, Session, quote, without_comments};
use crate::transport::{Reader, Transport, Writer};

const CLEANUP_TIMEOUT: Duration = Duration::from_secs(10);

enum Message {
    Tell(Line),
    Ask(Line, oneshot::Sender<Record>),
    Close,
}

#[derive(Clone)]
pub struct ControlShell {
    messages: mpsc::UnboundedSender<Message>,
    /// Its sender goes when the session has ended.
    failure: watch::Receiver<Option<LinkError>>,
}

/// The start of every shell's script.
pub fn preamble(nonce: &str, search_path: &str) -> String {
    format!(
        "nonce='{nonce}' search={}\n{}",
        quote(search_path),
        without_comments(include_str!("scripts/common.sh"))
    )
}

impl ControlShell {
    /// It stops when its last handle is dropped.
    pub fn start(session: Arc<Session>, pipes: Pipes, nonce: &str, heartbeat: Duration) -> Self {
        let (messages, queue) = mpsc::unbounded_channel();
        let (failed, failure) = watch::channel(None);
        let mut task = ControlTask {
            input: pipes.input,
            records: Records::new(pipes.output, nonce),
            queue,
            heartbeat,
        };
        let nonce = nonce.to_owned();
        tokio::spawn(async move {
            let error = match task.serve(&nonce).await {
                Ok(Ending::Closed) => LinkError::closed(),
                Ok(Ending::Silence) => LinkError::silent(heartbeat),
                Err(Ended) => session.close_reason().await,
            };
            let orderly = error == LinkError::closed();
            failed.send_replace(Some(error));
            let ControlTask {
                input, mut records, ..
            } = task;
            drop(input);
            if orderly {
                let _ = timeout(CLEANUP_TIMEOUT, async {
                    while records.piece().await.is_ok() {}
                })
                .await;
            }
            session.end().await;
        });
        Self { messages, failure }
    }

    pub fn tell(&self, line: Line) {
        let _ = self.messages.send(Message::Tell(line));
    }

    /// `line` must report one record.
    pub async fn ask(&self, line: Line) -> Result<Record, LinkError> {
        let (reply, record) = oneshot::channel();
        let _ = self.messages.send(Message::Ask(line, reply));
        match record.await {
            Ok(record) => Ok(record),
            Err(_) => Err(self.failure().await),
        }
    }

    /// Waits until the connection is gone.
    pub async fn failure(&self) -> LinkError {
        let mut failure = self.failure.clone();
        failure
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|error| error.clone())
            .unwrap_or_else(LinkError::closed)
    }

    pub async fn close(&self) {
        let _ = self.messages.send(Message::Close);
        let _ = self.failure.clone().wait_for(|_| false).await;
    }
}

enum Ending {
    Closed,
    Silence,
}

struct ControlTask {
    input: Writer,
    records: Records<BufReader<Reader>>,
    queue: mpsc::UnboundedReceiver<Message>,
    heartbeat: Duration,
}

impl ControlTask {
    async fn serve(&mut self, nonce: &str) -> Result<Ending, Ended> {
        let longest_silence = self.heartbeat * MISSED_HEARTBEATS;
        let Ok(started) = timeout(longest_silence * 4, self.set_up(nonce, longest_silence)).await
        else {
            return Ok(Ending::Silence);
        };
        started?;
        let mut ticks = interval_at(Instant::now() + self.heartbeat, self.heartbeat);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut awaited, mut missed) = (VecDeque::new(), 0);
        loop {
            let line = tokio::select! {
                record = self.records.next() => {
                    let reply: Option<oneshot::Sender<Record>> = awaited.pop_front().ok_or(Ended)?;
                    let _ = reply.zip(Some(record?)).map(|(reply, record)| reply.send(record));
                    missed = 0;
                    continue;
                }
                message = self.queue.recv() => match message {
                    Some(Message::Tell(line)) => line,
                    Some(Message::Ask(line, reply)) => {
                        awaited.push_back(Some(reply));
                        line
                    }
                    Some(Message::Close) | None => return Ok(Ending::Closed),
                },
                _ = ticks.tick() => {
                    if missed == MISSED_HEARTBEATS {
                        return Ok(Ending::Silence);
                    }
                    missed += 1;
                    awaited.push_back(None);
                    Line::new("heartbeat")
                }
            };
            self.send(&line.bytes()).await?;
        }
    }

    /// Starts a second `sh` with a pipe to the cleanup script. Only once that runs may more be sent, since the first
    /// would swallow it.
    async fn set_up(&mut self, nonce: &str, longest_silence: Duration) -> Result<(), Ended> {
        let cleanup = quote(&without_comments(cleanup::SCRIPT));
        let second = format!("{{ printf '%s' '{nonce}0 {nonce}'; exec /bin/sh; }} 5>&1 >&3");
        let first = format!(
            "{{ exec 3>&1; {second} | /bin/sh -c {cleanup} >/dev/null 2>&1 3>&-; exit; }}\n"
        );
        self.send(first.as_bytes()).await?;
        self.records.next().await?;
        let script = format!(
            "{{ login_path=$PATH cleanup={cleanup} longest_silence={}\n{}PATH=$login_path:$PATH\n{}}}\n",
            longest_silence.as_secs() + 1,
            preamble(nonce, &convention::search_path("")),
            without_comments(include_str!("scripts/control.sh")),
        );
        self.send(script.as_bytes()).await
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Ended> {
        self.input.write_all(bytes).await.map_err(|_| Ended)
    }
}
