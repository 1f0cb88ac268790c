//! The life of a host's jobs: collected, put on record, run side by side, and given their outcomes.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::try_join_all;
use kst_core::ResourceRef;
use kst_resource::Turn;
use kst_world::{Failure, Touched};
use tokio::task::{Id, JoinSet};

use crate::decide::{done_so_far, ops_outside};
use crate::executor::Executor;
use crate::graph::{NodeId, Trigger};
use crate::journal::OpenEntries;
use crate::pending_reaction::PendingReaction;
use crate::planner::Planner;
use crate::records::changing;
use crate::state::{Progress, RunState};
use crate::step::{JobFailure, Member, Sequence, Step};
use crate::stop::Stop;
use crate::turns::{self, ChangeEnd, Permission, TrackedChange};
use crate::verify::verify;
use crate::{Status, Timing};

/// A job that has been decided.
pub struct ReadyJob {
    pub steps: Vec<Step>,
    /// Whether it is the queue, in which nothing takes turns or concerns another host.
    pub is_queue: bool,
    /// Whether it may have started before something earlier was done.
    pub is_early: bool,
}

/// What is kept of a job while its actions run.
struct RunningJob<'a> {
    touched: Touched,
    entries: Option<OpenEntries>,
    change: Option<Box<TrackedChange<'a>>>,
    /// A first start, or a wait, may be waiting for a host that has no slot yet.
    may_await_host: bool,
    /// Whether a failure may be due to another job, or to something earlier that was not done.
    had_company: bool,
    is_queue: bool,
    /// The batch that it shared with other changes could not be put on record, which may be the fault of any of them.
    shares_fault: bool,
    started: Duration,
    after: Option<ResourceRef>,
}

type Ran = (Vec<Sequence>, Result<Option<JobFailure>, Stop>, Duration);

/// What has become of the resources of a job.
#[derive(Default)]
pub struct EndedJob {
    pub done: Vec<NodeId>,
    pub again: Vec<NodeId>,
    /// The one of `again` that is to have the host to itself.
    pub alone: Option<NodeId>,
    /// The resources that it set out to change, each with whether that can be verified.
    pub changed: Vec<(NodeId, bool)>,
    pub has_failed: bool,
    /// Nothing after it may run.
    pub ends_run: bool,
}

pub struct Jobs<'a> {
    state: &'a RunState,
    executor: Arc<Executor>,
    tasks: JoinSet<Ran>,
    running: HashMap<Id, RunningJob<'a>>,
    /// What the host waited for last.
    pub last_awaited: Option<ResourceRef>,
}

impl<'a> Jobs<'a> {
    pub fn new(planner: &Planner<'_, 'a>) -> Self {
        let state = planner.state;
        let executor = Executor {
            host: planner.results.name.clone(),
            connection: planner.observer.connection.clone(),
            listener: state.run.listener.clone(),
            scrubber: planner.results.scrubber.clone(),
            interrupt: state.interrupt.clone(),
            reaction_records: Default::default(),
        };
        Self {
            state,
            executor: Arc::new(executor),
            tasks: JoinSet::new(),
            running: HashMap::default(),
            last_awaited: None,
        }
    }

    /// Puts the jobs on record in one batch, and starts them. Gives those that got no turn.
    pub async fn start(
        &mut self,
        planner: &mut Planner<'_, 'a>,
        ready: Vec<ReadyJob>,
    ) -> Result<Vec<EndedJob>, Stop> {
        let (state, connection) = (self.state, self.executor.connection.clone());
        let permissions = try_join_all(
            ready
                .iter()
                .map(|job| self.ask_for_turn(job))
                .collect::<Vec<_>>(),
        )
        .await?;
        let (mut refused, mut starting) = (Vec::new(), Vec::new());
        for (mut job, permission) in ready.into_iter().zip(permissions) {
            match permission {
                Permission::Granted(change) => {
                    self.record_remote_reactions(&mut job).await;
                    starting.push(self.prepare(planner, job, change));
                }
                Permission::Refused { reason, ends_run } => {
                    refused.push(postpone(planner, &job, &reason, ends_run))
                }
            }
        }
        let all: Vec<_> = starting
            .iter()
            .map(|(sequences, _)| sequences.as_slice())
            .collect();
        let changes: usize = all
            .iter()
            .map(|sequences| changing(sequences).count())
            .sum();
        let recorded = if changes == 0 {
            Ok(Vec::new())
        } else {
            planner
                .records
                .before(&connection, state.graph(), &all)
                .await
        };
        let (mut entries, unrecorded) = match recorded {
            Ok(entries) => (entries.into_iter(), None),
            Err(lost) if lost.is_link_lost() => return Err(lost.into()),
            Err(failure) => (Vec::new().into_iter(), Some(failure)),
        };
        for (sequences, mut job) in starting {
            (job.entries, job.shares_fault) = (entries.next(), unrecorded.is_some() && changes > 1);
            self.spawn(sequences, job, unrecorded.clone());
        }
        if self.running.len() > 1 {
            self.running
                .values_mut()
                .for_each(|job| job.had_company = true);
        }
        Ok(refused)
    }

    async fn ask_for_turn(&self, job: &ReadyJob) -> Result<Permission<'a>, Stop> {
        match job.steps.as_slice() {
            [step] if !job.is_queue && step.changes() => {
                turns::ask(
                    self.state,
                    &self.executor.connection,
                    step.members[0].node,
                    Some(step),
                )
                .await
            }
            _ => Ok(Permission::Granted(None)),
        }
    }

    /// Records the reactions that resources on other hosts are about to owe.
    async fn record_remote_reactions(&self, job: &mut ReadyJob) {
        let graph = self.state.graph();
        for member in job.steps.iter_mut().flat_map(|step| &mut step.members) {
            if member.outcome.status != Status::Changed {
                continue;
            }
            for trigger in graph.subscribers(member.node) {
                if let Err(failure) = record_remote_reaction(self.state, trigger).await {
                    let subscriber = graph[trigger.subscriber].reference();
                    member.outcome.warnings.push(format!(
                        "{subscriber} will not learn of this change: {}",
                        failure.message
                    ));
                }
            }
        }
    }

    fn prepare(
        &self,
        planner: &mut Planner,
        job: ReadyJob,
        change: Option<Box<TrackedChange<'a>>>,
    ) -> (Vec<Sequence>, RunningJob<'a>) {
        let is_exempt = |step: &Step| !step.changes() || step.turn == Turn::Exempt;
        let may_await_host = !job.is_queue && job.steps.iter().all(is_exempt)
            || change.as_ref().is_some_and(|change| change.is_repair());
        let sequences: Vec<_> = job.steps.into_iter().map(Step::into_sequence).collect();
        let mut touched = Touched::default();
        for sequence in &sequences {
            sequence
                .actions
                .iter()
                .for_each(|action| planner.observer.world.note(action, &mut touched));
            for member in &sequence.members {
                self.state.advance(member.node, Progress::Running);
                if member.outcome.status == Status::Changed {
                    planner.results.in_flight.insert(member.node);
                }
            }
        }
        let job = RunningJob {
            touched,
            entries: None,
            change,
            may_await_host,
            had_company: job.is_early,
            is_queue: job.is_queue,
            shares_fault: false,
            started: self.state.started.elapsed(),
            after: self.last_awaited.clone(),
        };
        (sequences, job)
    }

    /// No change is made that is not on record: if it is `unrecorded`, the job fails at its first.
    fn spawn(
        &mut self,
        sequences: Vec<Sequence>,
        job: RunningJob<'a>,
        unrecorded: Option<Failure>,
    ) {
        let (executor, run_started) = (self.executor.clone(), self.state.started);
        let (first, count) = (
            &sequences[0].members[0].outcome.id,
            sequences.iter().flat_map(|it| &it.members).count(),
        );
        tracing::info!(host = %executor.host, resources = count, "starting a job with {first}");
        let task = self.tasks.spawn(async move {
            let blocked = unrecorded.zip(sequences.iter().position(Sequence::needs_record));
            let allowed = blocked
                .as_ref()
                .map_or(sequences.len(), |(_, sequence)| *sequence);
            let blocked = blocked.map(|(failure, sequence)| JobFailure {
                sequence,
                action: 0,
                failure,
            });
            let result = executor
                .run(&sequences[..allowed])
                .await
                .map(|failure| failure.or(blocked));
            (sequences, result, run_started.elapsed())
        });
        self.running.insert(task.id(), job);
    }

    /// Waits for a job, and gives the resources of all that have ended by then their outcomes.
    pub async fn finish(&mut self, planner: &mut Planner<'_, 'a>) -> Result<Vec<EndedJob>, Stop> {
        let (mut ended, mut verifying, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let mut touched = Touched::default();
        for ((sequences, result, finished), mut job) in self.join().await? {
            let failure = result?;
            self.note_timings(planner, &sequences, &job, finished);
            touched.merge(std::mem::take(&mut job.touched));
            let node = sequences[0].members[0].node;
            changes.extend(job.change.take().map(|change| (node, change)));
            let (succeeded, outcome) = self.record_end(planner, sequences, job, failure).await?;
            verifying.extend(succeeded);
            ended.push(outcome);
        }
        planner.changed(touched);
        verify(planner, verifying).await?;
        let mut finishing = Vec::new();
        for (node, change) in changes {
            finishing.push(change.finish(if self.state.progress(node).has_converged() {
                ChangeEnd::Converged
            } else {
                ChangeEnd::Failed
            }));
        }
        try_join_all(finishing).await?;
        Ok(ended)
    }

    /// Lets the jobs come to their end. After an interrupt, only file operations are still under way.
    pub async fn drain(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    async fn join(&mut self) -> Result<Vec<(Ran, RunningJob<'a>)>, Stop> {
        let first = if self.running.values().all(|job| job.may_await_host) {
            self.state
                .without_slot(&self.executor.host, self.tasks.join_next_with_id())
                .await?
        } else {
            self.tasks.join_next_with_id().await
        };
        let mut joined = Vec::new();
        for result in first
            .into_iter()
            .chain(std::iter::from_fn(|| self.tasks.try_join_next_with_id()))
        {
            let (id, ran) = result
                .map_err(|error| Stop::Broken(format!("a job ended unexpectedly: {error}")))?;
            joined.extend(self.running.remove(&id).map(|job| (ran, job)));
        }
        Ok(joined)
    }

    fn note_timings(
        &mut self,
        planner: &mut Planner,
        sequences: &[Sequence],
        job: &RunningJob,
        finished: Duration,
    ) {
        let active = sequences
            .iter()
            .filter(|sequence| !sequence.actions.is_empty());
        let members: Vec<_> = active.flat_map(|sequence| &sequence.members).collect();
        planner
            .results
            .timings
            .extend(members.iter().map(|member| Timing {
                id: member.outcome.id.clone(),
                started: job.started,
                finished,
                after: job.after.clone(),
            }));
        if let Some(first) = members.first() {
            self.last_awaited = Some(self.state.graph()[first.node].reference());
        }
    }

    /// Amends the records, fails the step that went wrong, and makes those behind it pending again. Gives the resources
    /// whose actions have all succeeded.
    async fn record_end(
        &self,
        planner: &mut Planner<'_, 'a>,
        mut sequences: Vec<Sequence>,
        mut job: RunningJob<'a>,
        failure: Option<JobFailure>,
    ) -> Result<(Vec<Member>, EndedJob), Stop> {
        let (begun, effective) = match &failure {
            Some(JobFailure {
                sequence, action, ..
            }) => {
                let failed = &sequences[*sequence];
                (
                    sequence + usize::from(!failed.is_untouched_at(*action)),
                    sequence + usize::from(*action > failed.own_start),
                )
            }
            None => (sequences.len(), sequences.len()),
        };
        let connection = &self.executor.connection;
        planner
            .records
            .after(
                connection,
                job.entries.take(),
                &sequences[..begun],
                &sequences[..effective],
            )
            .await;
        let members = sequences[..begun]
            .iter()
            .flat_map(|sequence| &sequence.members);
        let changed = members.filter(|member| member.outcome.status == Status::Changed);
        let mut ended = EndedJob {
            changed: changed.map(|member| (member.node, member.verify)).collect(),
            ..EndedJob::default()
        };
        if let Some(failure) = failure {
            let mut behind = sequences.split_off(failure.sequence);
            self.recover(planner, behind.remove(0), &failure, &job, &mut ended)
                .await?;
            for member in behind.into_iter().flat_map(|sequence| sequence.members) {
                planner.results.reopen(member.node);
                ended.again.push(member.node);
            }
        }
        let succeeded: Vec<_> = sequences
            .into_iter()
            .flat_map(|sequence| sequence.members)
            .collect();
        ended
            .done
            .extend(succeeded.iter().map(|member| member.node));
        Ok((succeeded, ended))
    }

    /// Gives the step that failed its outcome, or another try.
    async fn recover(
        &self,
        planner: &mut Planner<'_, 'a>,
        mut failed: Sequence,
        JobFailure {
            action, failure, ..
        }: &JobFailure,
        job: &RunningJob<'a>,
        ended: &mut EndedJob,
    ) -> Result<(), Stop> {
        let connection = &self.executor.connection;
        ended.has_failed = true;
        // A file operation that fails changes nothing, so if it was the first, no restart is owed.
        let is_untouched = failed.is_untouched_at(*action);
        if is_untouched && !failed.undo_reactions.is_empty() {
            let undo = std::mem::take(&mut failed.undo_reactions);
            _ = connection.host.apply(undo).await.map_err(Failure::from)?;
        }
        let (node, is_joint) = (failed.members[0].node, failed.members.len() > 1);
        // States may rely on their order without saying so, as when a service needs the one above it. So what failed
        // beside other work, and is safe to repeat, gets a second try with the host to itself.
        let may_repeat = job.had_company && failed.members[0].verify;
        if is_joint || job.shares_fault || may_repeat && is_untouched {
            for member in &failed.members {
                planner.groups.solo.insert(member.node);
                planner.results.reopen(member.node);
                ended.again.push(member.node);
            }
            ended.alone = (!is_joint).then_some(node);
        } else if may_repeat && !job.is_queue {
            tracing::info!(host = %self.executor.host, "{} failed beside other work, and is tried alone", failed.members[0].outcome.id);
            planner.second_tries.insert(node, failed.resume_at(*action));
            ended.again.push(node);
            ended.alone = Some(node);
        } else {
            let mut member = failed.members.remove(0);
            let done = ops_outside(&connection.state_dir, &failed.actions[..*action]);
            member
                .outcome
                .warnings
                .extend(done_so_far(&done, member.secret_names));
            planner
                .results
                .fail(node, member.outcome, failure, member.exposure);
            ended.done.push(node);
        }
        Ok(())
    }
}

fn postpone(planner: &mut Planner, job: &ReadyJob, reason: &str, ends_run: bool) -> EndedJob {
    let done: Vec<_> = job.steps.iter().flat_map(Step::nodes).collect();
    for &node in &done {
        planner.results.postpone(node, reason);
    }
    EndedJob {
        done,
        ends_run,
        ..EndedJob::default()
    }
}

async fn record_remote_reaction(state: &RunState, trigger: &Trigger) -> Result<(), Failure> {
    let (source, subscriber) = (
        &state.graph()[trigger.source],
        &state.graph()[trigger.subscriber],
    );
    if subscriber.host == source.host {
        return Ok(());
    }
    if !state.is_target(&subscriber.host) {
        return Err(Failure::new("its host is not a target"));
    }
    state.run.surroundings.lock(&subscriber.host).await?;
    let connection = state.run.surroundings.connection(&subscriber.host).await?;
    let reaction = PendingReaction::new(&connection.state_dir, subscriber.id(), trigger.attribute);
    connection
        .apply(vec![reaction.record(source.reference().to_string())])
        .await
}
