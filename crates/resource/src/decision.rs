//! What a resource concludes: the differences to show, and the actions that remove them.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_host::{Digest, Op};
use kst_world::{Action, Task};

use super::Undo;

/// The resource counts as changed if it has changes. Actions without a change, such as a wait or a record in the
/// state directory, run in a converge and show nowhere.
#[derive(Default)]
pub struct Decision {
    pub changes: Vec<Change>,
    pub actions: Vec<Action>,
    pub warnings: Vec<String>,
    pub turn: Turn,
    /// The thing is missing and wanted, so it is there afterwards whatever earlier changes do. A plan has no doubt of it.
    pub is_certain: bool,
    /// Set where deciding again would only repeat the actions, as for a command that always runs.
    pub unverifiable: bool,
    /// Reports the resource as skipped, for this reason, without holding up its dependents.
    pub passed_over: Option<&'static str>,
    /// Takes back what its tasks do. With none, a rollback says that it cannot undo them.
    pub undo: Vec<Undo>,
    /// Why a rollback must leave all of it alone. The journal then keeps no copy of its files.
    pub irrevocable: Option<&'static str>,
    /// Which of its holdings it brings into being, by their place, where [`Change::created`] does not say so.
    pub made: Option<Vec<usize>>,
    /// What the declared state rests on besides the attributes, such as the content of a `source`.
    pub basis: Option<Digest>,
    /// The files whose content is secret although no attribute is, as when a `source` was decrypted.
    pub secret_files: Vec<AbsPath>,
}

/// Whether the actions count against `at_once`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Turn {
    #[default]
    Counted,
    /// A first start, which may have to wait for the same on other hosts.
    Exempt,
}

impl Decision {
    /// For a directory that kst made and would take away by itself.
    pub fn spare_occupied_directory() -> Self {
        Self {
            passed_over: Some("other things are in it"),
            ..Self::default()
        }
    }

    pub fn change(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Reports that the thing is missing and will be made.
    pub fn create(&mut self) {
        self.change(Change::created());
        self.is_certain = true;
    }

    pub fn op(&mut self, op: Op) {
        self.actions.push(Action::File(op));
    }

    pub fn task(&mut self, task: impl Task) {
        self.actions.push(Action::Task(Box::new(task)));
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

/// One difference. The engine hides both sides if the attribute was given a secret; wrap any other secret yourself.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub attribute: String,
    /// Null for "nothing"; an unknown value prints as "known after converge".
    pub from: Value,
    pub to: Value,
    /// Why, where the two values do not say it.
    pub reason: Option<String>,
    pub diff: Option<Diff>,
    pub cause: Option<Cause>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    States,
    Drift,
    Expiry,
}

impl Cause {
    pub fn word(self) -> &'static str {
        match self {
            Self::States => "states",
            Self::Drift => "drift",
            Self::Expiry => "expiry",
        }
    }
}

/// Two whole texts. The engine compares them, and withholds the result for a file that holds or held a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Diff {
    /// The file that they are the content of, if any.
    pub path: Option<AbsPath>,
    pub old: Arc<[u8]>,
    pub new: Arc<[u8]>,
}

impl std::fmt::Debug for Diff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Diff")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

impl Change {
    pub fn new(attribute: impl Into<String>, from: impl Into<Value>, to: impl Into<Value>) -> Self {
        Self {
            attribute: attribute.into(),
            from: from.into(),
            to: to.into(),
            reason: None,
            diff: None,
            cause: None,
        }
    }

    pub fn created() -> Self {
        Self::new("ensure", "absent", "present")
    }

    pub fn removed() -> Self {
        Self::new("ensure", "present", "absent")
    }

    pub fn because(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }

    pub fn with_diff(self, diff: Option<Diff>) -> Self {
        Self { diff, ..self }
    }

    pub fn caused_by(self, cause: Cause) -> Self {
        Self {
            cause: Some(cause),
            ..self
        }
    }
}
