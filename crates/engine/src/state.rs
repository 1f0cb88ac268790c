//! What the hosts of a run share: how far each resource has come, and what one host has told another.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use kst_core::catalog::{Answers, Declaration, Undecided};
use kst_core::value::Value;
use kst_core::{HostName, ResourceRef, locked};
use kst_resource::Resource;
use kst_world::{Copied, Halt, World};
use time::OffsetDateTime;
use tokio::sync::{OnceCell, watch};

use crate::graph::{Choice, Graph, NodeId};
use crate::host_slots::HostSlots;
use crate::stop::{Interrupt, Stop};
use crate::turns::Turns;
use crate::{Afterwards, Mode, Run};

/// What the decisions of other resources can see of one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Pending,
    /// Decided, with its effects laid over the world. It may become pending again.
    Queued(Ending),
    Running,
    Done(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// It is as declared, or in a plan will be.
    Converged { changed: bool, certain: bool },
    /// A plan cannot tell what it will do, nor what its fields will be.
    Undecided,
    /// `when` is false.
    Disabled,
    /// It failed, and `on_failure` lets its dependents go on.
    Tolerated,
    /// It failed or was skipped. The text names the first cause, for those that are skipped in turn.
    NotConverged(Arc<str>, HostName),
}

impl Progress {
    pub fn ending(&self) -> Option<&Ending> {
        match self {
            Self::Pending | Self::Running => None,
            Self::Queued(ending) | Self::Done(ending) => Some(ending),
        }
    }

    pub fn has_converged(&self) -> bool {
        matches!(self.ending(), Some(Ending::Converged { .. }))
    }
}

/// What one host wants to know of another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Question {
    Field(NodeId, Arc<str>),
    /// For `run_before`.
    WouldChange(NodeId),
    /// Of a host that is not a target: whether the thing is there to rely on.
    IsThere(NodeId),
    Copies(NodeId, Arc<str>),
}

#[derive(Debug, Clone)]
pub enum Reply {
    Value {
        value: Value,
        certain: bool,
    },
    Copies(Vec<Copied>),
    Halted(Halt),
    /// Whoever asked is skipped, for this reason.
    Withheld(String),
}

/// A resource with its late values filled in.
#[derive(Clone)]
pub struct Built {
    pub declaration: Arc<Declaration>,
    pub resource: Arc<dyn Resource>,
    pub certain: bool,
}

/// A run has one round, unless probes decide what is declared. See [`crate::rounds`].
#[derive(Clone, Default)]
pub struct Round {
    /// The resources that it comes to. None in the last round, which comes to all that are left.
    pub nodes: Option<HashSet<NodeId>>,
    /// The hosts that must not go on, each with the reason.
    pub refusals: HashMap<HostName, String>,
    /// What waited for a change in an earlier round. A plan could not tell what would become of it, so it is not pruned.
    pub spared: HashMap<HostName, Vec<Undecided>>,
}

pub struct RunState {
    pub run: Run,
    pub round: Round,
    pub answers: Mutex<Answers>,
    pub started: Instant,
    /// One clock reading for the whole run would age during a long one, so this is only for plans.
    pub fixed_time: Option<OffsetDateTime>,
    pub interrupt: Interrupt,
    pub slots: Arc<HostSlots>,
    pub turns: Arc<Turns>,
    /// Ticks whenever a host publishes endings.
    pub publications: watch::Sender<()>,
    targets: HashSet<HostName>,
    failed_hosts: AtomicUsize,
    progress: Vec<Mutex<Progress>>,
    /// The endings that other hosts may rely on.
    published: Mutex<HashMap<NodeId, Ending>>,
    built: Mutex<HashMap<NodeId, Built>>,
    /// In a plan, the resources at the root of each doubt.
    doubt_causes: Mutex<HashMap<NodeId, Vec<ResourceRef>>>,
    /// Each host as it was when it last published.
    snapshots: Mutex<HashMap<HostName, Arc<World>>>,
    replies: Mutex<HashMap<Question, Arc<OnceCell<Reply>>>>,
}

impl RunState {
    pub fn new(run: Run) -> Self {
        let journal_run = run.safety.history.as_ref().map(|origin| origin.id());
        Self {
            started: Instant::now(),
            fixed_time: (run.mode == Mode::Plan).then(OffsetDateTime::now_utc),
            interrupt: Interrupt(run.interrupt.clone()),
            slots: Arc::new(HostSlots::new(run.pace.jobs)),
            turns: Arc::new(Turns::new(journal_run, &run.targets)),
            publications: watch::Sender::new(()),
            targets: run.targets.iter().cloned().collect(),
            failed_hosts: AtomicUsize::new(0),
            progress: run
                .graph
                .nodes()
                .map(|_| Mutex::new(Progress::Pending))
                .collect(),
            published: Mutex::default(),
            built: Mutex::default(),
            doubt_causes: Mutex::default(),
            snapshots: Mutex::default(),
            replies: Mutex::default(),
            round: Round::default(),
            answers: Mutex::default(),
            run,
        }
    }

    /// For a rollback or a prune on one host, which takes its slot and its turns among all the hosts of this run.
    pub fn follow_up(&self, run: Run) -> Self {
        Self {
            started: self.started,
            slots: self.slots.clone(),
            turns: self.turns.clone(),
            ..Self::new(run)
        }
    }

    /// For the next round, whose graph may have grown. What has ended stays so, as do the hosts that are `finished`.
    pub fn next_round(
        &self,
        graph: Arc<Graph>,
        round: Round,
        finished: &dyn Fn(&HostName) -> bool,
    ) -> Self {
        let renumbered = |node: &NodeId| graph.find(&self.graph()[*node].reference());
        let run = Run {
            selection: Arc::new(self.run.selection.within(&graph)),
            forced: self.run.forced.iter().filter_map(renumbered).collect(),
            graph: graph.clone(),
            ..self.run.clone()
        };
        let next = Self {
            round,
            fixed_time: self.fixed_time,
            failed_hosts: self.failed_hosts.load(Ordering::Relaxed).into(),
            answers: locked(&self.answers).clone().into(),
            snapshots: locked(&self.snapshots).clone().into(),
            ..self.follow_up(run)
        };
        for node in graph.nodes() {
            let (host, old) = (
                &graph[node].host,
                self.graph().find(&graph[node].reference()),
            );
            let ending = match old.map(|old| (old, self.progress(old))) {
                Some((old, Progress::Done(ending))) => {
                    locked(&next.built).extend(self.built(old).map(|built| (node, built)));
                    next.keep_doubt_causes(node, self.doubt_causes(old));
                    ending
                }
                _ if finished(host) => {
                    Ending::NotConverged("the run has ended".into(), host.clone())
                }
                _ => continue,
            };
            locked(&next.published).insert(node, ending.clone());
            next.advance(node, Progress::Done(ending));
        }
        next
    }

    pub fn is_last_round(&self, host: &HostName) -> bool {
        self.round.nodes.is_none() || self.round.refusals.contains_key(host)
    }

    pub fn is_in_round(&self, node: NodeId) -> bool {
        self.round
            .nodes
            .as_ref()
            .is_none_or(|nodes| nodes.contains(&node))
            || self.is_last_round(&self.graph()[node].host)
    }

    /// Waits without counting against `--jobs`: what a host waits for may be one that has not started.
    pub async fn without_slot<T>(
        &self,
        host: &HostName,
        wait: impl Future<Output = T>,
    ) -> Result<T, Stop> {
        self.slots.release(host);
        let result = self.interrupt.unless_raised(wait).await?;
        self.interrupt
            .unless_raised(self.slots.take(host, self.slots.queue()))
            .await?;
        Ok(result)
    }

    pub fn graph(&self) -> &Graph {
        &self.run.graph
    }

    pub fn is_target(&self, host: &HostName) -> bool {
        self.targets.contains(host)
    }

    /// Disconnects from a host that is done, unless another host or a later run may need it.
    pub async fn disconnect_if_unused(&self, host: &HostName) {
        let graph = self.graph();
        let is_asked = |node: &NodeId| {
            graph
                .later(*node)
                .chain(graph.earlier(*node))
                .any(|(other, _)| graph[other].host != *host)
        };
        let is_needed = self.turns.is_in_use() || graph.hosts[host].order.iter().any(is_asked);
        if self.run.afterwards == Afterwards::Disconnect && !is_needed {
            self.run.surroundings.release(host).await;
        }
    }

    pub fn count_failed_host(&self) {
        self.failed_hosts.fetch_add(1, Ordering::Relaxed);
    }

    pub fn too_many_failed(&self) -> bool {
        let pace = self.run.pace;
        let allowed = pace
            .max_fail
            .map(|share| share.of(self.targets.len()))
            .or(pace.batch.map(|_| 0));
        self.run.mode == Mode::Converge
            && allowed.is_some_and(|allowed| self.failed_hosts.load(Ordering::Relaxed) > allowed)
    }

    pub fn progress(&self, node: NodeId) -> Progress {
        locked(&self.progress[node.index()]).clone()
    }

    pub fn advance(&self, node: NodeId, progress: Progress) {
        *locked(&self.progress[node.index()]) = progress;
    }

    /// Whether this run will come to the resource at all.
    pub fn is_selected(&self, node: NodeId) -> bool {
        self.is_target(&self.graph()[node].host) && self.run.selection.of(node) == Choice::Run
    }

    /// Whether this round will.
    pub fn will_run(&self, node: NodeId) -> bool {
        self.is_selected(node) && self.is_in_round(node)
    }

    /// Whether it has changed, or in a plan may.
    pub fn may_change(&self, node: NodeId) -> bool {
        matches!(
            self.progress(node).ending(),
            Some(Ending::Converged { changed: true, .. } | Ending::Undecided)
        )
    }

    /// Whether a turn was left unfinished, by a kill or a failure.
    pub fn is_owed(&self, turn: NodeId) -> bool {
        let turn = &self.graph()[turn];
        let record = self.turns.record(&turn.host, turn.id());
        record.is_some_and(|record| record.unfinished.is_some())
    }

    /// The turns that are not under way, and must be before `node` changes.
    pub fn turns_to_begin(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let graph = self.graph();
        let owed = graph
            .turns_awaiting(node)
            .filter(|turn| self.is_owed(*turn));
        graph.turns_covering(node).chain(owed).filter(|turn| {
            self.run.mode == Mode::Converge
                && self.will_run(*turn)
                && self.progress(*turn) == Progress::Pending
        })
    }

    /// How a resource has ended, as far as one on the host `asker` may know.
    pub fn ending(&self, node: NodeId, asker: &HostName) -> Option<Ending> {
        if self.graph()[node].host == *asker {
            self.progress(node).ending().cloned()
        } else {
            locked(&self.published).get(&node).cloned()
        }
    }

    /// The resources that this one has yet to wait for.
    pub fn awaited(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let graph = self.graph();
        graph
            .earlier(node)
            .map(|(earlier, _)| earlier)
            .filter(move |earlier| {
                self.is_target(&graph[*earlier].host)
                    && self.ending(*earlier, &graph[node].host).is_none()
            })
    }

    /// Why something that `node` waits for has not converged, and on which host that began.
    pub fn unconverged_before(&self, node: NodeId) -> Option<(Arc<str>, HostName)> {
        let graph = self.graph();
        graph.earlier(node).find_map(
            |(earlier, _)| match self.ending(earlier, &graph[node].host) {
                Some(Ending::NotConverged(cause, origin)) => Some((cause, origin)),
                _ => None,
            },
        )
    }

    pub fn is_ready(&self, node: NodeId) -> bool {
        self.awaited(node).next().is_none()
    }

    /// Lets other hosts go on from these resources. Their questions are answered from `world`.
    pub fn publish(&self, host: &HostName, nodes: Vec<NodeId>, world: Option<&World>) {
        if let Some(world) = world {
            locked(&self.snapshots).insert(host.clone(), Arc::new(world.clone()));
        }
        for node in nodes {
            if let Progress::Done(ending) = self.progress(node) {
                locked(&self.published).entry(node).or_insert(ending);
            }
        }
        self.publications.send_replace(());
    }

    pub fn snapshot(&self, host: &HostName) -> Option<Arc<World>> {
        locked(&self.snapshots).get(host).cloned()
    }

    pub fn built(&self, node: NodeId) -> Option<Built> {
        locked(&self.built).get(&node).cloned()
    }

    pub fn keep_built(&self, node: NodeId, built: Built) {
        locked(&self.built).insert(node, built);
    }

    /// Has its late values read again.
    pub fn forget_built(&self, node: NodeId) {
        locked(&self.built).remove(&node);
    }

    /// With its late values, if they are known.
    pub fn declaration(&self, node: NodeId) -> Arc<Declaration> {
        self.built(node).map_or_else(
            || self.graph()[node].declaration.clone(),
            |built| built.declaration,
        )
    }

    pub fn doubt_causes(&self, node: NodeId) -> Vec<ResourceRef> {
        locked(&self.doubt_causes)
            .get(&node)
            .cloned()
            .unwrap_or_default()
    }

    pub fn keep_doubt_causes(&self, node: NodeId, causes: Vec<ResourceRef>) {
        locked(&self.doubt_causes).insert(node, causes);
    }

    /// Where the one answer to a question is kept, however many ask.
    pub fn reply(&self, question: &Question) -> Arc<OnceCell<Reply>> {
        locked(&self.replies)
            .entry(question.clone())
            .or_default()
            .clone()
    }
}
