//! The state of each resource, and the transitions between them.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use super::locks::{Access, LockId, LockTable};

/// What the scheduler knows of a resource.
#[derive(Debug, Clone, Default)]
pub struct Constraints {
    /// The earlier positions that it has an edge to.
    pub after: Vec<usize>,
    pub locks: Vec<(LockId, Access)>,
    /// It waits for all that is earlier, and nothing runs beside it.
    pub holds_host: bool,
    /// It may be decided while the resources that it waits for are in this queue, and may join them there.
    pub queue: Option<Queue>,
    /// It has an edge to another host, and is passed over until [`Input::Released`].
    pub awaits_host: bool,
    /// It may install what another resource is missing.
    pub installs: bool,
}

/// Changes whose effects can be foreseen are queued, each decided on top of those before it, and run as one job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Files,
    Accounts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Decide this resource, and answer with an [`Input`] about it.
    Decide(usize),
    /// Start the jobs that have been decided since the last start, and the queue as one more.
    Start,
    /// Answer with [`Input::JobEnded`].
    AwaitJob,
    /// Answer with [`Input::Released`].
    AwaitHost,
    Stop,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    /// It has its outcome, and needs no job.
    Done(usize),
    /// These join the queue of the first of them. A queue that `is_full` takes no more.
    Queued { nodes: Vec<usize>, is_full: bool },
    /// These make one job.
    Job(Vec<usize>),
    /// It is to be decided again with the host to itself, and nothing queued.
    NeedsHost(usize),
    /// It is to be decided again when all that installs has had its turn. Until then it is passed over.
    Deferred(usize),
    /// The resources of a job: those that have their outcome, and those that are to be decided again.
    JobEnded { done: Vec<usize>, again: Vec<usize> },
    /// The other hosts have done all that it waits for.
    Released(usize),
    /// It is done, and is to have another turn. Only after [`Request::Stop`].
    Reopened(usize),
    /// Nothing more is to be decided or started.
    Cancel,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum NodeState {
    /// Passed over: it holds no locks, so later resources go ahead of it, unless they have an edge to it.
    Suspended,
    Waiting,
    Queued,
    Running,
    Done,
}

struct Node {
    constraints: Constraints,
    state: NodeState,
    /// Those to look at again when this one gets out of the way.
    waiters: Vec<usize>,
}

struct OpenQueue {
    queue: Queue,
    nodes: Vec<usize>,
    is_full: bool,
}

pub struct Scheduler {
    nodes: Vec<Node>,
    parallel: usize,
    locks: LockTable,
    /// The lock that every resource holds, for itself if it holds the host and else shared.
    host_lock: LockId,
    /// The waiting resources that are not known to be blocked: without a queue, and for each queue.
    candidates: [BTreeSet<usize>; 3],
    open_queue: Option<OpenQueue>,
    /// Jobs that are decided, and wait for the next [`Request::Start`].
    ready_jobs: usize,
    running_jobs: usize,
    suspended: BTreeSet<usize>,
    /// Those of the suspended that another host has released.
    released: BTreeSet<usize>,
    /// Those of the suspended that wait until `installers` is empty.
    deferred: BTreeSet<usize>,
    /// The resources that install, and are neither done nor suspended.
    installers: BTreeSet<usize>,
    is_cancelled: bool,
}

fn slot(queue: Option<Queue>) -> usize {
    queue.map_or(0, |queue| queue as usize + 1)
}

impl Scheduler {
    /// The resources are in the order of the plan. At most `parallel` jobs run at a time.
    pub fn new(resources: Vec<Constraints>, parallel: NonZeroUsize) -> Self {
        let locks = resources.iter().flat_map(|resource| &resource.locks);
        let host_lock = locks.map(|(lock, _)| lock + 1).max().unwrap_or_default();
        let node = |constraints| Node {
            constraints,
            state: NodeState::Done,
            waiters: Vec::new(),
        };
        let mut scheduler = Self {
            nodes: resources.into_iter().map(node).collect(),
            parallel: parallel.get(),
            locks: LockTable::default(),
            host_lock,
            candidates: Default::default(),
            open_queue: None,
            ready_jobs: 0,
            running_jobs: 0,
            suspended: BTreeSet::new(),
            released: BTreeSet::new(),
            deferred: BTreeSet::new(),
            installers: BTreeSet::new(),
            is_cancelled: false,
        };
        for node in 0..scheduler.nodes.len() {
            let awaits_host = scheduler.constraints(node).awaits_host;
            scheduler.enter(
                node,
                if awaits_host {
                    NodeState::Suspended
                } else {
                    NodeState::Waiting
                },
            );
        }
        scheduler
    }

    pub fn apply(&mut self, input: Input) {
        match input {
            Input::Done(node) => self.enter(node, NodeState::Done),
            Input::Queued { nodes, is_full } => self.enqueue(nodes, is_full),
            Input::Job(nodes) => {
                self.enter_all(nodes, NodeState::Running);
                self.ready_jobs += 1;
            }
            Input::NeedsHost(node) => {
                self.candidates[slot(self.nodes[node].constraints.queue)].remove(&node);
                let constraints = &mut self.nodes[node].constraints;
                (constraints.holds_host, constraints.queue) = (true, None);
                self.enter(node, NodeState::Waiting);
            }
            Input::Deferred(node) => {
                self.deferred.insert(node);
                self.enter(node, NodeState::Suspended);
            }
            Input::JobEnded { done, again } => {
                self.enter_all(done, NodeState::Done);
                self.enter_all(again, NodeState::Waiting);
                self.running_jobs -= 1;
            }
            Input::Released(node) => {
                self.nodes[node].constraints.awaits_host = false;
                self.released.insert(node);
            }
            Input::Reopened(node) => self.enter(node, NodeState::Waiting),
            Input::Cancel => self.is_cancelled = true,
        }
    }

    pub fn request(&mut self) -> Request {
        while !self.is_cancelled {
            if let Some(node) = self.next_to_decide() {
                return Request::Decide(node);
            }
            if let Some(OpenQueue { nodes, .. }) = self.open_queue.take() {
                self.apply(Input::Job(nodes));
            }
            if self.ready_jobs > 0 {
                self.running_jobs += std::mem::take(&mut self.ready_jobs);
                return Request::Start;
            }
            if self.running_jobs > 0 || self.first_to_resume().is_none() {
                break;
            }
            self.resume();
        }
        if self.running_jobs > 0 {
            Request::AwaitJob
        } else if self.is_cancelled || self.suspended.is_empty() {
            Request::Stop
        } else {
            Request::AwaitHost
        }
    }

    pub fn constraints(&self, node: usize) -> &Constraints {
        &self.nodes[node].constraints
    }

    pub fn has_installs_to_come(&self) -> bool {
        !self.installers.is_empty()
    }

    /// Whether an earlier resource is waiting or running.
    pub fn is_ahead_of_its_turn(&self, node: usize) -> bool {
        self.locks
            .blocker(node, (self.host_lock, Access::Follow))
            .is_some()
    }

    /// Resources that could each start a job of its own right now.
    pub fn upcoming(&self) -> impl Iterator<Item = usize> {
        let candidates = self.candidates[slot(None)]
            .iter()
            .copied()
            .take(self.free_jobs());
        candidates.filter(|node| self.blocker(*node).is_none())
    }

    fn free_jobs(&self) -> usize {
        self.parallel
            .saturating_sub(self.ready_jobs + self.running_jobs)
    }

    fn next_to_decide(&mut self) -> Option<usize> {
        loop {
            let node = match &self.open_queue {
                Some(open) if open.is_full => return None,
                // Any other resource would take the queued changes for done.
                Some(open) => *self.candidates[slot(Some(open.queue))].first()?,
                None if self.free_jobs() == 0 => return None,
                None => *self.candidates.iter().filter_map(BTreeSet::first).min()?,
            };
            if self.first_to_resume().is_some_and(|earlier| earlier < node) {
                return None;
            }
            let Constraints {
                after,
                queue,
                holds_host,
                ..
            } = self.constraints(node);
            let (queue, holds_host) = (*queue, *holds_host);
            if after
                .iter()
                .any(|earlier| self.nodes[*earlier].state == NodeState::Suspended)
            {
                self.enter(node, NodeState::Suspended);
            } else if let Some(blocker) = self.blocker(node) {
                self.candidates[slot(queue)].remove(&node);
                self.nodes[blocker].waiters.push(node);
            } else if holds_host && self.ready_jobs + self.running_jobs > 0 {
                return None;
            } else {
                return Some(node);
            }
        }
    }

    /// The last resource that this one waits for, which is the likeliest to be the last to end.
    fn blocker(&self, node: usize) -> Option<usize> {
        let is_open = |earlier: &usize| {
            !matches!(
                self.nodes[*earlier].state,
                NodeState::Queued | NodeState::Done
            )
        };
        let by_edge = self.constraints(node).after.iter().copied().filter(is_open);
        let by_lock = locks_of(self.constraints(node), self.host_lock)
            .filter_map(|lock| self.locks.blocker(node, lock));
        by_edge.chain(by_lock).max()
    }

    fn enqueue(&mut self, nodes: Vec<usize>, is_full: bool) {
        let Some(queue) = nodes
            .first()
            .and_then(|first| self.constraints(*first).queue)
        else {
            return self.apply(Input::Job(nodes));
        };
        self.enter_all(nodes.iter().copied(), NodeState::Queued);
        let open = self.open_queue.get_or_insert(OpenQueue {
            queue,
            nodes: Vec::new(),
            is_full,
        });
        open.nodes.extend(nodes);
        open.is_full = is_full;
    }

    fn first_to_resume(&self) -> Option<usize> {
        let deferred = if self.installers.is_empty() {
            self.deferred.first()
        } else {
            None
        };
        self.released
            .first()
            .into_iter()
            .chain(deferred)
            .min()
            .copied()
    }

    /// Only while no job runs: one that has gone ahead may hold a lock that these take.
    fn resume(&mut self) {
        self.released.clear();
        if self.installers.is_empty() {
            self.deferred.clear();
        }
        for node in self.suspended.clone() {
            let Constraints {
                after, awaits_host, ..
            } = self.constraints(node);
            let follows_suspended = after
                .iter()
                .any(|earlier| self.nodes[*earlier].state == NodeState::Suspended);
            if !(*awaits_host || follows_suspended || self.deferred.contains(&node)) {
                self.enter(node, NodeState::Waiting);
            }
        }
    }

    fn enter_all(&mut self, nodes: impl IntoIterator<Item = usize>, state: NodeState) {
        for node in nodes {
            self.enter(node, state);
        }
    }

    /// The one place where a resource changes its state. All the indexes follow from that state.
    fn enter(&mut self, node: usize, state: NodeState) {
        self.nodes[node].state = state;
        let constraints = &self.nodes[node].constraints;
        let is_unfinished = !matches!(state, NodeState::Suspended | NodeState::Done);
        set_member(
            &mut self.candidates[slot(constraints.queue)],
            node,
            state == NodeState::Waiting,
        );
        set_member(&mut self.suspended, node, state == NodeState::Suspended);
        set_member(
            &mut self.installers,
            node,
            constraints.installs && is_unfinished,
        );
        // What is queued blocks nobody, since only those who can join it are decided.
        if matches!(state, NodeState::Waiting | NodeState::Running) {
            locks_of(constraints, self.host_lock).for_each(|lock| self.locks.hold(node, lock));
            return;
        }
        locks_of(constraints, self.host_lock).for_each(|(lock, _)| self.locks.release(node, lock));
        for waiter in std::mem::take(&mut self.nodes[node].waiters) {
            if self.nodes[waiter].state == NodeState::Waiting {
                self.candidates[slot(self.nodes[waiter].constraints.queue)].insert(waiter);
            }
        }
    }
}

fn locks_of(
    constraints: &Constraints,
    host_lock: LockId,
) -> impl Iterator<Item = (LockId, Access)> {
    let host_access = if constraints.holds_host {
        Access::Exclusive
    } else {
        Access::Shared
    };
    constraints
        .locks
        .iter()
        .copied()
        .chain([(host_lock, host_access)])
}

fn set_member(set: &mut BTreeSet<usize>, node: usize, is_member: bool) {
    if is_member {
        set.insert(node);
    } else {
        set.remove(&node);
    }
}
