//! Reactions that a resource still owes, such as a restart, recorded on its host.
//!
//! A record is written before the change that calls for the reaction, and removed after the reaction.

use kst_core::{AbsPath, ResourceId};
use kst_host::Op;
use kst_world::{Halt, Record, Stored, View};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct PendingRecord {
    resource: String,
    trigger: String,
    /// The first change that called for the reaction.
    cause: String,
}

pub struct PendingReaction<'a> {
    resource: &'a ResourceId,
    trigger: &'a str,
    record: Record<PendingRecord>,
}

impl<'a> PendingReaction<'a> {
    pub fn new(state_dir: &AbsPath, resource: &'a ResourceId, trigger: &'a str) -> Self {
        Self {
            resource,
            trigger,
            record: Record::new(state_dir, "pending", format!("{resource}\n{trigger}")),
        }
    }

    /// What the reaction is owed to, if it is.
    pub fn cause(&self, view: &View) -> Result<Option<String>, Halt> {
        Ok(match self.record.look(view)? {
            Stored::Nothing => None,
            // That it is there says all that matters.
            Stored::Damaged => Some("an earlier change".into()),
            Stored::Sound(owed) => Some(owed.cause),
        })
    }

    pub fn record(&self, cause: String) -> Op {
        self.record.write(&PendingRecord {
            resource: self.resource.to_string(),
            trigger: self.trigger.into(),
            cause,
        })
    }

    pub fn clear(&self) -> Op {
        self.record.remove()
    }
}
