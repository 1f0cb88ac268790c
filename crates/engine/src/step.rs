//! What a job is made of. A step holds the actions of one resource, or of several that change as one.

use std::time::Duration;

use foldhash::HashSet;
use kst_host::{Content, Op};
use kst_resource::{Turn, Undo};
use kst_world::{Action, Failure};

use super::redact::Exposure;
use super::{Outcome, Status};
use crate::decide::RecordOps;
use crate::graph::NodeId;
use crate::ledger::Made;

pub struct Member {
    pub node: NodeId,
    /// What to report if all goes well.
    pub outcome: Outcome,
    pub exposure: Exposure,
    /// Whether its paths and keys are secret too.
    pub secret_names: bool,
    /// Whether to look again afterwards.
    pub verify: bool,
    pub timeout: Option<Duration>,
    pub undo: Vec<Undo>,
    pub irrevocable: Option<&'static str>,
    /// What it brings into being.
    pub made: Vec<Made>,
}

pub struct Step {
    pub members: Vec<Member>,
    pub actions: Vec<Action>,
    pub records: RecordOps,
    pub turn: Turn,
    /// For a second try, the action that failed. All of the actions are on record already.
    pub resumes_at: Option<usize>,
}

impl Step {
    pub fn has_task(&self) -> bool {
        self.actions
            .iter()
            .any(|action| matches!(action, Action::Task(_)))
    }

    pub fn changes(&self) -> bool {
        self.members
            .iter()
            .any(|member| member.outcome.status == Status::Changed)
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.members.iter().map(|member| member.node)
    }

    pub fn is_idle(&self) -> bool {
        self.actions.is_empty()
            && self.records.reactions.is_empty()
            && self.records.before.is_empty()
            && self.records.after.is_empty()
    }

    /// How much content it holds in memory.
    pub fn bytes(&self) -> usize {
        let held = |action: &Action| match action {
            Action::File(Op::Write {
                content: Content::Bytes(bytes),
                ..
            }) => bytes.len(),
            _ => 0,
        };
        self.actions.iter().map(held).sum()
    }

    /// Takes on the work of a later step.
    pub fn absorb(&mut self, later: Step) {
        self.members.extend(later.members);
        self.records.reactions.extend(later.records.reactions);
        self.records.before.extend(later.records.before);
        self.records.after.extend(later.records.after);
        let own = self.actions.len();
        for action in later.actions {
            if !self.actions[..own]
                .iter_mut()
                .any(|earlier| merge(earlier, &action))
            {
                self.actions.push(action);
            }
        }
    }

    /// For members that were decided without each other, and so could not see that another writes the same record.
    pub fn drop_repeated_records(&mut self) {
        for records in [&mut self.records.reactions, &mut self.records.before] {
            let mut seen = HashSet::default();
            records.retain(|op| op.path().is_none_or(|path| seen.insert(path.clone())));
        }
    }

    /// Everything to carry out, in order, and the place in it of the resources' own first action.
    pub fn into_sequence(self) -> Sequence {
        let RecordOps {
            reactions,
            before,
            after,
        } = self.records;
        let undo_reactions = reactions
            .iter()
            .filter_map(Op::path)
            .map(|path| Op::Remove { path: path.clone() })
            .collect();
        let mut actions: Vec<_> = reactions
            .into_iter()
            .chain(before)
            .map(Action::File)
            .collect();
        if !actions.is_empty() && !self.actions.is_empty() {
            actions.push(Action::File(Op::Barrier));
        }
        let own_start = actions.len();
        actions.extend(
            self.actions
                .into_iter()
                .chain(after.into_iter().map(Action::File)),
        );
        Sequence {
            members: self.members,
            actions,
            own_start,
            undo_reactions,
            turn: self.turn,
            resumes_at: self.resumes_at,
        }
    }
}

pub struct Sequence {
    pub members: Vec<Member>,
    pub actions: Vec<Action>,
    pub own_start: usize,
    /// Takes back the reactions recorded for a change that provably did not happen.
    pub undo_reactions: Vec<Op>,
    turn: Turn,
    pub resumes_at: Option<usize>,
}

impl Sequence {
    /// Whether it makes a change that is not on record yet.
    pub fn needs_record(&self) -> bool {
        self.resumes_at.is_none()
            && self
                .members
                .iter()
                .any(|member| member.outcome.status == Status::Changed)
    }

    /// The step that tries it again from this action on.
    pub fn resume_at(self, action: usize) -> Step {
        let Self {
            members,
            actions,
            turn,
            ..
        } = self;
        Step {
            members,
            actions,
            records: RecordOps::default(),
            turn,
            resumes_at: Some(action),
        }
    }

    /// Whether it is sure to have changed nothing if this action is the one that fails.
    pub fn is_untouched_at(&self, action: usize) -> bool {
        action <= self.own_start
            && matches!(
                self.actions.get(action),
                Some(Action::File(Op::Write { .. } | Op::Together(_)))
            )
    }
}

/// The action at which a job stopped, by its sequence and its place in that.
pub struct JobFailure {
    pub sequence: usize,
    pub action: usize,
    pub failure: Failure,
}

fn merge(earlier: &mut Action, later: &Action) -> bool {
    match (earlier, later) {
        (Action::Task(earlier), Action::Task(later)) => earlier.absorb(later.as_ref()),
        (
            Action::File(Op::Write {
                path,
                content,
                permissions,
                validate,
                ..
            }),
            Action::File(Op::Write {
                path: same,
                content: newer,
                permissions: added,
                validate: also,
                ..
            }),
        ) if path == same && (also.is_none() || validate.is_none() || validate == also) => {
            // The later content was made from the earlier, so the earlier write's expectation stands.
            *content = newer.clone();
            permissions.uid = added.uid.or(permissions.uid);
            permissions.gid = added.gid.or(permissions.gid);
            permissions.mode = added.mode.or(permissions.mode);
            *validate = validate.take().or_else(|| also.clone());
            true
        }
        _ => false,
    }
}
