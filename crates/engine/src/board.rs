//! What the hosts of a run share: how far each resource has come, and answers from one host to another.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use kst_core::catalog::Declaration;
use kst_core::value::Value;
use kst_core::{HostName, ResourceRef, locked};
use kst_resource::Resource;
use kst_world::{Copied, Failure, Halt, HostConnection, Needs, NoNeighbours, Purpose, View, World};
use time::OffsetDateTime;
use tokio::sync::{OnceCell, Semaphore, watch};

use super::inquiry::{Inquiry, Wants};
use super::tally::Stop;
use super::turns::Turns;
use super::{Afterwards, Mode, Run};
use crate::graph::{Choice, Graph, NodeId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Progress {
    Pending,
    /// Decided, but it or something before it has yet to be carried out. It may become pending again.
    Queued(Ending),
    Settled(Ending),
    /// Settled, and other hosts may rely on it.
    Announced(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Ending {
    Met {
        changed: bool,
        certain: bool,
    },
    /// A plan cannot tell what it will do, nor what its fields will be.
    Undecided,
    /// `when` is false.
    LeftAlone,
    /// It failed or was skipped. The text names the first cause, for those that are skipped in turn.
    Unmet(Arc<str>, HostName),
}

impl Progress {
    pub fn ending(&self) -> Option<&Ending> {
        match self {
            Self::Pending => None,
            Self::Queued(ending) | Self::Settled(ending) | Self::Announced(ending) => Some(ending),
        }
    }
}

/// What one host wants to know of another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Question {
    Field(NodeId, Arc<str>),
    /// For `run_before`.
    WouldChange(NodeId),
    /// Of a host that is not a target: whether the thing is there to rely on.
    IsThere(NodeId),
    Copies(NodeId, Arc<str>),
}

#[derive(Debug, Clone)]
pub(super) enum Reply {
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
pub(super) struct Built {
    pub declaration: Arc<Declaration>,
    pub resource: Arc<dyn Resource>,
    pub certain: bool,
}

pub(super) struct Board {
    pub run: Run,
    /// One clock reading for the whole run would age during a long one, so this is only for plans.
    pub fixed_time: Option<OffsetDateTime>,
    pub jobs: Arc<Semaphore>,
    pub turns: Arc<Turns>,
    /// Whether its resources come from a host's records, for a rollback or a prune.
    pub is_follow_up: bool,
    /// Ticks whenever something is announced.
    pub news: watch::Sender<()>,
    targets: HashSet<HostName>,
    failed_hosts: AtomicUsize,
    progress: Vec<Mutex<Progress>>,
    built: Mutex<HashMap<NodeId, Built>>,
    /// Each host as it last showed itself to the others.
    snapshots: Mutex<HashMap<HostName, Arc<tokio::sync::Mutex<World>>>>,
    replies: Mutex<HashMap<Question, Arc<OnceCell<Reply>>>>,
}

pub(super) fn new_world(connection: &HostConnection) -> World {
    World::new(
        connection.host.account().clone(),
        connection.state_dir.clone(),
    )
}

impl Board {
    pub fn new(run: Run) -> Self {
        Self {
            fixed_time: (run.mode == Mode::Plan).then(OffsetDateTime::now_utc),
            jobs: Arc::new(Semaphore::new(
                run.pace.jobs.get().min(Semaphore::MAX_PERMITS),
            )),
            turns: Arc::new(Turns::new(&run)),
            is_follow_up: false,
            news: watch::Sender::new(()),
            targets: run.targets.iter().cloned().collect(),
            failed_hosts: AtomicUsize::new(0),
            progress: run
                .graph
                .nodes()
                .map(|_| Mutex::new(Progress::Pending))
                .collect(),
            built: Mutex::default(),
            snapshots: Mutex::default(),
            replies: Mutex::default(),
            run,
        }
    }

    /// For a further walk over one host, which takes its turns among all the hosts of this run.
    pub fn follow_up(&self, run: Run) -> Self {
        Self {
            turns: self.turns.clone(),
            is_follow_up: true,
            ..Self::new(run)
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.run.graph
    }

    pub async fn interrupted(&self) {
        if self
            .run
            .interrupt
            .clone()
            .wait_for(|interrupted| *interrupted)
            .await
            .is_err()
        {
            std::future::pending().await
        }
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.interrupted() => Err(Stop::Interrupted),
            result = work => Ok(result),
        }
    }

    pub fn is_target(&self, host: &HostName) -> bool {
        self.targets.contains(host)
    }

    /// Disconnects from a host that is done, unless another host or a later run may need it.
    pub async fn let_go(&self, host: &HostName) {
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
    pub fn will_run(&self, node: NodeId) -> bool {
        self.is_target(&self.graph()[node].host) && self.run.selection.of(node) == Choice::Run
    }

    /// Whether `node` can be decided as far as `earlier` is concerned.
    pub fn has_released(&self, earlier: NodeId, node: NodeId) -> bool {
        let host = &self.graph()[earlier].host;
        match self.progress(earlier) {
            Progress::Announced(_) => true,
            Progress::Pending => !self.is_target(host),
            Progress::Queued(_) | Progress::Settled(_) => *host == self.graph()[node].host,
        }
    }

    pub fn is_ready(&self, node: NodeId) -> bool {
        self.graph()
            .earlier(node)
            .all(|(earlier, _)| self.has_released(earlier, node))
    }

    pub fn built(&self, node: NodeId) -> Option<Built> {
        locked(&self.built).get(&node).cloned()
    }

    pub fn keep_built(&self, node: NodeId, built: Built) {
        locked(&self.built).insert(node, built);
    }

    pub fn show(&self, host: &HostName, world: World) {
        locked(&self.snapshots).insert(host.clone(), Arc::new(world.into()));
    }

    pub fn reply(&self, question: &Question) -> Option<Reply> {
        locked(&self.replies).get(question)?.get().cloned()
    }

    /// Has each question answered, once in a run however many ask.
    pub fn answer(&self, questions: Vec<Question>) -> BoxFuture<'_, ()> {
        let one = async |question: Question| {
            let cell = locked(&self.replies)
                .entry(question.clone())
                .or_default()
                .clone();
            cell.get_or_init(|| self.find_out(question)).await;
        };
        join_all(questions.into_iter().map(one)).map(drop).boxed()
    }

    async fn find_out(&self, question: Question) -> Reply {
        let node = match &question {
            Question::Copies(original, field) => {
                return Reply::Copies(self.read_copies(*original, field).await);
            }
            Question::Field(node, _) | Question::WouldChange(node) | Question::IsThere(node) => {
                *node
            }
        };
        let host = &self.graph()[node].host;
        match self.ask_host(node, &question).await {
            Ok(Reply::Halted(Halt::Failed(failure))) if !self.is_target(host) => {
                let resource = self.graph()[node].reference();
                Reply::Halted(Halt::failed(format!(
                    "{resource} is needed, but {}; run `kst converge {host}` first",
                    failure.message
                )))
            }
            // The other host's trouble must not read as this host's lost link.
            Ok(Reply::Halted(Halt::Failed(failure))) => {
                Reply::Halted(Halt::failed(format!("on {host}: {}", failure.message)))
            }
            Ok(reply) => reply,
            Err(failure) => Reply::Halted(Halt::failed(format!(
                "cannot read {}: {}",
                self.graph()[node].reference(),
                failure.message
            ))),
        }
    }

    async fn ask_host(&self, node: NodeId, question: &Question) -> Result<Reply, Failure> {
        let host = &self.graph()[node].host;
        let connection = self.run.surroundings.connection(host).await?;
        let snapshot = locked(&self.snapshots)
            .entry(host.clone())
            .or_insert_with(|| Arc::new(new_world(&connection).into()))
            .clone();
        loop {
            let mut world = snapshot.lock().await;
            let (needs, questions) = {
                let wants = Wants::default();
                match Inquiry::new(self, node, &world, &wants).reply_to(question) {
                    Reply::Halted(Halt::Need) => wants.check()?,
                    reply => return Ok(reply),
                }
                wants.into_parts()
            };
            world.observe(needs, &connection).await?;
            // Two hosts may be asking each other.
            drop(world);
            self.answer(questions).await;
        }
    }

    async fn read_copies(&self, original: NodeId, field: &str) -> Vec<Copied> {
        let copies = self
            .run
            .surroundings
            .copies_of(&self.graph()[original].reference())
            .await;
        let read = async |(copy, resource): (ResourceRef, Arc<dyn Resource>)| {
            let value = self.read_copy(&copy.host, resource.as_ref(), field).await;
            (copy, value.map_err(|failure| Failure::new(failure.message)))
        };
        join_all(copies.into_iter().map(read)).await
    }

    async fn read_copy(
        &self,
        host: &HostName,
        resource: &dyn Resource,
        field: &str,
    ) -> Result<Value, Failure> {
        let connection = self.run.surroundings.connection(host).await?;
        let mut world = new_world(&connection);
        loop {
            let needs = RefCell::<Needs>::default();
            let value = resource.field(
                field,
                &View::new(
                    &world,
                    &needs,
                    &NoNeighbours,
                    self.fixed_time,
                    Purpose::Look,
                ),
            );
            let needs = needs.into_inner();
            match value {
                Ok(value) => return Ok(value),
                Err(Halt::Need) if !needs.is_empty() => world.observe(needs, &connection).await?,
                Err(Halt::Failed(failure)) => return Err(failure),
                Err(_) => return Err(Failure::new("it cannot be read before it has converged")),
            }
        }
    }
}
