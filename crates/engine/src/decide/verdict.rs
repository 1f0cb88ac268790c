//! The one function behind plan and converge: what is to become of a resource, given what is known.

use kst_core::ResourceRef;
use kst_core::catalog::Ensure;
use kst_core::value::{FieldRef, Value};
use kst_host::{Content, Op};
use kst_resource::{Claim, Decision, Footprint};
use kst_system::secret_files;
use kst_world::{Action, Failure, FailureKind, Halt, Neighbours, Purpose, View};

use super::context::Context;
use super::impact::Impact;
use crate::Mode;
use crate::ledger::{self, Made};
use crate::pending_reaction::PendingReaction;
use crate::redact::{self, Exposure};
use crate::state::{Built, Question};

pub enum Verdict {
    Decided(Box<Proposal>),
    /// `when` is false.
    Disabled,
    Skipped(String),
    Halted {
        halt: Halt,
        certain: bool,
        /// The planned change that makes it uncertain, where the view can tell.
        cause: Option<ResourceRef>,
    },
}

impl Verdict {
    pub fn failed(failure: Failure) -> Self {
        Self::Halted {
            halt: failure.into(),
            certain: true,
            cause: None,
        }
    }

    pub fn lacks_answers(&self) -> bool {
        matches!(
            self,
            Self::Halted {
                halt: Halt::Need,
                ..
            }
        )
    }

    pub fn failure_kind(&self) -> Option<FailureKind> {
        match self {
            Self::Halted {
                halt: Halt::Failed(failure),
                ..
            } => Some(failure.kind),
            _ => None,
        }
    }

    /// For where only a decision will do.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Halted { halt, .. } => halt.into_failure(),
            Self::Skipped(reason) => Failure::new(reason),
            Self::Decided(_) | Self::Disabled => Failure::new("it could not be decided"),
        }
    }
}

pub struct Proposal {
    pub built: Option<Built>,
    pub decision: Decision,
    pub certain: bool,
    /// As in [`Verdict::Halted`].
    pub cause: Option<ResourceRef>,
    pub wants_entropy: bool,
    pub exposure: Exposure,
    pub records: RecordOps,
    /// What it brings into being, where a ledger keeps account of that.
    pub made: Vec<Made>,
    pub impact: Impact,
    /// Of a probe, or of what waits for one.
    pub answers: Vec<(FieldRef, Value)>,
}

/// What goes into the state directory around a resource's own actions.
#[derive(Default)]
pub struct RecordOps {
    /// Reactions that the change calls for, and that are not on record yet.
    pub reactions: Vec<Op>,
    pub before: Vec<Op>,
    pub after: Vec<Op>,
}

impl Context<'_> {
    pub fn verdict(&self, purpose: Purpose) -> Verdict {
        let view = self.view(purpose);
        match (self.propose(&view), self.withheld.take()) {
            (Ok(Some(proposal)), _) => Verdict::Decided(Box::new(proposal)),
            (Ok(None), _) => Verdict::Disabled,
            (Err(Halt::Failed(_)), Some(reason)) => Verdict::Skipped(reason),
            (Err(halt), _) => Verdict::Halted {
                halt,
                certain: !view.is_uncertain(),
                cause: view.cause_of_doubt(),
            },
        }
    }

    fn propose(&self, view: &View) -> Result<Option<Proposal>, Halt> {
        match self
            .resolve(view, &self.subject().declaration.when)?
            .as_bool()
        {
            Some(true) => {}
            Some(false) if !view.is_uncertain() => return Ok(None),
            _ => return Err(Halt::Unknown("`when` is known after converge".into())),
        }
        let (relied_on, called_for) = (self.check_non_targets(view), self.is_called_for(view));
        let is_held = self.is_held_by_run_on(view);
        let called_for = is_held
            .clone()
            .and_then(|is_held| Ok(!is_held && called_for?));
        let built = self.build(view);
        if let (Err(Halt::Need), Some(early)) = (&built, &self.subject().resource) {
            // What it will ask for can travel with what it waits for.
            _ = early.decide(view);
        }
        let has_certain_inputs = !view.is_uncertain();
        self.doubt_after_dependencies(view);
        let (built, checked) = match called_for {
            Ok(false) => (None, Ok(Default::default())),
            _ if self.subject().kind.footprint == Footprint::ReadOnly
                && self.subject().declaration.ensure == Ensure::Absent =>
            {
                let decision = Decision {
                    passed_over: Some("it is absent"),
                    ..Decision::default()
                };
                (None, Ok((decision, Impact::default())))
            }
            _ => {
                let checked = built.clone().and_then(|built| self.decide(view, &built));
                (built.ok(), checked)
            }
        };
        let secret = built
            .as_ref()
            .map_or(&self.subject().declaration, |built| &built.declaration)
            .holds_secret();
        // Bookkeeping is looked up now so that it shares the first round trip, but casts no doubt on a plan.
        let aside = self.view(Purpose::Look);
        let mut records = RecordOps::default();
        let reacted = if is_held == Ok(true) {
            Ok(())
        } else {
            self.note_reacted(&aside, &mut records)
        };
        let answers = built
            .as_ref()
            .map(|built| self.answers(view, built))
            .transpose();
        let marked = self.note_secrets(
            &aside,
            secret,
            checked.as_ref().ok().map(|(decision, _)| decision),
            &mut records,
        );
        relied_on?;
        called_for?;
        let (decision, impact) = checked?;
        let answers = answers?.unwrap_or_default();
        reacted?;
        marked?;
        let mut ops = decision.actions.iter().filter_map(Action::as_file_op);
        let secret = secret
            || ops.any(|op| {
                matches!(
                    op,
                    Op::Write {
                        content: Content::Secret(_),
                        ..
                    }
                )
            });
        let mut exposure = if secret {
            Exposure::Guarded
        } else {
            Exposure::Open
        };
        let mut made = Vec::new();
        if !decision.changes.is_empty() {
            let (reactions, secret_file) = (
                self.note_reactions(&aside, &mut records),
                self.changes_secret_file(&aside, &decision),
            );
            let parents = aside.check_parents(&decision.actions);
            if self.state.run.mode == Mode::Converge && self.project().is_some() {
                made = ledger::made_by(&aside, self.subject(), &decision)?;
            }
            parents?;
            reactions?;
            if secret_file? {
                exposure = Exposure::Guarded;
                self.note_end_of_secret(&aside, secret, &decision, &mut records)?;
            }
        }
        Ok(Some(Proposal {
            built,
            certain: !view.is_uncertain() || decision.is_certain && has_certain_inputs,
            cause: view.cause_of_doubt(),
            decision,
            wants_entropy: view.wanted_entropy(),
            exposure,
            records,
            made,
            impact,
            answers,
        }))
    }

    /// What it waits for on hosts that are only read must be there already.
    fn check_non_targets(&self, view: &View) -> Result<(), Halt> {
        let earlier = self.graph().earlier(self.node).map(|(earlier, _)| earlier);
        let non_targets =
            earlier.filter(|earlier| !self.state.is_target(&self.graph()[*earlier].host));
        let checks: Vec<_> = non_targets
            .map(|earlier| self.ask_about(view, earlier, Question::IsThere(earlier)))
            .collect();
        checks.into_iter().try_for_each(|check| check.map(drop))
    }

    /// False if it is to `run_before` resources of which none is about to change.
    fn is_called_for(&self, view: &View) -> Result<bool, Halt> {
        let watched: Vec<_> = self.graph().runs_before(self.node).collect();
        if watched.is_empty() {
            return Ok(true);
        }
        // Another host's answer is kept, so it must not be asked for ahead of this resource's turn.
        let is_far = |node: &_| self.graph()[*node].host != self.subject().host;
        if watched.iter().any(is_far) && !self.state.is_ready(self.node) {
            return Err(Halt::Need);
        }
        let runs = |node: &_| self.state.will_run(*node);
        let answers: Vec<_> = watched
            .into_iter()
            .filter(runs)
            .map(|node| self.ask_about(view, node, Question::WouldChange(node)))
            .collect();
        answers.into_iter().try_fold(false, |any, answer| {
            Ok(answer?.as_bool() == Some(true) || any)
        })
    }

    /// Records that follow from the resource having converged, whether or not it changes.
    fn note_reacted(&self, view: &View, records: &mut RecordOps) -> Result<(), Halt> {
        if self.state.run.mode == Mode::Plan {
            return Ok(());
        }
        let subject = self.subject();
        let owed: Vec<_> = subject
            .links
            .triggers
            .iter()
            .map(|trigger| (trigger, view.pending_triggers(trigger)))
            .collect();
        for (trigger, causes) in owed {
            if !causes?.is_empty() {
                records
                    .after
                    .push(PendingReaction::new(view.state_dir(), subject.id(), trigger).clear());
            }
        }
        Ok(())
    }

    /// Marks the files that hold its secrets. A plan foresees the marks, for the sake of later readers of those files.
    fn note_secrets(
        &self,
        view: &View,
        secret: bool,
        decision: Option<&Decision>,
        records: &mut RecordOps,
    ) -> Result<(), Halt> {
        let mut paths: Vec<_> = decision
            .iter()
            .flat_map(|decision| &decision.secret_files)
            .collect();
        if secret && self.subject().declaration.ensure == Ensure::Present {
            paths.extend(redact::written(self.subject()).map(|(path, _)| path));
        }
        let is_changing = decision.is_some_and(|decision| !decision.changes.is_empty());
        let marks: Vec<_> = paths
            .into_iter()
            .map(|path| secret_files::mark(view, path, is_changing))
            .collect();
        for mark in marks {
            match mark {
                // A mark that cannot be looked at counts as there.
                Err(Halt::Failed(_)) if self.state.run.mode == Mode::Plan => {}
                ops => records.before.extend(ops?),
            }
        }
        Ok(())
    }

    fn note_reactions(&self, view: &View, records: &mut RecordOps) -> Result<(), Halt> {
        if self.state.run.mode == Mode::Plan {
            return Ok(());
        }
        let subscribers = self
            .graph()
            .subscribers(self.node)
            .iter()
            .map(|trigger| (&self.graph()[trigger.subscriber], trigger.attribute));
        // A turn is put on record when it begins.
        let near = subscribers.filter(|(subscriber, _)| {
            subscriber.host == self.subject().host && !subscriber.is_turn()
        });
        let possible = self
            .graph()
            .possible_subscribers(self.node)
            .iter()
            .map(|(id, trigger)| (id, *trigger));
        let reactions = near
            .map(|(subscriber, trigger)| (subscriber.id(), trigger))
            .chain(possible)
            .map(|(subscriber, trigger)| {
                PendingReaction::new(view.state_dir(), subscriber, trigger)
            });
        let on_record: Vec<_> = reactions
            .map(|reaction| (reaction.cause(view), reaction))
            .collect();
        for (cause, reaction) in on_record {
            if cause?.is_none() {
                records
                    .reactions
                    .push(reaction.record(self.subject().id().to_string()));
            }
        }
        Ok(())
    }

    fn changes_secret_file(&self, view: &View, decision: &Decision) -> Result<bool, Halt> {
        // Where all is new there is no old text to give away, and no round trip is spent on finding out.
        let has_past = |change: &kst_resource::Change| match &change.diff {
            Some(diff) => !diff.old.is_empty(),
            None => change.from != Value::Null && !redact::is_metadata(&change.attribute),
        };
        if !decision.changes.iter().any(has_past) {
            return Ok(false);
        }
        let diffed = decision
            .changes
            .iter()
            .filter_map(|change| change.diff.as_ref()?.path.as_ref());
        let paths = redact::written(self.subject())
            .map(|(path, _)| path)
            .chain(diffed);
        let answers: Vec<_> = paths
            .map(|path| redact::is_secret_file(view, self.graph(), self.node, path))
            .collect();
        answers
            .into_iter()
            .try_fold(false, |any, secret| Ok(secret? || any))
    }

    /// A file that is replaced whole by something that is no secret can show its diffs again.
    fn note_end_of_secret(
        &self,
        view: &View,
        secret: bool,
        decision: &Decision,
        records: &mut RecordOps,
    ) -> Result<(), Halt> {
        if secret
            || !decision
                .changes
                .iter()
                .any(|change| change.attribute == "content")
        {
            return Ok(());
        }
        for (path, claim) in redact::written(self.subject()) {
            if *claim == Claim::Owns && !decision.secret_files.contains(path) {
                records.after.push(Op::Barrier);
                records.after.extend(secret_files::unmark(view, path)?);
            }
        }
        Ok(())
    }
}
