//! What a run is asked to do, and what it is given to do it with.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use kst_core::catalog::Answers;
use kst_core::{HostName, ResourceId, ResourceRef, SourceMap};
use kst_resource::Resource;
use kst_resource::cluster::Declarers;
use kst_world::{Failure, HostConnection};
use tokio::sync::watch;

use crate::graph::{Graph, NodeId, Selection};
use crate::{Leftovers, Listener, Peer, Safety, Share};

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

    /// The resources of the whole inventory whose `from` names this one, or its namesakes if its kind says so.
    async fn copies_of(&self, original: &ResourceRef) -> Vec<(ResourceRef, Arc<dyn Resource>)>;

    /// The hosts of the whole inventory that declare this resource with `at_once`.
    async fn peers_of(&self, resource: &ResourceId) -> Vec<Peer>;

    /// Each resource of another host that is to `run_before` something on this one, with what that is.
    async fn runners_before(&self, host: &HostName) -> Vec<(ResourceRef, ResourceRef)>;

    /// What the hosts of the whole inventory declare in clusters.
    async fn declarers(&self, aim: Leftovers) -> &Declarers;

    /// Evaluates these hosts of a graph again, now that there are more answers. A host whose states turn out to be
    /// wrong keeps its part of the graph, and is given with the mistake.
    async fn evaluate_again(
        &self,
        graph: &Graph,
        hosts: &[HostName],
        answers: Answers,
    ) -> (Graph, HashMap<HostName, String>);

    /// The name of the inventory, if that lists the host.
    fn inventory_of(&self, host: &HostName) -> Option<String>;

    /// Whether the run is a host's own, and reaches no other.
    fn is_alone(&self) -> bool;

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

#[derive(Clone)]
pub struct Run {
    pub mode: Mode,
    pub graph: Arc<Graph>,
    pub sources: Arc<SourceMap>,
    /// The other hosts of the graph are only read.
    pub targets: Vec<HostName>,
    /// Targets that must not be started, each with the reason.
    pub held_back: HashMap<HostName, String>,
    pub selection: Arc<Selection>,
    /// The certificates to issue anew, even if they are good.
    pub forced: HashSet<NodeId>,
    pub pace: Pace,
    pub safety: Safety,
    pub afterwards: Afterwards,
    pub surroundings: Arc<dyn Surroundings>,
    pub listener: Arc<dyn Listener>,
    /// Turns true when the user interrupts.
    pub interrupt: watch::Receiver<bool>,
}
