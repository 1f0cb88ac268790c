//! What a run keeps on record, and what it takes away or back.

use std::sync::Arc;
use std::time::Duration;

use crate::journal::{LaterChanges, Origin, RunId};

#[derive(Clone, Default)]
pub struct Safety {
    /// None keeps no journal.
    pub history: Option<Arc<Origin>>,
    pub leftovers: Leftovers,
    pub on_failure: OnFailure,
    /// A host undoes the run unless a fresh login succeeds this soon after it.
    pub confirm_within: Option<Duration>,
    /// In place of the graph, undo this.
    pub rollback: Option<Rollback>,
}

/// What becomes of things that the project created and no longer declares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Leftovers {
    #[default]
    Mention,
    Prune,
}

/// What becomes of a host's changes when one of its resources fails.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnFailure {
    #[default]
    Keep,
    RollBack,
}

#[derive(Debug, Clone, Copy)]
pub struct Rollback {
    pub run: RunId,
    pub later: LaterChanges,
}
