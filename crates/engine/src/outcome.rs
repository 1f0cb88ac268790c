//! What became of each resource and host. Secrets have been taken out.

use std::time::Duration;

use kst_core::{HostName, ResourceId, ResourceRef};
use kst_host::Digest;
use kst_resource::Cause;

use crate::journal::RunId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostOutcome {
    pub name: HostName,
    pub status: HostStatus,
    /// In topological order, and then what was pruned.
    pub resources: Vec<Outcome>,
    /// Under which its changes are in its journal.
    pub run: Option<RunId>,
    /// What the project created there, no longer declares, and has not pruned.
    pub leftovers: Vec<ResourceId>,
    /// What was done to take the run back after a failure.
    pub rollback: Option<Vec<Outcome>>,
    pub warnings: Vec<String>,
    /// Of the resources that ran in a job, in the order in which they ended.
    pub timings: Vec<Timing>,
}

/// When a resource's job ran, counted from the start of the run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timing {
    pub id: ResourceId,
    pub started: Duration,
    pub finished: Duration,
    /// What it waited for last, because of an edge, a lock or `--parallel`.
    pub after: Option<ResourceRef>,
}

impl HostOutcome {
    pub fn without_resources(name: HostName, status: HostStatus) -> Self {
        Self {
            name,
            status,
            resources: Vec::new(),
            run: None,
            leftovers: Vec::new(),
            rollback: None,
            warnings: Vec::new(),
            timings: Vec::new(),
        }
    }

    /// Whether it still owes a change for which it got no turn.
    pub fn is_postponed(&self) -> bool {
        self.resources.iter().any(|outcome| outcome.postponed)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum HostStatus {
    Unchanged,
    Changed,
    /// With the reason, unless that is a resource's.
    Failed(Option<String>),
    Unreachable(String),
    Skipped(String),
}

impl HostStatus {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unreachable(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Outcome {
    pub id: ResourceId,
    pub status: Status,
    /// Of a failed resource, what it set out to do.
    pub changes: Vec<ShownChange>,
    /// In a plan: why this is only the best guess.
    pub doubt: Option<String>,
    /// The resources whose unforeseeable changes are at the root of that doubt. Empty if the doubt is its own.
    pub waits_for: Vec<ResourceRef>,
    /// It was skipped because `at_once` gave its host no turn.
    pub postponed: bool,
    /// In a plan: of all its file operations, which its changes may only count.
    pub digest: Option<Digest>,
    /// Whether a host cannot take its changes back by itself.
    pub is_irreversible: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Status {
    Unchanged,
    /// In a plan: would change.
    Changed,
    Failed {
        message: String,
        /// The last lines of a command or a log.
        output: String,
        /// Where the resource is declared.
        place: String,
    },
    Skipped(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ShownChange {
    pub attribute: String,
    pub from: serde_json::Value,
    pub to: serde_json::Value,
    pub reason: Option<String>,
    /// Unified, without a header.
    pub diff: Option<String>,
    pub cause: Option<Cause>,
}

impl Outcome {
    pub fn new(id: ResourceId, status: Status) -> Self {
        Self {
            id,
            status,
            changes: Vec::new(),
            doubt: None,
            waits_for: Vec::new(),
            postponed: false,
            digest: None,
            is_irreversible: false,
            warnings: Vec::new(),
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failed { .. })
    }
}
