//! Carrying steps out, and checking that they did what they were to do.

use std::time::Duration;

use kst_core::duration;
use kst_host::Channel;
use kst_system::systemd::{self, Transition};
use kst_world::{Action, Failure, FailureKind, Halt, Task, Touched};

use super::board::Progress;
use super::books::changing;
use super::impact::{done_so_far, ops_outside};
use super::live::Lines;
use super::look::Stage;
use super::pending_reaction::PendingReaction;
use super::secrecy::Exposure;
use super::step::{Member, Sequence, Step};
use super::tally::Stop;
use super::turns::Declared;
use super::verdict::Verdict;
use super::walk::Walk;
use super::{Event, Mode, Status};
use crate::graph::{NodeId, Trigger};

const MOST_QUEUED_STEPS: usize = 4096;
const MOST_QUEUED_BYTES: usize = 32 << 20;
/// A task enforces its own timeout and can say more about it; the engine steps in only this much later.
const OVERTIME: Duration = Duration::from_secs(15);

/// Steps of file operations that have been foreseen and not yet sent.
pub(super) struct Queue {
    steps: Vec<Step>,
    busy_steps: usize,
    bytes: usize,
    /// A failure throws away what was queued behind it, so after one the queue starts small and doubles.
    limit: usize,
    /// Resources have become pending again, so the walk must start over.
    pub rolled_back: bool,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            steps: Vec::new(),
            busy_steps: 0,
            bytes: 0,
            limit: MOST_QUEUED_STEPS,
            rolled_back: false,
        }
    }
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}

/// The action that failed, by its step and its place in that.
struct Mishap {
    step: usize,
    action: usize,
    failure: Failure,
    /// The fault may lie with any step that was queued, so each is tried again alone.
    is_shared: bool,
}

impl Walk<'_, '_> {
    pub async fn enqueue(&mut self, mut step: Step) -> Result<(), Stop> {
        self.keep_turn_record(&mut step);
        let verifies = step.members.iter().any(|member| member.verify);
        if step.is_idle() && !verifies && self.queue.is_empty() {
            step.members
                .into_iter()
                .for_each(|member| self.conclude(member));
            return Ok(());
        }
        self.queue.busy_steps += usize::from(!step.is_idle());
        self.queue.bytes += step.bytes();
        self.queue.steps.push(step);
        if self.queue.busy_steps >= self.queue.limit || self.queue.bytes >= MOST_QUEUED_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Stop> {
        let steps = std::mem::take(&mut self.queue.steps);
        (self.queue.busy_steps, self.queue.bytes) = (0, 0);
        if !steps.is_empty() {
            self.carry_out(steps).await?;
        }
        self.announce();
        Ok(())
    }

    /// Carries out one step at once. The queue is empty.
    pub async fn perform(&mut self, mut step: Step) -> Result<(), Stop> {
        let Some(&Member { node, .. }) = step.members.first() else {
            return Ok(());
        };
        // The world holds this step's foreseen files from here on, which other hosts must not see.
        self.world.drop_foresight();
        if step
            .members
            .iter()
            .any(|member| member.outcome.status == Status::Changed)
        {
            self.change_in_turn(node, step).await?;
        } else {
            self.keep_turn_record(&mut step);
            self.carry_out_alone(step, true).await?;
        }
        self.announce();
        Ok(())
    }

    pub async fn change(
        &mut self,
        node: NodeId,
        mut step: Step,
        may_wait_for_others: bool,
    ) -> Result<(), Stop> {
        let graph = self.board.graph();
        self.announce();
        for trigger in graph.subscribers(node) {
            if let (Err(failure), Some(member)) =
                (self.record_afar(trigger).await, step.members.first_mut())
            {
                let subscriber = graph[trigger.subscriber].reference();
                member.outcome.warnings.push(format!(
                    "{subscriber} will not learn of this change: {}",
                    failure.message
                ));
            }
        }
        self.carry_out_alone(step, may_wait_for_others).await
    }

    /// A first start, or a wait, may be waiting for a host that has not been given a job yet.
    async fn carry_out_alone(&mut self, step: Step, may_wait_for_others: bool) -> Result<(), Stop> {
        self.announce();
        if may_wait_for_others {
            *self.job = None;
        }
        self.carry_out(vec![step]).await?;
        if may_wait_for_others {
            self.idle(async {}).await?;
        }
        Ok(())
    }

    /// A unit that is missing may be one that a generator makes, which only a converge may have systemd run.
    pub async fn rerun_generators(
        &mut self,
        node: NodeId,
        verdict: Verdict,
    ) -> Result<Verdict, Stop> {
        let is_missing = |verdict: &Verdict| matches!(verdict, Verdict::Halted { halt: Halt::Failed(failure), .. } if failure.kind == FailureKind::Transient);
        // Until it is built, what fails is one of the values that it waits for.
        let is_built =
            || self.board.graph()[node].awaited.is_empty() || self.board.built(node).is_some();
        if self.board.run.mode == Mode::Plan || !is_missing(&verdict) || !is_built() {
            return Ok(verdict);
        }
        let service = Declared::new(
            &self.board.graph()[node].declaration,
            &self.tally.part.catalog,
        );
        let (manager, Some(unit)) = (service.manager(&self.connection), service.unit) else {
            return Ok(verdict);
        };
        let reread = Transition::new(manager, unit, vec![systemd::Step::Reread]);
        if let Err(failure) = self
            .board
            .unless_interrupted(reread.perform(&self.connection, &|_, _| {}))
            .await?
        {
            return Ok(Verdict::Halted {
                halt: failure.into(),
                certain: true,
            });
        }
        let mut touched = Touched::default();
        self.world
            .note(&Action::Task(Box::new(reread)), &mut touched);
        self.world.changed(touched);
        self.scouted.clear();
        Ok(match self.verdict(node, Stage::Before).await? {
            still if is_missing(&still) => {
                let failure = Failure {
                    kind: FailureKind::Definite,
                    ..still.into_failure()
                };
                Verdict::Halted {
                    halt: failure.into(),
                    certain: true,
                }
            }
            verdict => verdict,
        })
    }

    /// Records a reaction that a resource on another target is about to owe.
    async fn record_afar(&self, trigger: &Trigger) -> Result<(), Failure> {
        let (graph, surroundings) = (self.board.graph(), &self.board.run.surroundings);
        let subscriber = &graph[trigger.subscriber];
        if subscriber.host == *self.tally.name {
            return Ok(());
        }
        if !self.board.is_target(&subscriber.host) {
            return Err(Failure::new("its host is not a target"));
        }
        surroundings.lock(&subscriber.host).await?;
        let connection = surroundings.connection(&subscriber.host).await?;
        let cause = graph[trigger.source].reference().to_string();
        connection
            .apply(vec![
                PendingReaction::new(&connection.state_dir, subscriber.id(), trigger.attribute)
                    .record(cause),
            ])
            .await
    }

    async fn carry_out(&mut self, steps: Vec<Step>) -> Result<(), Stop> {
        let mut sequences: Vec<_> = steps.into_iter().map(Step::into_sequence).collect();
        let mut touched = Touched::default();
        sequences
            .iter()
            .flat_map(|sequence| &sequence.actions)
            .for_each(|action| self.world.note(action, &mut touched));
        let members = sequences.iter().flat_map(|sequence| &sequence.members);
        self.tally.in_flight = members
            .filter(|member| member.outcome.status == Status::Changed)
            .map(|member| member.node)
            .collect();
        let mishap = self.record_and_run(&sequences).await?;
        let undone = sequences.split_off(
            mishap
                .as_ref()
                .map_or(sequences.len(), |mishap| mishap.step),
        );
        let mut undone = undone.into_iter();
        match mishap.zip(undone.next()) {
            Some((mishap, failed)) => self.recover(mishap, failed, undone).await?,
            None => self.queue.limit = (self.queue.limit * 2).min(MOST_QUEUED_STEPS),
        }
        self.world.changed(touched);
        self.scouted.clear();
        self.given_up.clear();
        self.verify(
            sequences
                .into_iter()
                .flat_map(|sequence| sequence.members)
                .collect(),
        )
        .await?;
        self.tally.in_flight.clear();
        Ok(())
    }

    /// No change is made that is not on record.
    async fn record_and_run(&mut self, sequences: &[Sequence]) -> Result<Option<Mishap>, Stop> {
        let Some(first) = sequences.iter().position(Sequence::changes) else {
            return self.run_actions(sequences).await;
        };
        let up_to = |end: usize| sequences.get(..end).unwrap_or(sequences);
        match self
            .books
            .before(&self.connection, self.board.graph(), sequences)
            .await
        {
            Ok(()) => {}
            Err(lost) if lost.is_link_lost() => return Err(lost.into()),
            Err(failure) => {
                let is_shared = self.queue.limit > 1 && changing(sequences).count() > 1;
                let earlier = self.run_actions(up_to(first)).await?;
                return Ok(earlier.or(Some(Mishap {
                    step: first,
                    action: 0,
                    failure,
                    is_shared,
                })));
            }
        }
        let mishap = self.run_actions(sequences).await?;
        let (begun, effective) = match mishap
            .as_ref()
            .and_then(|it| Some((it, sequences.get(it.step)?)))
        {
            Some((&Mishap { step, action, .. }, failed)) => (
                up_to(step + usize::from(!failed.is_untouched_at(action))),
                up_to(step + usize::from(action > failed.own_start)),
            ),
            None => (sequences, sequences),
        };
        self.books.after(&self.connection, begun, effective).await;
        Ok(mishap)
    }

    /// File operations that follow each other go as one request. Stops at the first failure.
    async fn run_actions(&self, sequences: &[Sequence]) -> Result<Option<Mishap>, Stop> {
        let placed = sequences.iter().enumerate().flat_map(|(step, sequence)| {
            sequence
                .actions
                .iter()
                .enumerate()
                .map(move |(place, action)| (step, place, action))
        });
        let placed: Vec<_> = placed.collect();
        for run in placed.chunk_by(|(_, _, one), (_, _, next)| {
            matches!((one, next), (Action::File(_), Action::File(_)))
        }) {
            let result = match run {
                [(step, _, Action::Task(task))] => self
                    .run_task(task.as_ref(), &sequences[*step].members)
                    .await?
                    .map_err(|failure| (0, failure)),
                _ => {
                    let ops = run
                        .iter()
                        .filter_map(|(_, _, action)| action.as_file_op())
                        .cloned();
                    let applied = self
                        .connection
                        .host
                        .apply(ops.collect())
                        .await
                        .map_err(|lost| Stop::Broken(lost.0))?;
                    applied.map_err(|stopped| (stopped.index, stopped.error.into()))
                }
            };
            match result {
                Ok(()) => {}
                Err((_, failure)) if failure.kind == FailureKind::LinkLost => {
                    return Err(Stop::Broken(failure.message));
                }
                Err((index, failure)) => {
                    let &(step, action, _) = run
                        .get(index)
                        .ok_or_else(|| Stop::Broken("the host's answer makes no sense".into()))?;
                    return Ok(Some(Mishap {
                        step,
                        action,
                        failure,
                        is_shared: false,
                    }));
                }
            }
        }
        Ok(None)
    }

    async fn run_task(
        &self,
        task: &dyn Task,
        members: &[Member],
    ) -> Result<Result<(), Failure>, Stop> {
        let Some(first) = members.first() else {
            return Ok(Ok(()));
        };
        let (host, listener, subject) = (
            self.tally.name,
            &self.board.run.listener,
            &self.board.graph()[first.node],
        );
        listener.hear(Event::Working {
            host,
            resource: subject.id(),
            doing: "working",
        });
        let open = members
            .iter()
            .all(|member| member.exposure == Exposure::Open);
        let show = |line: &str| {
            if open {
                listener.hear(Event::Output {
                    host,
                    resource: subject.id(),
                    line,
                });
            }
        };
        let lines = Lines::new(&self.tally.scrubber, &show);
        let feed = |channel: Channel, bytes: &[u8]| lines.feed(channel, bytes);
        let work = async {
            let work = task.perform(&self.connection, &feed);
            let Some(timeout) = subject.declaration.timeout else {
                return work.await;
            };
            let late = |_| {
                Err(Failure::new(format!(
                    "it did not finish within {}",
                    duration::format(timeout)
                )))
            };
            tokio::time::timeout(task.allowance(timeout) + OVERTIME, work)
                .await
                .unwrap_or_else(late)
        };
        self.board.unless_interrupted(work).await
    }

    /// Fails the step that went wrong, and makes those behind it pending again.
    async fn recover(
        &mut self,
        mishap: Mishap,
        failed: Sequence,
        behind: impl Iterator<Item = Sequence>,
    ) -> Result<(), Stop> {
        // A file operation that fails changes nothing, so if it was the first, no restart is owed.
        let untouched = failed.is_untouched_at(mishap.action);
        let done = ops_outside(
            &self.connection.state_dir,
            failed.actions.get(..mishap.action).unwrap_or_default(),
        );
        let Sequence {
            mut members,
            undo_debts,
            ..
        } = failed;
        if untouched && !undo_debts.is_empty() {
            _ = self
                .connection
                .host
                .apply(undo_debts)
                .await
                .map_err(|lost| Stop::Broken(lost.0))?;
        }
        if members.len() > 1 || mishap.is_shared {
            self.solo.extend(members.iter().map(|member| member.node));
        } else if let Some(mut member) = members.pop() {
            member
                .outcome
                .warnings
                .extend(done_so_far(&done, member.secret_names));
            self.tally.fail(
                member.node,
                member.outcome,
                &mishap.failure,
                member.exposure,
            );
        }
        for member in members
            .into_iter()
            .chain(behind.flat_map(|sequence| sequence.members))
        {
            self.board.advance(member.node, Progress::Pending);
            self.queue.rolled_back = true;
        }
        self.tally
            .in_flight
            .retain(|node| self.board.progress(*node) != Progress::Pending);
        self.queue.limit = 1;
        Ok(())
    }

    /// A resource that still differs fails, rather than changing on every run.
    async fn verify(&mut self, members: Vec<Member>) -> Result<(), Stop> {
        let changed: Vec<_> = members
            .iter()
            .filter(|member| member.verify)
            .map(|member| member.node)
            .collect();
        let mut unverified = changed.as_slice();
        for member in members {
            if !member.verify {
                self.conclude(member);
                continue;
            }
            let verdict = self.verdict(member.node, Stage::After(unverified)).await?;
            let failure = match self.outwait(member.node, Stage::After(&[]), verdict).await? {
                Verdict::Decided(ruling) => ruling.decision.changes.first().map(|change| {
                    let reason = change.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
                    Failure::new(format!(
                        "`{}` still differs after the change{reason}; something else may be managing it",
                        change.attribute
                    ))
                }),
                other => Some(other.into_failure()),
            };
            unverified = unverified.get(1..).unwrap_or_default();
            match failure {
                Some(failure) => {
                    self.tally
                        .fail(member.node, member.outcome, &failure, member.exposure)
                }
                None => self.conclude(member),
            }
        }
        Ok(())
    }
}
