//! The commands that a rolling turn runs before and after the changes that it covers.

use kst_core::HostName;
use kst_core::value::Value;
use kst_host::Command;

use crate::Change;

/// The attribute that names what a turn covers.
pub const COVERS: &str = "covers";

#[derive(Clone, Default)]
pub struct TurnSteps {
    pub first: Vec<TurnStep>,
    pub last: Vec<TurnStep>,
    /// Whether their output must not be shown.
    pub is_secret: bool,
}

#[derive(Clone)]
pub struct TurnStep {
    pub host: HostName,
    pub command: Command,
    /// The command or the script, as it was written.
    pub written: Value,
}

impl TurnSteps {
    /// What a report shows of a turn that is taken.
    pub fn changes(&self, reason: String) -> Vec<Change> {
        let mut changes = vec![Change::new("turn", Value::Null, "taken").because(reason)];
        for (attribute, steps) in [("first", &self.first), ("last", &self.last)] {
            changes.extend(steps.iter().map(|step| {
                Change::new(attribute, Value::Null, step.written.clone())
                    .because(format!("on {}", step.host))
            }));
        }
        changes
    }
}
