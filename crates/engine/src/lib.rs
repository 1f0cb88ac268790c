//! Planning and converging a graph. Knows how to reach a host only through [`Surroundings`], and prints nothing.
//!
//! Each target walks its resources in order ([`walk`]). For each it forms a [`verdict`], observing whatever that needs
//! for all outstanding resources at once. A plan then only foresees the actions. A converge foresees and queues file
//! operations, so that they travel together, and [`act`]s when a task needs them done. What hosts need from each other
//! goes over the [`board`]. Every change is written into the host's [`books`] first. To [`prune`] or to take a run
//! back is a further walk, a [`follow_up`].

mod act;
mod batches;
mod board;
mod books;
mod claims;
mod edits;
mod event;
mod follow_up;
pub mod graph;
mod guard;
mod impact;
mod inquiry;
pub mod journal;
mod ledger;
mod live;
mod look;
mod outcome;
mod outsiders;
mod pending_reaction;
mod prune;
mod reading;
mod rollback;
mod safety;
mod secrecy;
mod step;
mod tally;
mod turns;
mod verdict;
mod visit;
mod walk;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use batches::Share;
pub use event::{Event, Listener};
pub use outcome::{HostOutcome, HostStatus, Outcome, ShownChange, Status, Timing};
pub use safety::{Leftovers, OnFailure, Rollback, Safety};
pub use turns::Peer;

use crate::graph::{Graph, Selection};
use board::Board;
use kst_core::{Diagnostic, HostName, ResourceId, ResourceRef, SourceMap};
use kst_resource::Resource;
use kst_resource::cluster::Declarers;
use kst_world::{Failure, HostConnection};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plan,
    Converge,
}

/// What lies outside the graph.
#[async_trait]
pub trait Surroundings: Send + Sync {
    /// Connects on first use.
    async fn connection(&self, host: &HostName) -> Result<Arc<HostConnection>, Failure>;

    /// Takes the host's lock, unless this run has it already.
    async fn lock(&self, host: &HostName) -> Result<(), Failure>;

    /// One more connection, by a login of its own. The caller closes it.
    async fn fresh_connection(&self, host: &HostName) -> Result<Arc<HostConnection>, Failure>;

    /// The run is done with this host. Asking for it again connects anew.
    async fn release(&self, host: &HostName);

    /// The resources of the whole inventory whose `from` names this one.
    async fn copies_of(&self, original: &ResourceRef) -> Vec<(ResourceRef, Arc<dyn Resource>)>;

    /// The hosts of the whole inventory that declare this resource with `at_once`.
    async fn peers_of(&self, resource: &ResourceId) -> Vec<Peer>;

    /// Each resource of another host that is to `run_before` something on this one, with what that is.
    async fn runners_before(&self, host: &HostName) -> Vec<(ResourceRef, ResourceRef)>;

    /// What the hosts of the whole inventory declare in clusters.
    async fn declarers(&self, aim: Leftovers) -> &Declarers;

    /// The name of the inventory, if that lists the host.
    fn inventory_of(&self, host: &HostName) -> Option<String>;

    /// Whether the inventory or the command line names the host.
    fn knows(&self, host: &HostName) -> bool;
}

pub const DEFAULT_PARALLEL: NonZeroUsize = NonZeroUsize::new(16).unwrap();

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// How many hosts work at a time.
    pub jobs: NonZeroUsize,
    /// How many jobs run side by side on each host.
    pub parallel: NonZeroUsize,
    pub batch: Option<Share>,
    /// How many hosts may fail before no more are started. With batches the default is none, else all.
    pub max_fail: Option<Share>,
    /// Hosts that this run did not take out of service do not count against `at_once`.
    pub ignore_down: bool,
}

/// What becomes of a host's connection, and with it its lock, when the host is done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Afterwards {
    Disconnect,
    /// Another run follows. The lock is taken, even for a plan, and kept for that run.
    HoldLock,
}

pub struct Run {
    pub mode: Mode,
    pub graph: Arc<Graph>,
    pub sources: Arc<SourceMap>,
    /// The other hosts of the graph are only read.
    pub targets: Vec<HostName>,
    /// Targets that must not be started, each with the reason.
    pub held_back: HashMap<HostName, String>,
    pub selection: Arc<Selection>,
    pub pace: Pace,
    pub safety: Safety,
    pub afterwards: Afterwards,
    pub surroundings: Arc<dyn Surroundings>,
    pub listener: Arc<dyn Listener>,
    /// Turns true when the user interrupts.
    pub interrupt: watch::Receiver<bool>,
}

impl Run {
    /// The outcome of each target, in the order given. An error means that nothing was touched.
    pub async fn execute(self) -> Result<Vec<HostOutcome>, Diagnostic> {
        let mut batches = batches::arrange(&self.graph, &self.targets, self.pace.batch)?;
        if self.mode == Mode::Converge && batches.len() > 1 {
            let mut interrupt = self.interrupt.clone();
            let is_interrupted =
                async { interrupt.wait_for(|interrupted| *interrupted).await.is_ok() };
            let targets = tokio::select! {
                targets = turns::down_first(&self) => targets,
                true = is_interrupted => self.targets.clone(),
            };
            // Hosts that depend on each other may only fit into batches in the order given.
            batches = batches::arrange(&self.graph, &targets, self.pace.batch).unwrap_or(batches);
        }
        let batches = if self.mode == Mode::Plan {
            vec![batches.concat()]
        } else {
            batches
        };
        let board = Arc::new(Board::new(self));
        let mut outcomes = HashMap::new();
        for batch in batches {
            board.turns.begin_batch(batch.len());
            // A batch that has begun is finished, whatever becomes of its other hosts.
            let admitted = board.run.pace.batch.is_some() && !board.too_many_failed();
            let start = if admitted {
                visit::Start::Always
            } else {
                visit::Start::UnlessTooManyFailed
            };
            let visit = |host| visit::host(board.clone(), host, start);
            let ended = match <[_; 1]>::try_from(batch) {
                // This thread has the graph in its caches, and the heap that is quickest to grow.
                Ok([only]) => vec![Box::pin(visit(only)).await],
                Err(batch) => {
                    batch
                        .into_iter()
                        .map(visit)
                        .collect::<JoinSet<_>>()
                        .join_all()
                        .await
                }
            };
            outcomes.extend(
                ended
                    .into_iter()
                    .map(|outcome| (outcome.name.clone(), outcome)),
            );
        }
        Ok(board
            .run
            .targets
            .iter()
            .filter_map(|host| outcomes.remove(host))
            .collect())
    }
}
