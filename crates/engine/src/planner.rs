//! Deciding one resource at the scheduler's request, and making a step of the decision.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use kst_core::schema::Role;
use kst_core::{duration, locked};

use kst_host::Op;
use kst_resource::has_secret_names;
use kst_world::{Action, Failure, FailureKind, Halt, Touched};
use tokio::time::{Instant, sleep};

use crate::constraints::is_command;
use crate::decide::{Proposal, Verdict};
use crate::edits::{self, Editors};
use crate::graph::{Choice, NodeId};
use crate::grouping::{Groups, can_queue, can_queue_as_files};
use crate::observer::{Observer, Stage};
use crate::plan::{self, LaterPackages};
use crate::records::HostRecords;
use crate::redact::Exposure;
use crate::results::HostResults;
use crate::rolling::{OpenTurns, TurnState};
use crate::scheduler::Queue;
use crate::state::{Ending, Progress, RunState};
use crate::step::{Member, Step};
use crate::stop::Stop;
use crate::{Event, Mode, OnFailure, Outcome, Status};

/// How long a resource without a `timeout` waits for something to appear.
const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Where a resource stands in the schedule when it is decided.
pub struct Position {
    /// The queue that it may join.
    pub queue: Option<Queue>,
    /// Whether the world holds queued changes that have not been made.
    pub is_behind_queue: bool,
    pub holds_host: bool,
    pub has_installs_to_come: bool,
}

pub enum Next {
    /// These resources have their outcomes.
    Done(Vec<NodeId>),
    NeedsHost,
    Defer,
    /// A turn has begun, and the resource is to be decided again.
    Again,
    Queue(Step),
    Run(Step),
}

pub struct Planner<'p, 'a> {
    pub state: &'a RunState,
    pub observer: Observer<'a>,
    pub results: &'p mut HostResults<'a>,
    pub records: &'p mut HostRecords,
    pub groups: Groups<'a>,
    /// Steps that failed beside other work, and are to go on once they have the host to themselves.
    pub second_tries: HashMap<NodeId, Step>,
    turns: OpenTurns<'a>,
    editors: Editors,
    later_packages: LaterPackages,
    /// Resources that have waited for packages once.
    deferred: HashSet<NodeId>,
    /// What a resource has already waited for in vain, so that a thousand others do not wait as long again.
    given_up: HashSet<String>,
}

impl<'p, 'a> Planner<'p, 'a> {
    pub fn new(
        observer: Observer<'a>,
        results: &'p mut HostResults<'a>,
        records: &'p mut HostRecords,
    ) -> Self {
        let state = observer.state();
        results.hide_decrypted(&observer.connection);
        Self {
            state,
            groups: Groups::new(state, results.part),
            editors: Editors::new(&observer, &results.part.order),
            observer,
            results,
            records,
            second_tries: HashMap::default(),
            turns: OpenTurns::default(),
            later_packages: LaterPackages::default(),
            deferred: HashSet::default(),
            given_up: HashSet::default(),
        }
    }

    pub async fn decide(&mut self, node: NodeId, at: Position) -> Result<Next, Stop> {
        let graph = self.state.graph();
        if !self.state.is_in_round(node) || matches!(self.state.progress(node), Progress::Done(_)) {
            return Ok(Next::Done(vec![node]));
        }
        if let Some(step) = self.second_tries.remove(&node) {
            return Ok(Next::Run(step));
        }
        let is_alone = at.holds_host && !at.is_behind_queue;
        if graph[node].is_turn()
            && let Some(next) = self.end_turn(node, is_alone).await?
        {
            return Ok(next);
        }
        if self.skip(node) {
            return Ok(Next::Done(vec![node]));
        }
        // What these see cannot be foretold, and an answer is final.
        if at.is_behind_queue && graph[node].declaration.schema.role != Role::Ordinary {
            return Ok(Next::NeedsHost);
        }
        // A guard that ran now would have to run again after the queue.
        if at.is_behind_queue
            && is_command(&graph[node])
            && self.observer.guess(node).lacks_answers()
        {
            return Ok(Next::NeedsHost);
        }
        let verdict = self.verdict(node).await?;
        let verdict = self
            .editors
            .refuse_conflicts(&mut self.observer, node, verdict)
            .await?;
        let verdict = match verdict {
            Verdict::Halted { .. } if !is_alone => return Ok(Next::NeedsHost),
            missing if missing.failure_kind() == Some(FailureKind::Missing) => {
                if at.has_installs_to_come && self.deferred.insert(node) {
                    tracing::info!(host = %self.results.name, "{} waits for packages", graph[node].id());
                    return Ok(Next::Defer);
                }
                self.rescan(node, missing).await?
            }
            verdict => verdict,
        };
        match self.await_obstacle(node, Stage::Before, verdict).await? {
            Verdict::Decided(mut proposal) => {
                locked(&self.state.answers).extend(std::mem::take(&mut proposal.answers));
                if graph[node].is_waiting() {
                    self.end_waiting(node);
                    return Ok(Next::Done(vec![node]));
                }
                if !proposal.decision.changes.is_empty()
                    && let Some(next) = self.begin_turn(node, is_alone).await?
                {
                    return Ok(next);
                }
                self.make_step(node, *proposal, &at).await
            }
            _ if at.is_behind_queue => Ok(Next::NeedsHost),
            verdict => {
                self.record_undecided(node, verdict);
                Ok(Next::Done(vec![node]))
            }
        }
    }

    /// It has its answers, and the next round's graph has what it stood for. So it needs no outcome, unless no round
    /// could come to it.
    fn end_waiting(&mut self, node: NodeId) {
        if self.state.is_last_round(self.results.name) {
            let message = "what this declares shares a turn or a `run_before` with what its probe waits for; take one of them out";
            self.fail_unstarted(node, &Failure::new(message));
        }
    }

    /// For a resource that is about to change. None if no turn stands in its way.
    async fn begin_turn(&mut self, node: NodeId, is_alone: bool) -> Result<Option<Next>, Stop> {
        let state = self.state;
        for turn in state.turns_to_begin(node) {
            let id = state.graph()[turn].id();
            match self.turns.get(turn) {
                Some(TurnState::Off) => continue,
                _ if !is_alone => return Ok(Some(Next::NeedsHost)),
                None => {
                    self.turns
                        .begin(&mut self.observer, self.results, turn, node)
                        .await?;
                    return Ok(Some(Next::Again));
                }
                Some(TurnState::Refused(reason)) => {
                    self.results.postpone(node, &format!("{id}: {reason}"))
                }
                Some(TurnState::Taken(_)) => {
                    self.results.skip(
                        node,
                        format!("{id} failed").into(),
                        self.results.name.clone(),
                    );
                }
            }
            return Ok(Some(Next::Done(vec![node])));
        }
        Ok(None)
    }

    /// For a turn, once all that it covers is done. None if it has not been taken, and is not owed either.
    async fn end_turn(&mut self, turn: NodeId, is_alone: bool) -> Result<Option<Next>, Stop> {
        match self.turns.get(turn) {
            Some(TurnState::Off) => return Ok(None),
            None if !(self.state.will_run(turn) && self.state.is_owed(turn)) => return Ok(None),
            _ if !is_alone => return Ok(Some(Next::NeedsHost)),
            None => {
                self.turns
                    .begin(&mut self.observer, self.results, turn, turn)
                    .await?;
                return Ok(Some(Next::Again));
            }
            Some(TurnState::Refused(reason)) => self.results.postpone(turn, reason),
            Some(TurnState::Taken(_)) => {
                let rolls_back = self.state.run.safety.on_failure == OnFailure::RollBack
                    && self
                        .records
                        .journal
                        .as_ref()
                        .is_some_and(|journal| journal.place().is_some())
                    && !self.results.failed().is_empty();
                self.turns
                    .end(&mut self.observer, self.results, turn, rolls_back)
                    .await?;
            }
        }
        Ok(Some(Next::Done(vec![turn])))
    }

    /// Takes note that jobs have ended.
    pub fn changed(&mut self, touched: Touched) {
        self.observer.changed(touched);
        self.given_up.clear();
    }

    /// Lets other hosts go on from what is done. Nothing may be queued.
    pub fn publish(&mut self) {
        self.results.publish(Some(&self.observer.world));
    }

    /// Records a resource that is not to be looked at, if it is one.
    fn skip(&mut self, node: NodeId) -> bool {
        let (graph, name) = (self.state.graph(), self.results.name);
        match self.state.run.selection.of(node) {
            Choice::Omit => self.results.record(
                node,
                self.results.blank(node, Status::Unchanged),
                Ending::Disabled,
            ),
            Choice::Skip => self.results.skip(
                node,
                format!("--skip names {}", graph[node].id()).into(),
                name.clone(),
            ),
            Choice::Run => match (
                self.state.round.refusals.get(name),
                self.state.unconverged_before(node),
            ) {
                (Some(_), _) => self.results.skip(
                    node,
                    "the states of this host cannot be evaluated".into(),
                    name.clone(),
                ),
                (None, Some((cause, origin))) => self.results.skip(node, cause, origin),
                (None, None) => match self.needed_elsewhere(node) {
                    Some(other) => {
                        let reason = format!(
                            "it needs {}, and a pull reaches no other host",
                            graph[other].reference()
                        );
                        self.results.skip(node, reason.into(), name.clone());
                    }
                    None => return false,
                },
            },
        }
        true
    }

    /// In a run that reaches no other host, what the resource needs from one.
    fn needed_elsewhere(&self, node: NodeId) -> Option<NodeId> {
        let graph = self.state.graph();
        let mut earlier = graph.earlier(node).map(|(earlier, _)| earlier);
        self.state
            .run
            .surroundings
            .is_alone()
            .then(|| earlier.find(|it| graph[*it].host != *self.results.name))?
    }

    fn record_undecided(&mut self, node: NodeId, mut verdict: Verdict) {
        if self.state.run.mode == Mode::Plan {
            match plan::leave_undecided(
                &mut self.observer.world,
                self.results,
                self.state,
                node,
                verdict,
            ) {
                Some(certain) => verdict = certain,
                None => return,
            }
        }
        let skipped = |reason| self.results.blank(node, Status::Skipped(reason));
        match verdict {
            Verdict::Disabled => {
                self.results
                    .record(node, skipped("`when` is false".into()), Ending::Disabled)
            }
            // As for a block that is not taken, nothing is held up.
            Verdict::Skipped(reason) if self.state.graph()[node].is_waiting() => {
                self.results.record(node, skipped(reason), Ending::Disabled)
            }
            Verdict::Skipped(reason) => self.results.withhold(node, skipped(reason)),
            verdict => self.fail_unstarted(node, &verdict.into_failure()),
        }
    }

    pub fn fail_unstarted(&mut self, node: NodeId, failure: &Failure) {
        let exposure = if self.state.declaration(node).holds_secret() {
            Exposure::Guarded
        } else {
            Exposure::Open
        };
        self.results.fail(
            node,
            self.results.blank(node, Status::Unchanged),
            failure,
            exposure,
        );
    }

    /// With the new content of its file, if it is an edit.
    async fn verdict(&mut self, node: NodeId) -> Result<Verdict, Stop> {
        Ok(match self.observer.verdict(node, Stage::Before).await? {
            Verdict::Decided(proposal) => edits::complete(&self.observer, node, proposal),
            verdict => verdict,
        })
    }

    /// What is missing may only need the host to look for it again, which a plan must not have it do.
    async fn rescan(&mut self, node: NodeId, missing: Verdict) -> Result<Verdict, Stop> {
        let subject = &self.state.graph()[node];
        let resource = match self.state.built(node) {
            _ if self.state.run.mode == Mode::Plan => None,
            Some(built) => Some(built.resource),
            // Until it is built, what is missing is one of the values that it waits for.
            None if subject.awaited.is_empty() => subject.resource.clone(),
            None => None,
        };
        let Some(task) =
            resource.and_then(|resource| self.observer.peek(node, |view| resource.rescan(view)))
        else {
            return Ok(missing);
        };
        let performed = self
            .state
            .interrupt
            .unless_raised(task.perform(&self.observer.connection, &|_, _| {}))
            .await?;
        if let Err(failure) = performed {
            return Ok(Verdict::failed(failure));
        }
        let mut touched = Touched::default();
        self.observer.world.note(&Action::Task(task), &mut touched);
        self.changed(touched);
        self.verdict(node).await
    }

    /// In a converge, looks again for as long as the resource waits for something and its timeout allows.
    pub async fn await_obstacle(
        &mut self,
        node: NodeId,
        stage: Stage<'_>,
        mut verdict: Verdict,
    ) -> Result<Verdict, Stop> {
        let (subject, host) = (&self.state.graph()[node], self.results.name);
        let patience = subject.declaration.timeout.unwrap_or(PATIENCE);
        let (mut since, mut pause) = (None, FIRST_PAUSE);
        loop {
            let obstacle = match &verdict {
                _ if self.state.run.mode == Mode::Plan => return Ok(verdict),
                Verdict::Halted {
                    halt: Halt::Waiting(reason),
                    ..
                } => Failure::new(reason),
                Verdict::Halted {
                    halt: Halt::Failed(failure),
                    ..
                } if failure.kind == FailureKind::Transient => failure.clone(),
                _ => return Ok(verdict),
            };
            let left = patience.saturating_sub(since.get_or_insert_with(Instant::now).elapsed());
            let message = format!(
                "{} (waited {})",
                obstacle.message,
                duration::format(patience)
            );
            if left.is_zero() || self.given_up.contains(&message) {
                self.given_up.insert(message.clone());
                return Ok(Verdict::failed(Failure {
                    kind: FailureKind::Definite,
                    message,
                    ..obstacle
                }));
            }
            if pause == FIRST_PAUSE {
                let doing = format!(
                    "waiting: {}",
                    self.results.scrubber.scrub(&obstacle.message)
                );
                tracing::info!(%host, "{} is {doing}", subject.id());
                self.state.run.listener.on_event(Event::Working {
                    host,
                    resource: subject.id(),
                    doing: &doing,
                });
            }
            self.publish();
            self.state
                .without_slot(host, sleep(pause.min(left)))
                .await?;
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.observer.forget_answers_of(node, stage);
            verdict = match stage {
                Stage::Before => self.verdict(node).await?,
                stage => self.observer.verdict(node, stage).await?,
            };
        }
    }

    async fn make_step(
        &mut self,
        node: NodeId,
        proposal: Proposal,
        at: &Position,
    ) -> Result<Next, Stop> {
        let (state, graph) = (self.state, self.state.graph());
        let joins_queue = match at.queue {
            Some(Queue::Files) => can_queue_as_files(graph, node, &proposal),
            Some(Queue::Accounts) => can_queue(graph, node, &proposal),
            None => false,
        };
        let may_run = !at.is_behind_queue && (at.holds_host || at.queue.is_none());
        let lacks_values = state.run.mode == Mode::Converge
            && at.is_behind_queue
            && proposal.built.as_ref().is_some_and(|built| {
                built
                    .declaration
                    .attributes
                    .iter()
                    .any(|it| it.value.holds_unknown())
            });
        if !joins_queue && !may_run || lacks_values {
            return Ok(Next::NeedsHost);
        }
        let key = match &proposal.built {
            Some(built) if !proposal.decision.changes.is_empty() && self.groups.can_share(node) => {
                built.resource.batch_key()
            }
            _ => None,
        };
        let mut step = match self.with_entropy(node, proposal).await? {
            Ok(proposal) => self.lay_over_world(node, proposal).await?,
            Err(_) if at.is_behind_queue => return Ok(Next::NeedsHost),
            Err(failure) => {
                self.fail_unstarted(node, &failure);
                return Ok(Next::Done(vec![node]));
            }
        };
        if let Some(key) = key {
            self.gather(&mut step, node, &key).await?;
        }
        let world = &mut self.observer.world;
        if state.run.mode == Mode::Plan {
            let nodes = step.nodes().collect();
            plan::foresee(world, self.results, state, step);
            return Ok(Next::Done(nodes));
        }
        if !joins_queue {
            world.drop_foresight();
            return Ok(Next::Run(step));
        }
        for action in &step.actions {
            if let Action::Task(task) = action {
                world.foresee_task(task.as_ref());
            }
        }
        Ok(Next::Queue(step))
    }

    /// Adds the changes of all other resources with this batch key that are ready.
    async fn gather(&mut self, step: &mut Step, first: NodeId, key: &str) -> Result<(), Stop> {
        let edits =
            edits::join_many(&mut self.observer, &self.editors, &self.groups, first, key).await?;
        let has_many_edits = !edits.is_empty();
        for edit in edits {
            let mut own = self.lay_over_world(edit.node, edit.proposal).await?;
            let shown = own
                .members
                .first_mut()
                .and_then(|member| member.outcome.changes.first_mut());
            if let (Some(shown), Some(hunks)) = (shown, edit.hunks) {
                shown
                    .diff
                    .get_or_insert_with(|| self.results.scrubber.scrub(&hunks));
            }
            step.absorb(own);
        }
        if has_many_edits {
            step.drop_repeated_records();
        }
        let (state, has_task) = (self.state, step.has_task());
        for node in self.groups.with_key(key) {
            if !self.groups.can_join(node, has_task) || self.editors.holds_back(state.graph(), node)
            {
                continue;
            }
            let Verdict::Decided(proposal) = self.verdict(node).await? else {
                continue;
            };
            let fits = state.run.mode == Mode::Plan
                || has_task
                || can_queue_as_files(state.graph(), node, &proposal);
            // One that fails here fails again at its own turn.
            if fits && let Ok(proposal) = self.with_entropy(node, *proposal).await? {
                step.absorb(self.lay_over_world(node, proposal).await?);
            }
        }
        Ok(())
    }

    /// The decision for the actions that will really run, if they need keys or salts.
    async fn with_entropy(
        &mut self,
        node: NodeId,
        proposal: Proposal,
    ) -> Result<Result<Proposal, Failure>, Stop> {
        if !proposal.wants_entropy || self.state.run.mode == Mode::Plan {
            return Ok(Ok(proposal));
        }
        Ok(match self.observer.verdict(node, Stage::Acting).await? {
            Verdict::Decided(proposal) => Ok(*proposal),
            other => Err(other.into_failure()),
        })
    }

    /// Makes a step of a decision, and takes its file operations as done.
    async fn lay_over_world(&mut self, node: NodeId, proposal: Proposal) -> Result<Step, Stop> {
        let state = self.state;
        edits::note_declared(&self.observer, node, &proposal);
        let Proposal {
            built,
            mut decision,
            certain,
            cause,
            exposure,
            records,
            made,
            impact,
            ..
        } = proposal;
        let declaration = built
            .as_ref()
            .map_or(&state.graph()[node].declaration, |built| &built.declaration);
        if let Some(ledger) = &mut self.records.ledger {
            ledger
                .explain(
                    &self.observer.connection,
                    (node, declaration),
                    &mut decision,
                )
                .await?;
        }
        let unsaved = self
            .records
            .quota
            .warning(impact.losses.iter().map(|loss| (&loss.real, loss.size)));
        let is_irreversible = impact.is_irreversible || unsaved.is_some();
        decision.warnings.extend(unsaved);
        let (changed, scrubber) = (!decision.changes.is_empty(), &self.results.scrubber);
        let status = match decision.passed_over {
            Some(reason) => Status::Skipped(reason.into()),
            None if changed => Status::Changed,
            None => Status::Unchanged,
        };
        let mut outcome = Outcome {
            changes: decision
                .changes
                .into_iter()
                .map(|change| scrubber.show(change, declaration, exposure))
                .collect(),
            warnings: decision
                .warnings
                .iter()
                .map(|warning| scrubber.scrub(warning))
                .collect(),
            digest: impact.digest,
            is_irreversible,
            ..self.results.blank(node, status)
        };
        if state.run.mode == Mode::Plan {
            if !certain {
                plan::doubt(state, node, cause, &mut outcome);
            }
            self.later_packages
                .doubt(&self.observer, self.results.part, node, &mut outcome);
            self.observer.world.cause = Some(plan::root_cause(state, node, &outcome));
        }
        let own_ops = decision.actions.iter().filter_map(Action::as_file_op);
        for op in records
            .reactions
            .iter()
            .chain(&records.before)
            .chain(&records.after)
            .chain(own_ops)
        {
            self.observer.world.foresee_op(op);
            if let Op::Symlink { path, .. } = op {
                self.editors.locate(&self.observer, path);
            }
        }
        state.advance(
            node,
            Progress::Queued(Ending::Converged {
                changed,
                certain: outcome.doubt.is_none(),
            }),
        );
        let member = Member {
            node,
            outcome,
            exposure,
            secret_names: changed && has_secret_names(declaration),
            verify: changed && !decision.unverifiable,
            timeout: declaration.timeout,
            undo: decision.undo,
            irrevocable: decision.irrevocable,
            made,
        };
        Ok(Step {
            members: vec![member],
            actions: decision.actions,
            records,
            turn: decision.turn,
            resumes_at: None,
        })
    }
}
