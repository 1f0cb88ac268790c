//! What a run tells while it goes on. Nothing in an event is secret.

use kst_core::{HostName, ResourceId};

use super::{HostOutcome, Outcome};

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Started {
        host: &'a HostName,
        resources: usize,
    },
    /// A resource has begun something that may take a while.
    Working {
        host: &'a HostName,
        resource: &'a ResourceId,
        doing: &'a str,
    },
    /// One line from a running command.
    Output {
        host: &'a HostName,
        resource: &'a ResourceId,
        line: &'a str,
    },
    Done {
        host: &'a HostName,
        outcome: &'a Outcome,
    },
    Finished(&'a HostOutcome),
}

pub trait Listener: Send + Sync {
    fn on_event(&self, event: Event);
}

/// Hears nothing.
impl Listener for () {
    fn on_event(&self, _: Event) {}
}
