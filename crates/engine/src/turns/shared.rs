//! What the hosts of a run share in order to take turns.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use kst_core::catalog::Declaration;
use kst_core::{HostName, ResourceId, locked};
use kst_world::{Failure, HostConnection};

use super::declared::Declared;
use super::queue::TurnQueue;
use super::record::TurnRecord;
use crate::journal::RunId;

/// Shared by a run, its rollbacks and its prunes.
pub struct Turns {
    /// None if the run is in no journal.
    pub run: Option<RunId>,
    pub targets: HashSet<HostName>,
    queues: Mutex<HashMap<ResourceId, Arc<TurnQueue>>>,
    /// As they are on the targets.
    records: Mutex<HashMap<(HostName, ResourceId), TurnRecord>>,
    /// The hosts of the current batch that have not finished.
    active: AtomicUsize,
    /// Those of them that wait for a turn or for another host.
    waiting: AtomicUsize,
}

/// Counts for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::SeqCst);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Turns {
    pub fn new(run: Option<RunId>, targets: &[HostName]) -> Self {
        let (queues, records, active, waiting) = Default::default();
        Self {
            run,
            targets: targets.iter().cloned().collect(),
            queues,
            records,
            active,
            waiting,
        }
    }

    pub fn begin_batch(&self, hosts: usize) {
        self.active.store(hosts, Ordering::SeqCst);
    }

    pub fn finish_host(&self) {
        self.active.fetch_sub(1, Ordering::SeqCst);
    }

    /// A host that waits for others repairs nothing meanwhile.
    pub async fn while_waiting<T>(&self, wait: impl Future<Output = T>) -> T {
        let _waiting = Counted::new(&self.waiting);
        wait.await
    }

    pub fn is_any_host_working(&self) -> bool {
        self.active.load(Ordering::SeqCst) > self.waiting.load(Ordering::SeqCst)
    }

    /// Whether hosts are being looked at for each other's sake.
    pub fn is_in_use(&self) -> bool {
        !locked(&self.queues).is_empty()
    }

    pub fn line(&self, resource: &ResourceId) -> Arc<TurnQueue> {
        locked(&self.queues)
            .entry(resource.clone())
            .or_default()
            .clone()
    }

    /// Reads the records that a host has for these resources, in one round trip.
    pub async fn load(
        &self,
        connection: &HostConnection,
        host: &HostName,
        declarations: &[&Declaration],
    ) -> Result<(), Failure> {
        let ids: Vec<_> = declarations
            .iter()
            .filter(|it| Declared::is_tracked(it))
            .map(|it| it.id.clone())
            .collect();
        let records = TurnRecord::fetch(connection, &ids).await?;
        locked(&self.records).extend(ids.into_iter().map(|id| (host.clone(), id)).zip(records));
        Ok(())
    }

    /// None for a resource that was not loaded.
    pub fn record(&self, host: &HostName, resource: &ResourceId) -> Option<TurnRecord> {
        locked(&self.records)
            .get(&(host.clone(), resource.clone()))
            .cloned()
    }

    pub fn remember(&self, host: &HostName, resource: &ResourceId, record: TurnRecord) {
        locked(&self.records).insert((host.clone(), resource.clone()), record);
    }
}
