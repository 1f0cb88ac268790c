//! Counting resources by status.

use kst_engine::{HostOutcome, Status};
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub changed: usize,
    pub unchanged: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Summary {
    pub fn of(hosts: &[HostOutcome]) -> Self {
        let mut summary = Self::default();
        for outcome in hosts.iter().flat_map(|host| &host.resources) {
            *match outcome.status {
                Status::Changed => &mut summary.changed,
                Status::Unchanged => &mut summary.unchanged,
                Status::Failed { .. } => &mut summary.failed,
                Status::Skipped(_) => &mut summary.skipped,
            } += 1;
        }
        summary
    }
}
