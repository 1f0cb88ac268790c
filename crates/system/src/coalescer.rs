//! Letting jobs that run side by side share one command.

use std::sync::Mutex;
use std::time::Duration;

use kst_core::locked;
use tokio::sync::oneshot::{self, error::TryRecvError};

/// Lets jobs that were woken together, on other threads, ask before a batch is closed.
const GATHERING: Duration = Duration::from_millis(10);

/// Serves requests in batches, one batch at a time. A batch starts after each of its requests was made.
pub struct Coalescer<Request, Reply> {
    waiting: Mutex<Vec<(Request, oneshot::Sender<Reply>)>>,
    serving: tokio::sync::Mutex<()>,
}

impl<Request, Reply> Default for Coalescer<Request, Reply> {
    fn default() -> Self {
        Self {
            waiting: Mutex::default(),
            serving: tokio::sync::Mutex::default(),
        }
    }
}

impl<Request: Clone, Reply> Coalescer<Request, Reply> {
    /// Whichever caller comes first runs its `serve` for all that are waiting. That gives one reply for each request.
    pub async fn submit<F: Future<Output = Vec<Reply>>>(
        &self,
        request: Request,
        serve: impl Fn(Vec<Request>) -> F,
    ) -> Reply {
        // It goes round again only if the caller that had taken this request was cancelled.
        loop {
            let (sender, mut receiver) = oneshot::channel();
            locked(&self.waiting).push((request.clone(), sender));
            let _serving = self.serving.lock().await;
            let mut reply = receiver.try_recv();
            if matches!(reply, Err(TryRecvError::Empty)) {
                tokio::time::sleep(GATHERING).await;
                let waiting = std::mem::take(&mut *locked(&self.waiting));
                let wanted = waiting
                    .into_iter()
                    .filter(|(_, sender)| !sender.is_closed());
                let (requests, senders): (Vec<_>, Vec<_>) = wanted.unzip();
                for (sender, reply) in senders.into_iter().zip(serve(requests).await) {
                    _ = sender.send(reply);
                }
                reply = receiver.try_recv();
            }
            if let Ok(reply) = reply {
                return reply;
            }
        }
    }
}
