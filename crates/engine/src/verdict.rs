//! The one function behind plan and converge: what is to become of a resource, given what is known.

use kst_core::catalog::Ensure;
use kst_host::{Content, Op};
use kst_resource::{Claim, Decision, Footprint};
use kst_system::secret_files;
use kst_world::{Action, Failure, Halt, Neighbours, Purpose, View};

use super::Mode;
use super::board::{Built, Question};
use super::impact::Impact;
use super::inquiry::Inquiry;
use super::pending_reaction::PendingReaction;
use super::secrecy::{self, Exposure};
use crate::ledger::{self, Made};

pub(super) enum Verdict {
    Decided(Box<Ruling>),
    /// `when` is false.
    LeftAlone,
    Skipped(String),
    Halted {
        halt: Halt,
        certain: bool,
    },
}

impl Verdict {
    /// For where only a decision will do.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Halted {
                halt: Halt::Failed(failure),
                ..
            } => failure,
            Self::Halted {
                halt: Halt::Unknown(reason) | Halt::Waiting(reason),
                ..
            }
            | Self::Skipped(reason) => Failure::new(reason),
            _ => Failure::new("it could not be decided"),
        }
    }
}

pub(super) struct Ruling {
    pub built: Option<Built>,
    pub decision: Decision,
    pub certain: bool,
    pub wants_entropy: bool,
    pub exposure: Exposure,
    pub records: Records,
    /// What it brings into being, where a ledger keeps account of that.
    pub made: Vec<Made>,
    pub impact: Impact,
}

/// What goes into the state directory around a resource's own actions.
#[derive(Default)]
pub(super) struct Records {
    /// Reactions that the change calls for, and that are not on record yet.
    pub debts: Vec<Op>,
    pub before: Vec<Op>,
    pub after: Vec<Op>,
}

impl Inquiry<'_> {
    pub fn verdict(&self, purpose: Purpose) -> Verdict {
        let view = self.view(purpose);
        match (self.rule(&view), self.withheld.take()) {
            (Ok(Some(ruling)), _) => Verdict::Decided(Box::new(ruling)),
            (Ok(None), _) => Verdict::LeftAlone,
            (Err(Halt::Failed(_)), Some(reason)) => Verdict::Skipped(reason),
            (Err(halt), _) => Verdict::Halted {
                halt,
                certain: !view.is_uncertain(),
            },
        }
    }

    fn rule(&self, view: &View) -> Result<Option<Ruling>, Halt> {
        match self
            .settle(view, &self.subject().declaration.when)?
            .as_bool()
        {
            Some(true) => {}
            Some(false) if !view.is_uncertain() => return Ok(None),
            _ => return Err(Halt::Unknown("`when` is known after converge".into())),
        }
        let (relied_on, called_for) = (self.check_outsiders(view), self.is_called_for(view));
        let built = self.build(view);
        if let (Err(Halt::Need), Some(early)) = (&built, &self.subject().resource) {
            // What it will ask for can travel with what it waits for.
            _ = early.decide(view);
        }
        let (built, decision) = match called_for {
            Ok(false) => (None, Ok(Decision::default())),
            _ if self.subject().kind.footprint == Footprint::ReadOnly
                && self.subject().declaration.ensure == Ensure::Absent =>
            {
                (
                    None,
                    Ok(Decision {
                        passed_over: Some("it is absent"),
                        ..Decision::default()
                    }),
                )
            }
            _ => {
                let decision = built.clone().and_then(|built| self.decide(view, &built));
                (built.ok(), decision)
            }
        };
        let secret = built
            .as_ref()
            .map_or(&self.subject().declaration, |built| &built.declaration)
            .holds_secret();
        // Bookkeeping is looked up now so that it shares the first round trip, but casts no doubt on a plan.
        let aside = self.view(Purpose::Look);
        let mut records = Records::default();
        let standing = self.note_standing(&aside, &mut records);
        let marked = self.note_secrets(&aside, secret, decision.as_ref().ok(), &mut records);
        relied_on?;
        called_for?;
        let decision = decision?;
        standing?;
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
        let (mut made, mut impact) = Default::default();
        if !decision.changes.is_empty() {
            let (debts, secret_file) = (
                self.note_debts(&aside, &mut records),
                self.changes_secret_file(&aside, &decision),
            );
            let parents = aside.check_parents(&decision.actions);
            if self.board.run.mode == Mode::Converge && self.project().is_some() {
                made = ledger::made_by(&aside, self.subject(), &decision)?;
            }
            parents?;
            debts?;
            if secret_file? {
                exposure = Exposure::Guarded;
                self.note_end_of_secret(&aside, secret, &decision, &mut records)?;
            }
            impact = self.impact(&aside, &decision)?;
        }
        Ok(Some(Ruling {
            built,
            decision,
            certain: !view.is_uncertain(),
            wants_entropy: view.wanted_entropy(),
            exposure,
            records,
            made,
            impact,
        }))
    }

    /// What it waits for on hosts that are only read must be there already.
    fn check_outsiders(&self, view: &View) -> Result<(), Halt> {
        let earlier = self.graph().earlier(self.node).map(|(earlier, _)| earlier);
        let outsiders =
            earlier.filter(|earlier| !self.board.is_target(&self.graph()[*earlier].host));
        let checks: Vec<_> = outsiders
            .map(|outsider| self.ask(view, outsider, Question::IsThere(outsider)))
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
        if watched.iter().any(is_far) && !self.board.is_ready(self.node) {
            return Err(Halt::Need);
        }
        let runs = |node: &_| self.board.will_run(*node);
        let answers: Vec<_> = watched
            .into_iter()
            .filter(runs)
            .map(|node| self.ask(view, node, Question::WouldChange(node)))
            .collect();
        answers.into_iter().try_fold(false, |any, answer| {
            Ok(answer?.as_bool() == Some(true) || any)
        })
    }

    /// Records that follow from the resource being met, whether or not it changes.
    fn note_standing(&self, view: &View, records: &mut Records) -> Result<(), Halt> {
        if self.board.run.mode == Mode::Plan {
            return Ok(());
        }
        let subject = self.subject();
        let owed: Vec<_> = subject
            .links
            .triggers
            .iter()
            .map(|trigger| (trigger, view.owed(trigger)))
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
        records: &mut Records,
    ) -> Result<(), Halt> {
        let mut paths: Vec<_> = decision
            .iter()
            .flat_map(|decision| &decision.secret_files)
            .collect();
        if secret && self.subject().declaration.ensure == Ensure::Present {
            paths.extend(secrecy::written(self.subject()).map(|(path, _)| path));
        }
        let is_changing = decision.is_some_and(|decision| !decision.changes.is_empty());
        let marks: Vec<_> = paths
            .into_iter()
            .map(|path| secret_files::mark(view, path, is_changing))
            .collect();
        for mark in marks {
            match mark {
                // A mark that cannot be looked at counts as there.
                Err(Halt::Failed(_)) if self.board.run.mode == Mode::Plan => {}
                ops => records.before.extend(ops?),
            }
        }
        Ok(())
    }

    fn note_debts(&self, view: &View, records: &mut Records) -> Result<(), Halt> {
        if self.board.run.mode == Mode::Plan {
            return Ok(());
        }
        let subscribers = self
            .graph()
            .subscribers(self.node)
            .iter()
            .map(|trigger| (&self.graph()[trigger.subscriber], trigger.attribute));
        let near = subscribers.filter(|(subscriber, _)| subscriber.host == self.subject().host);
        let debts = near.map(|(subscriber, trigger)| {
            PendingReaction::new(view.state_dir(), subscriber.id(), trigger)
        });
        let on_record: Vec<_> = debts.map(|debt| (debt.cause(view), debt)).collect();
        for (cause, debt) in on_record {
            if cause?.is_none() {
                records
                    .debts
                    .push(debt.record(self.subject().id().to_string()));
            }
        }
        Ok(())
    }

    fn changes_secret_file(&self, view: &View, decision: &Decision) -> Result<bool, Halt> {
        // Where all is new there is no old text to give away, and no round trip is spent on finding out.
        let has_past = |change: &kst_resource::Change| match &change.diff {
            Some(diff) => !diff.old.is_empty(),
            None => {
                change.from != kst_core::value::Value::Null
                    && !secrecy::is_metadata(&change.attribute)
            }
        };
        if !decision.changes.iter().any(has_past) {
            return Ok(false);
        }
        let diffed = decision
            .changes
            .iter()
            .filter_map(|change| change.diff.as_ref()?.path.as_ref());
        let paths = secrecy::written(self.subject())
            .map(|(path, _)| path)
            .chain(diffed);
        let answers: Vec<_> = paths
            .map(|path| secrecy::is_secret_file(view, self.graph(), self.node, path))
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
        records: &mut Records,
    ) -> Result<(), Halt> {
        if secret
            || !decision
                .changes
                .iter()
                .any(|change| change.attribute == "content")
        {
            return Ok(());
        }
        for (path, claim) in secrecy::written(self.subject()) {
            if *claim == Claim::Owns && !decision.secret_files.contains(path) {
                records.after.push(Op::Barrier);
                records.after.extend(secret_files::unmark(view, path)?);
            }
        }
        Ok(())
    }
}
