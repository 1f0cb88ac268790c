//! The steps that carry out a change.

use std::any::Any;
use std::borrow::Cow;
use std::time::Duration;

use async_trait::async_trait;
use kst_host::{Op, OutputSink};

use super::{Effects, Failure, HostConnection};

#[expect(
    clippy::large_enum_variant,
    reason = "most actions are file operations"
)]
pub enum Action {
    /// Pipelined with those of neighbouring resources. A plan derives its effect by itself.
    File(Op),
    Task(Box<dyn Task>),
}

impl Action {
    pub fn as_file_op(&self) -> Option<&Op> {
        if let Self::File(op) = self {
            Some(op)
        } else {
            None
        }
    }

    /// The file operations that it is, or that it says it amounts to.
    pub fn file_ops(&self) -> Cow<'_, [Op]> {
        match self {
            Self::File(op) => std::slice::from_ref(op).into(),
            Self::Task(task) => {
                let mut effects = Effects::default();
                task.effects(&mut effects);
                effects.files.into()
            }
        }
    }
}

/// A step that is not a file operation: a command, an API call. It starts only when all before it is done.
#[async_trait]
pub trait Task: Any + Send + Sync {
    /// What is passed to `live` is shown to the user as it arrives.
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure>;

    /// Performs this task, and in the same go as many of those that follow it in its job as it can. Gives one result
    /// for each that was begun, and stops at the first failure.
    async fn perform_with(
        &self,
        _following: &[&dyn Task],
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Vec<Result<(), Failure>> {
        vec![self.perform(connection, live).await]
    }

    /// What performing it changes, whether or not it succeeds.
    fn effects(&self, effects: &mut Effects);

    /// How long it may take in all, given the resource's `timeout`.
    fn allowance(&self, timeout: Duration) -> Duration {
        timeout
    }

    /// Takes over the work of a task of a later resource with the same batch key, if it can. Should the joint task
    /// fail, each resource is tried again alone. Downcast with `(later as &dyn Any).downcast_ref()`.
    fn absorb(&mut self, _later: &dyn Task) -> bool {
        false
    }
}
