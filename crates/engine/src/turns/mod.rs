//! `at_once`: one count of the hosts on which a resource is out of service, for every command that changes it.
//!
//! A host counts while this run changes the resource there, after that has failed, and whenever a look at the host
//! finds it [down](health). What a later run must know is in a [`record`] on each host.

mod declared;
mod health;
mod line;
mod record;
mod request;
mod walk;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;

pub(super) use declared::Declared;
pub use declared::Peer;
pub(super) use record::TurnRecord;

use super::Run;
use crate::journal::RunId;
use kst_core::catalog::Declaration;
use kst_core::{HostName, ResourceId, locked};
use kst_world::{Failure, HostConnection};
use line::Line;

/// Shared by a run and its sequels.
pub(super) struct Turns {
    /// None if the run is in no journal.
    run: Option<RunId>,
    targets: HashSet<HostName>,
    lines: Mutex<HashMap<ResourceId, Arc<Line>>>,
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
    pub fn new(run: &Run) -> Self {
        let (lines, records, active, waiting) = Default::default();
        let targets = run.targets.iter().cloned().collect();
        Self {
            run: run.safety.history.as_ref().map(|origin| origin.id()),
            targets,
            lines,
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

    fn is_any_host_working(&self) -> bool {
        self.active.load(Ordering::SeqCst) > self.waiting.load(Ordering::SeqCst)
    }

    /// Whether hosts are being looked at for each other's sake.
    pub fn is_in_use(&self) -> bool {
        !locked(&self.lines).is_empty()
    }

    fn line(&self, resource: &ResourceId) -> Arc<Line> {
        locked(&self.lines)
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

    fn remember(&self, host: &HostName, resource: &ResourceId, record: TurnRecord) {
        locked(&self.records).insert((host.clone(), resource.clone()), record);
    }
}

/// The targets, with those first on which something with `at_once` is down: the others would wait for them in vain.
pub(super) async fn down_first(run: &Run) -> Vec<HostName> {
    let looks: Vec<_> = run.targets.iter().map(|host| is_down(run, host)).collect();
    let down: Vec<_> = futures_util::stream::iter(looks)
        .buffered(run.pace.jobs.get())
        .collect()
        .await;
    let mut targets: Vec<_> = run.targets.iter().zip(down).collect();
    targets.sort_by_key(|(_, is_down)| !is_down);
    targets.into_iter().map(|(host, _)| host.clone()).collect()
}

async fn is_down(run: &Run, host: &HostName) -> bool {
    let catalog = &run.graph.hosts[host].catalog;
    for declaration in catalog
        .declarations
        .iter()
        .filter(|declaration| declaration.at_once.is_some())
    {
        let declared = Declared::new(declaration, catalog);
        let (health, _) = health::of_peer(&*run.surroundings, host, &declared).await;
        if matches!(health, health::Health::Down(_)) {
            return true;
        }
    }
    false
}
