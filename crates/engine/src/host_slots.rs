//! `--jobs`: how many hosts work at a time.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use kst_core::{HostName, locked};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::unconstrained;

/// A place in the queue for a slot.
pub struct Ticket(BoxFuture<'static, Option<OwnedSemaphorePermit>>);

pub struct HostSlots {
    free: Arc<Semaphore>,
    held: Mutex<HashMap<HostName, OwnedSemaphorePermit>>,
}

impl HostSlots {
    pub fn new(count: NonZeroUsize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(count.get().min(Semaphore::MAX_PERMITS))),
            held: Mutex::default(),
        }
    }

    /// Queues at once, so that hosts get their slots in the order of these calls and not in that of their threads.
    pub fn queue(&self) -> Ticket {
        let mut permit = unconstrained(self.free.clone().acquire_owned())
            .map(Result::ok)
            .boxed();
        if let Some(granted) = (&mut permit).now_or_never() {
            permit = std::future::ready(granted).boxed();
        }
        Ticket(permit)
    }

    pub async fn take(&self, host: &HostName, Ticket(permit): Ticket) {
        if let Some(permit) = permit.await {
            locked(&self.held).insert(host.clone(), permit);
        }
    }

    pub fn release(&self, host: &HostName) {
        locked(&self.held).remove(host);
    }
}
