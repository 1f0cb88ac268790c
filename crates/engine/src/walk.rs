//! One host's way through its resources.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use kst_core::AbsPath;
use kst_host::Op;
use kst_resource::{Claim, Footprint, Link, Thing, has_secret_names};
use kst_world::{Action, Failure, FailureKind, Halt, HostConnection, Subject, World};
use tokio::sync::OwnedSemaphorePermit;

use super::act::Queue;
use super::board::{Board, Ending, Progress};
use super::books::Books;
use super::edits::Editors;
use super::look::Stage;
use super::secrecy::{self, Exposure};
use super::step::{Member, Step};
use super::tally::{Stop, Tally};
use super::verdict::{Ruling, Verdict};
use super::{Mode, Outcome, Status};
use crate::graph::{Choice, NodeId};

const EARLIER_CHANGE: &str = "it depends on what an earlier change does";

pub(super) struct Walk<'w, 'a> {
    pub board: &'a Board,
    pub connection: Arc<HostConnection>,
    pub world: World,
    pub tally: &'w mut Tally<'a>,
    /// Its place among `--jobs`, which it gives up while it waits for others.
    pub job: &'w mut Option<OwnedSemaphorePermit>,
    pub books: &'w mut Books,
    pub queue: Queue,
    /// Resources known to have all the observations that they need.
    pub scouted: HashSet<NodeId>,
    batchable: HashMap<String, Vec<NodeId>>,
    pub editors: Editors,
    /// Resources that failed together with others, and are now tried alone.
    pub solo: HashSet<NodeId>,
    /// What a resource has already waited for in vain, so that a thousand others do not wait as long again.
    pub given_up: HashSet<String>,
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(
        board: &'a Board,
        connection: Arc<HostConnection>,
        world: World,
        tally: &'w mut Tally<'a>,
        job: &'w mut Option<OwnedSemaphorePermit>,
        books: &'w mut Books,
    ) -> Self {
        let mut batchable: HashMap<_, Vec<_>> = HashMap::new();
        for &node in &tally.part.order {
            if let Some(key) = board.graph()[node]
                .resource
                .as_ref()
                .and_then(|resource| resource.batch_key())
            {
                batchable.entry(key).or_default().push(node);
            }
        }
        let (queue, scouted, solo, given_up) = Default::default();
        let editors = Editors::new(board.graph(), &tally.part.order);
        Self {
            board,
            connection,
            world,
            tally,
            job,
            books,
            queue,
            scouted,
            batchable,
            editors,
            solo,
            given_up,
        }
    }

    /// Gives the host as it is afterwards, or in a plan as it would be.
    pub async fn go(mut self) -> Result<World, Stop> {
        let board = self.board;
        self.tally.hide_decrypted(&self.connection);
        let mut news = board.news.subscribe();
        let mut open = self.tally.part.order.clone();
        self.locate_edited_files(&AbsPath::root());
        while !open.is_empty() {
            news.mark_unchanged();
            for &node in &open {
                while board.progress(node) == Progress::Pending
                    && board.is_ready(node)
                    && !self.queue.rolled_back
                {
                    if *board.run.interrupt.borrow() {
                        return Err(Stop::Interrupted);
                    }
                    self.visit(node).await?;
                }
            }
            self.flush().await?;
            open.retain(|node| board.progress(*node) == Progress::Pending);
            if !std::mem::take(&mut self.queue.rolled_back)
                && !open.is_empty()
                && !open.iter().any(|node| board.is_ready(*node))
            {
                _ = self.idle(board.turns.while_waiting(news.changed())).await?;
            }
        }
        Ok(self.world)
    }

    /// Waits without counting against `--jobs`: what it waits for may be a host that has not started.
    pub async fn idle<T>(&mut self, wait: impl Future<Output = T>) -> Result<T, Stop> {
        self.announce();
        *self.job = None;
        let result = self.board.unless_interrupted(wait).await?;
        *self.job = self
            .board
            .unless_interrupted(self.board.jobs.clone().acquire_owned())
            .await?
            .ok();
        Ok(result)
    }

    pub fn announce(&mut self) {
        if self.queue.is_empty() {
            self.tally.announce(Some(&self.world));
        }
    }

    /// Decides one resource. It stays pending if that has to be done again once the queue has been carried out.
    async fn visit(&mut self, node: NodeId) -> Result<(), Stop> {
        if self.pass_over(node) {
            return Ok(());
        }
        let verdict = self.verdict(node, Stage::Before).await?;
        let verdict = self.refuse_rival_edits(node, verdict).await?;
        let can_queue =
            matches!(&verdict, Verdict::Decided(ruling) if self.can_queue(node, ruling));
        if !can_queue && !self.queue.is_empty() {
            return self.flush().await;
        }
        let verdict = self.rerun_generators(node, verdict).await?;
        match self.outwait(node, Stage::Before, verdict).await? {
            Verdict::Decided(ruling) => return self.proceed(node, *ruling).await,
            Verdict::LeftAlone => self.tally.settle(
                node,
                self.tally
                    .blank(node, Status::Skipped("`when` is false".into())),
                Ending::LeftAlone,
            ),
            Verdict::Skipped(reason) => {
                let cause = format!("{} was skipped", self.board.graph()[node].id());
                self.tally.settle(
                    node,
                    self.tally.blank(node, Status::Skipped(reason)),
                    Ending::Unmet(cause.into(), self.tally.name.clone()),
                );
            }
            Verdict::Halted { halt, certain } => self.halt(node, halt, certain),
        }
        Ok(())
    }

    /// Settles a resource that is not to be looked at, if it is one.
    fn pass_over(&mut self, node: NodeId) -> bool {
        let graph = self.board.graph();
        let (name, id) = (self.tally.name.clone(), graph[node].id());
        match self.board.run.selection.of(node) {
            Choice::Omit => self.tally.settle(
                node,
                self.tally.blank(node, Status::Unchanged),
                Ending::LeftAlone,
            ),
            Choice::Skip => self
                .tally
                .skip(node, format!("--skip names {id}").into(), name),
            Choice::Run => {
                let unmet = graph.earlier(node).find_map(|(earlier, _)| {
                    match self.board.progress(earlier).ending() {
                        Some(Ending::Unmet(cause, origin)) => Some((cause.clone(), origin.clone())),
                        _ => None,
                    }
                });
                let Some((cause, origin)) = unmet else {
                    return false;
                };
                self.tally.skip(node, cause, origin);
            }
        }
        true
    }

    /// Whether a decision made on top of the queued changes can simply join them.
    pub fn can_queue(&self, node: NodeId, ruling: &Ruling) -> bool {
        let graph = self.board.graph();
        let concerns_others = graph[node].declaration.at_once.is_some()
            || graph
                .subscribers(node)
                .iter()
                .any(|trigger| graph[trigger.subscriber].host != *self.tally.name);
        ruling.certain
            && ruling
                .decision
                .actions
                .iter()
                .all(|action| matches!(action, Action::File(_)))
            && (ruling.decision.changes.is_empty() || !concerns_others)
    }

    async fn proceed(&mut self, node: NodeId, ruling: Ruling) -> Result<(), Stop> {
        let can_queue = self.can_queue(node, &ruling);
        let key = ruling
            .built
            .as_ref()
            .filter(|_| !ruling.decision.changes.is_empty())
            .and_then(|built| built.resource.batch_key());
        let Some(mut step) = self.enlist(node, ruling).await? else {
            return Ok(());
        };
        if let Some(key) = key.filter(|_| self.can_share(node)) {
            self.gather_many_edits(&mut step, node, &key).await?;
            self.gather(&mut step, &key).await?;
        }
        match self.board.run.mode {
            Mode::Plan => self.foretell(step),
            Mode::Converge if can_queue => self.enqueue(step).await?,
            Mode::Converge => self.perform(step).await?,
        }
        Ok(())
    }

    fn can_share(&self, node: NodeId) -> bool {
        let graph = self.board.graph();
        !self.solo.contains(&node)
            && graph[node].declaration.at_once.is_none()
            && graph
                .subscribers(node)
                .iter()
                .all(|trigger| graph[trigger.subscriber].host == *self.tally.name)
    }

    /// Whether a resource can be decided now, to join another's step.
    pub fn can_join(&self, node: NodeId, step_has_task: bool) -> bool {
        let board = self.board;
        let is_met = |(earlier, _): (NodeId, _)| match board.progress(earlier) {
            // A task's effects are not foreseen, so nothing in its step may wait for it.
            Progress::Queued(_) => !step_has_task,
            progress => !matches!(progress.ending(), Some(Ending::Unmet(..))),
        };
        let is_free = board.progress(node) == Progress::Pending
            && board.will_run(node)
            && self.can_share(node);
        is_free
            && !self.editors.holds_back(board.graph(), node)
            && board.is_ready(node)
            && board.graph().earlier(node).all(is_met)
    }

    /// Adds the changes of all other resources with this batch key that are ready.
    async fn gather(&mut self, step: &mut Step, key: &str) -> Result<(), Stop> {
        let (board, has_task) = (self.board, step.has_task());
        for node in self.batchable.get(key).cloned().unwrap_or_default() {
            if !self.can_join(node, has_task) {
                continue;
            }
            let Verdict::Decided(ruling) = self.verdict(node, Stage::Before).await? else {
                continue;
            };
            let fits = board.run.mode == Mode::Plan || has_task || self.can_queue(node, &ruling);
            if fits && let Some(later) = self.enlist(node, *ruling).await? {
                step.absorb(later);
            }
        }
        Ok(())
    }

    /// Makes a step of a decision, and lays its file operations over the world. None if the resource failed at that.
    pub async fn enlist(&mut self, node: NodeId, mut ruling: Ruling) -> Result<Option<Step>, Stop> {
        if ruling.wants_entropy && self.board.run.mode == Mode::Converge {
            match self.verdict(node, Stage::Acting).await? {
                Verdict::Decided(acting) => ruling = *acting,
                other => {
                    self.fail_unstarted(node, &other.into_failure());
                    return Ok(None);
                }
            }
        }
        self.note_declared_edit(node, &ruling);
        let Ruling {
            built,
            mut decision,
            certain,
            exposure,
            records,
            made,
            impact,
            ..
        } = ruling;
        let declaration = built
            .as_ref()
            .map_or(&self.board.graph()[node].declaration, |built| {
                &built.declaration
            });
        if let Some(ledger) = &mut self.books.ledger {
            ledger
                .explain(&self.connection, (node, declaration), &mut decision)
                .await?;
        }
        let unsaved = self
            .books
            .room
            .warning(impact.losses.iter().map(|loss| (&loss.real, loss.size)));
        let is_lasting = impact.is_lasting || unsaved.is_some();
        decision.warnings.extend(unsaved);
        let (changed, scrubber) = (!decision.changes.is_empty(), &self.tally.scrubber);
        let secret_names = changed && has_secret_names(declaration);
        // What only reads or waits cannot change, whatever it finds; the doubt goes with its fields.
        let only_reads = self.board.graph()[node].kind.footprint == Footprint::ReadOnly;
        let certain = certain || only_reads || self.board.run.mode == Mode::Converge;
        let status = match decision.passed_over {
            Some(reason) => Status::Skipped(reason.into()),
            None if changed => Status::Changed,
            None => Status::Unchanged,
        };
        let outcome = Outcome {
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
            doubt: (!certain).then(|| EARLIER_CHANGE.into()),
            digest: impact.digest,
            is_lasting,
            ..self.tally.blank(node, status)
        };
        let own_ops = decision.actions.iter().filter_map(Action::as_file_op);
        for op in records
            .debts
            .iter()
            .chain(&records.before)
            .chain(&records.after)
            .chain(own_ops)
        {
            self.world.foresee_op(op);
            if let Op::Symlink { path, .. } = op {
                self.locate_edited_files(path);
            }
        }
        self.board
            .advance(node, Progress::Queued(Ending::Met { changed, certain }));
        let (verify, undo, irrevocable) = (
            changed && !decision.unverifiable,
            decision.undo,
            decision.irrevocable,
        );
        let member = Member {
            node,
            outcome,
            exposure,
            secret_names,
            verify,
            undo,
            irrevocable,
            made,
        };
        Ok(Some(Step {
            members: vec![member],
            actions: decision.actions,
            records,
            turn: decision.turn,
        }))
    }

    /// What a plan does in place of carrying a step out.
    fn foretell(&mut self, step: Step) {
        for action in &step.actions {
            if let Action::Task(task) = action {
                self.world.foresee_task(task.as_ref());
            }
        }
        for member in step.members {
            if member.outcome.doubt.is_some() {
                self.unsettle(member.node, &member.outcome.status);
            }
            self.conclude(member);
        }
    }

    pub fn conclude(&mut self, Member { node, outcome, .. }: Member) {
        let ending = Ending::Met {
            changed: outcome.status == Status::Changed,
            certain: outcome.doubt.is_none(),
        };
        self.tally.settle(node, outcome, ending);
    }

    /// Where a plan is unsure of a resource, it is unsure of what that resource reaches.
    fn unsettle(&mut self, node: NodeId, status: &Status) {
        let subject = &self.board.graph()[node];
        match subject.kind.footprint {
            Footprint::Unbounded => self.world.unsettle(Subject::Everything),
            Footprint::Bounded if *status == Status::Changed => secrecy::written(subject)
                .for_each(|(path, _)| self.world.unsettle(Subject::Tree(path.clone()))),
            _ => {}
        }
    }

    fn halt(&mut self, node: NodeId, halt: Halt, certain: bool) {
        let graph = self.board.graph();
        let follows_change = || {
            let changes = |(earlier, _): (NodeId, _)| {
                matches!(
                    self.board.progress(earlier).ending(),
                    Some(Ending::Met { changed: true, .. } | Ending::Undecided)
                )
            };
            self.world.expects_change() || graph.earlier(node).any(changes)
        };
        let doubt = match (self.board.run.mode, halt) {
            (Mode::Plan, Halt::Unknown(reason) | Halt::Waiting(reason)) => reason,
            (Mode::Plan, Halt::Failed(failure))
                if !certain || failure.kind == FailureKind::Transient && follows_change() =>
            {
                format!("an earlier change has to mend this: {}", failure.message)
            }
            (_, halt) => {
                return self
                    .fail_unstarted(node, &Verdict::Halted { halt, certain }.into_failure());
            }
        };
        let status = if graph[node].kind.footprint == Footprint::ReadOnly {
            Status::Unchanged
        } else {
            Status::Changed
        };
        self.unsettle(node, &status);
        // With no actions to tell, what it does to anything but files could bear on anything.
        let manages_more =
            |link: &Link| link.claim != Claim::Uses && matches!(link.thing, Thing::Named(..));
        if status == Status::Changed && graph[node].links.things.iter().any(manages_more) {
            self.world.unsettle(Subject::Everything);
        }
        let outcome = Outcome {
            doubt: Some(self.tally.scrubber.scrub(&doubt)),
            ..self.tally.blank(node, status)
        };
        self.tally.settle(node, outcome, Ending::Undecided);
    }

    fn fail_unstarted(&mut self, node: NodeId, failure: &Failure) {
        let built = self.board.built(node);
        let secret = built
            .as_ref()
            .map_or(&self.board.graph()[node].declaration, |built| {
                &built.declaration
            })
            .holds_secret();
        let exposure = if secret {
            Exposure::Guarded
        } else {
            Exposure::Open
        };
        self.tally.fail(
            node,
            self.tally.blank(node, Status::Unchanged),
            failure,
            exposure,
        );
    }
}
