//! Carrying out the scheduler's requests on one host.
//!
//! Jobs run in the background, and all else happens here, one thing after the other. So the end of a job is taken note
//! of only when no answer is on its way, and what the job has made stale is dropped after every answer that it overlapped.

use std::num::NonZeroUsize;

use futures_util::future::BoxFuture;
use kst_resource::Footprint;
use kst_world::World;
use tokio::sync::watch;

use crate::constraints::{self, awaits_other_host};
use crate::graph::NodeId;
use crate::job::{EndedJob, Jobs, ReadyJob};
use crate::observer::Observer;
use crate::planner::{Next, Planner, Position};
use crate::recheck::Recheck;
use crate::records::HostRecords;
use crate::results::HostResults;
use crate::scheduler::{Input, Request, Scheduler};
use crate::state::{Progress, RunState};
use crate::step::Step;
use crate::stop::Stop;
use crate::{Mode, turns};

const MOST_QUEUED_STEPS: usize = 4096;
const MOST_QUEUED_BYTES: usize = 32 << 20;

/// Plans or converges a host's resources. Gives the host as it is afterwards, or in a plan as it would be.
pub fn drive<'d, 'a>(
    observer: Observer<'a>,
    results: &'d mut HostResults<'a>,
    records: &'d mut HostRecords,
) -> BoxFuture<'d, Result<World, Stop>> {
    let mut driver = Driver::new(Planner::new(observer, results, records));
    Box::pin(async move {
        let ended = driver.run().await;
        if matches!(ended, Err(Stop::Interrupted)) {
            driver.jobs.drain().await;
        }
        ended.map(|()| driver.planner.observer.world)
    })
}

/// The steps that have been foreseen and not yet sent.
#[derive(Default)]
struct StepQueue {
    steps: Vec<Step>,
    busy_steps: usize,
    bytes: usize,
    is_early: bool,
}

struct Driver<'d, 'a> {
    state: &'a RunState,
    order: &'a [NodeId],
    scheduler: Scheduler,
    planner: Planner<'d, 'a>,
    jobs: Jobs<'a>,
    recheck: Recheck,
    ready: Vec<ReadyJob>,
    queue: StepQueue,
    /// A failure throws away what was queued behind it, so after one the queue starts small and doubles.
    queue_limit: usize,
    /// The resources that wait for another host.
    awaiting: Vec<NodeId>,
    publications: watch::Receiver<()>,
}

impl<'d, 'a> Driver<'d, 'a> {
    fn new(planner: Planner<'d, 'a>) -> Self {
        let (state, host) = (planner.state, planner.results.part);
        let most_jobs = NonZeroUsize::new(planner.observer.connection.host.most_jobs());
        let parallel = state
            .run
            .pace
            .parallel
            .min(most_jobs.unwrap_or(NonZeroUsize::MIN));
        // The steps of a rollback or a prune have nothing but their order to go by.
        let in_order =
            parallel == NonZeroUsize::MIN || state.run.mode == Mode::Plan || host.is_ready_made;
        let publications = state.publications.subscribe();
        let constraints =
            constraints::of_host(state, host, &planner.observer.ahead.positions, in_order);
        let awaiting = host
            .order
            .iter()
            .zip(&constraints)
            .filter(|(_, constraints)| constraints.awaits_host);
        Self {
            state,
            order: &host.order,
            awaiting: awaiting.map(|(node, _)| *node).collect(),
            scheduler: Scheduler::new(constraints, parallel),
            jobs: Jobs::new(&planner),
            recheck: Recheck::new(&planner),
            planner,
            ready: Vec::new(),
            queue: StepQueue::default(),
            queue_limit: MOST_QUEUED_STEPS,
            publications,
        }
    }

    async fn run(&mut self) -> Result<(), Stop> {
        loop {
            if !self.awaiting.is_empty() && self.publications.has_changed().unwrap_or(false) {
                self.release();
            }
            match self.scheduler.request() {
                Request::Decide(_) | Request::Start if self.state.interrupt.is_raised() => {
                    return Err(Stop::Interrupted);
                }
                Request::Decide(position) => self.decide(position).await?,
                Request::Start => self.start().await?,
                Request::AwaitJob => {
                    self.planner.publish();
                    let ended = self.jobs.finish(&mut self.planner).await?;
                    self.note_ended(ended);
                }
                Request::AwaitHost => self.await_host().await?,
                Request::Stop => {
                    self.planner.publish();
                    if !self.reopen().await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn position(&self, node: NodeId) -> usize {
        self.planner.observer.ahead.positions[&node]
    }

    fn positions(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<usize> {
        nodes.into_iter().map(|node| self.position(node)).collect()
    }

    async fn decide(&mut self, position: usize) -> Result<(), Stop> {
        let constraints = self.scheduler.constraints(position);
        let at = Position {
            queue: constraints.queue,
            is_behind_queue: !self.queue.steps.is_empty(),
            holds_host: constraints.holds_host,
            has_installs_to_come: self.scheduler.has_installs_to_come(),
        };
        let upcoming = &mut self.planner.observer.ahead.upcoming;
        upcoming.clear();
        if at.queue.is_none() {
            let others = self
                .scheduler
                .upcoming()
                .map(|position| self.order[position]);
            upcoming.extend(others.filter(|node| self.state.will_run(*node)));
        }
        match self.planner.decide(self.order[position], at).await? {
            Next::Done(nodes) => self.note_done(nodes),
            Next::NeedsHost => self.scheduler.apply(Input::NeedsHost(position)),
            Next::Again => {}
            Next::Defer => self.scheduler.apply(Input::Deferred(position)),
            Next::Queue(step) => self.accept(step, true),
            Next::Run(step) => self.accept(step, false),
        }
        Ok(())
    }

    fn note_done(&mut self, nodes: Vec<NodeId>) {
        for node in nodes {
            self.recheck.note_seen(node);
            self.scheduler.apply(Input::Done(self.position(node)));
        }
    }

    fn accept(&mut self, mut step: Step, joins_queue: bool) {
        let nodes: Vec<_> = step.nodes().collect();
        // A change that takes a turn keeps its own record.
        if joins_queue || !step.changes() {
            step.records.after.extend(turns::record_update(
                self.state,
                &self.planner.observer.connection,
                nodes[0],
            ));
        }
        let needs_job = !step.is_idle() || step.members.iter().any(|member| member.verify);
        if !needs_job && self.queue.steps.is_empty() {
            for member in step.members {
                self.planner.results.converged(member.node, member.outcome);
            }
            return self.note_done(nodes);
        }
        let positions = self.positions(nodes.iter().copied());
        let is_early = self.scheduler.is_ahead_of_its_turn(positions[0]);
        if joins_queue {
            self.queue.is_early |= is_early;
            self.queue.busy_steps += usize::from(!step.is_idle());
            self.queue.bytes += step.bytes();
            self.queue.steps.push(step);
            let is_full =
                self.queue.busy_steps >= self.queue_limit || self.queue.bytes >= MOST_QUEUED_BYTES;
            return self.scheduler.apply(Input::Queued {
                nodes: positions,
                is_full,
            });
        }
        nodes
            .iter()
            .for_each(|node| self.state.advance(*node, Progress::Running));

        self.ready.push(ReadyJob {
            steps: vec![step],
            is_queue: false,
            is_early,
        });
        self.scheduler.apply(Input::Job(positions));
    }

    async fn start(&mut self) -> Result<(), Stop> {
        let StepQueue {
            steps, is_early, ..
        } = std::mem::take(&mut self.queue);
        if !steps.is_empty() {
            self.ready.push(ReadyJob {
                steps,
                is_queue: true,
                is_early,
            });
        }
        self.planner.observer.world.drop_foresight();
        self.planner.publish();
        let refused = self
            .jobs
            .start(&mut self.planner, std::mem::take(&mut self.ready))
            .await?;
        self.note_ended(refused);
        Ok(())
    }

    fn note_ended(&mut self, jobs: Vec<EndedJob>) {
        for job in &jobs {
            self.note_reach(&job.changed);
        }
        for job in jobs {
            self.queue_limit = if job.has_failed {
                1
            } else {
                (self.queue_limit * 2).min(MOST_QUEUED_STEPS)
            };
            job.done
                .iter()
                .for_each(|node| self.recheck.note_seen(*node));
            self.scheduler.apply(Input::JobEnded {
                done: self.positions(job.done),
                again: self.positions(job.again),
            });
            if let Some(node) = job.alone {
                self.scheduler.apply(Input::NeedsHost(self.position(node)));
            }
            if job.ends_run {
                self.scheduler.apply(Input::Cancel);
            }
        }
    }

    /// A package or a command may have changed any resource. A service may have changed those that overtook it.
    fn note_reach(&mut self, changed: &[(NodeId, bool)]) {
        for &(node, is_verifiable) in changed {
            let position = self.position(node);
            let constraints = self.scheduler.constraints(position);
            if self.state.graph()[node].kind.footprint == Footprint::Unbounded {
                self.recheck.end_epoch(0);
            } else if constraints.queue.is_none() && !constraints.holds_host {
                self.recheck.end_epoch(position);
            }
            if !is_verifiable {
                self.recheck.note_run(node);
            }
        }
    }

    /// Returns whether any resource is to have another turn.
    async fn reopen(&mut self) -> Result<bool, Stop> {
        if self.planner.results.part.is_ready_made {
            return Ok(false);
        }
        let reopened = self.recheck.reopen(&mut self.planner).await?;
        for &node in &reopened {
            self.scheduler.apply(Input::Reopened(self.position(node)));
        }
        Ok(!reopened.is_empty())
    }

    async fn await_host(&mut self) -> Result<(), Stop> {
        self.planner.publish();
        let (state, host) = (self.state, self.planner.results.name);
        if let Some(first) = self.awaiting.first() {
            let remote = state
                .awaited(*first)
                .find(|earlier| state.graph()[*earlier].host != *host);
            if let Some(awaited) = remote.map(|earlier| state.graph()[earlier].reference()) {
                tracing::info!(%host, "waiting for {awaited}");
                self.jobs.last_awaited = Some(awaited);
            }
        }
        while !self.release() {
            _ = state
                .without_slot(host, state.turns.while_waiting(self.publications.changed()))
                .await?;
        }
        Ok(())
    }

    /// Tells the scheduler what other hosts have done. Returns whether that releases any resource.
    fn release(&mut self) -> bool {
        self.publications.mark_unchanged();
        let released: Vec<_> = self
            .awaiting
            .extract_if(.., |node| !awaits_other_host(self.state, *node))
            .collect();
        for &node in &released {
            self.scheduler.apply(Input::Released(self.position(node)));
        }
        !released.is_empty()
    }
}
