//! `at_once`: how many hosts change one resource at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::base::{HostName, ResourceId, locked};

#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<ResourceId, Arc<Line>>>);

struct Line {
    free: Arc<Semaphore>,
    width: usize,
    failed: Mutex<Vec<HostName>>,
}

/// Dropping it lets the next host go.
pub(super) struct HeldTurn {
    permit: OwnedSemaphorePermit,
    line: Arc<Line>,
}

impl Turns {
    /// Waits for a turn. The error is the reason why none will come.
    pub async fn take(&self, resource: &ResourceId, at_once: u32) -> Result<HeldTurn, String> {
        let width = at_once as usize;
        let open = || Arc::new(Line { free: Arc::new(Semaphore::new(width)), width, failed: Mutex::default() });
        let line = locked(&self.0).entry(resource.clone()).or_insert_with(open).clone();
        match line.free.clone().acquire_owned().await {
            Ok(permit) => Ok(HeldTurn { permit, line }),
            Err(_) => {
                let failed = locked(&line.failed);
                let hosts: Vec<_> = failed.iter().map(HostName::as_str).collect();
                Err(format!(
                    "it failed on {}, and `at_once = {at_once}` lets no further host change it",
                    hosts.join(", ")
                ))
            }
        }
    }
}

impl HeldTurn {
    /// A host that never became ready keeps its turn: passing it on would take one more host down.
    pub fn forfeit(self, host: &HostName) {
        self.permit.forget();
        let mut failed = locked(&self.line.failed);
        failed.push(host.clone());
        if failed.len() >= self.line.width {
            self.line.free.close();
        }
    }
}
