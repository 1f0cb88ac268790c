//! What a task says it will change.

use std::sync::Arc;

use kst_host::Op;

use super::cache::{Cache, Slot};
use super::{Observation, Subject};

pub(super) type Assumption = Box<dyn FnOnce(&mut Cache) + Send>;

/// In a converge, whatever is named here is observed again afterwards. In a plan it shapes what later resources see.
#[derive(Default)]
pub struct Effects {
    pub(super) uncertain: Vec<Subject>,
    pub(super) refreshed: Vec<Subject>,
    pub(super) assumptions: Vec<Assumption>,
    pub(super) files: Vec<Op>,
    /// No command's output depends on whether the task has run, so a plan stays certain of those.
    pub is_unnoticed: bool,
}

impl Effects {
    /// It changes this in ways that cannot be foretold. A plan marks each later resource that looks at it
    /// "may change". [`Subject::Everything`] is for packages, commands and the like.
    pub fn mark_uncertain(&mut self, subject: Subject) {
        self.uncertain.push(subject);
    }

    /// It changes this, but in no way that alters the plan of another resource, other than what it assumes.
    pub fn refresh(&mut self, subject: Subject) {
        self.refreshed.push(subject);
    }

    /// For the rest of a plan, this question has this answer. Name its subject in [`Self::refresh`] too.
    pub fn assume<O: Observation>(&mut self, question: O, answer: O::Output) {
        self.assumptions.push(Box::new(|cache| {
            cache.assume(question, Slot::Known(Arc::new(answer)))
        }));
    }

    /// For the rest of a plan, the answer to this question is not known, for the reason given.
    pub fn obscure<O: Observation>(&mut self, question: O, reason: impl Into<String>) {
        let reason = reason.into();
        self.assumptions.push(Box::new(|cache| {
            cache.assume(question, Slot::Unknown(reason))
        }));
    }

    /// It has the effect of this file operation.
    pub fn file(&mut self, op: Op) {
        self.files.push(op);
    }
}
