//! How a change is taken back, beyond putting its files back, which the journal works out by itself.

use kst_host::Command;
use serde::{Deserialize, Serialize};

use super::StoredDeclaration;

/// A stored format. The variants are in the order in which a rollback acts; files come after `Stop`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Undo {
    /// An object of a cluster, or a use of a kind that is defined in the language, as it was, and as the change left it. Without `resource`, it stays.
    Object {
        resource: Option<StoredDeclaration>,
        left: StoredDeclaration,
        secret: bool,
    },
    /// A label, annotation or taint as it was. `left` is the value that the change gave it.
    Mark {
        resource: StoredDeclaration,
        left: Option<String>,
        secret: bool,
    },
    /// Needs no file, but may need a service that is about to be stopped.
    #[serde(rename = "countermand")]
    Revert(UndoCommand),
    /// What the change switched on, switched off while its files are still there.
    Stop { resource: StoredDeclaration },
    /// Puts files in force once they are back.
    Command(UndoCommand),
    /// A service as it was. With a `trigger`, it reacts to the change's files going back.
    Resume {
        resource: StoredDeclaration,
        trigger: Option<String>,
    },
    /// A part of the change that cannot be taken back.
    Lasting {
        resource: StoredDeclaration,
        reason: String,
    },
}

/// Safe to run any number of times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoCommand {
    /// What it does, for the report. Of several [`Undo::Command`] with the same purpose, one runs.
    pub purpose: String,
    pub argv: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<(String, String)>,
}

impl Undo {
    pub fn command(purpose: impl Into<String>, command: Command) -> Self {
        Self::Command(UndoCommand::new(purpose, command))
    }
}

impl UndoCommand {
    pub fn new(purpose: impl Into<String>, command: Command) -> Self {
        Self {
            purpose: purpose.into(),
            argv: command.argv,
            env: command.env,
        }
    }

    pub fn command(&self) -> Command {
        Command {
            env: self.env.clone(),
            ..Command::new(&self.argv)
        }
    }
}
