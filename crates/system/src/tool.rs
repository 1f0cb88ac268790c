//! Running the host's own programs, any of which may not be installed.

use async_trait::async_trait;
use kst_host::{Command, ErrorKind, Output, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Subject, Task};

/// None if the host lacks the program.
pub(super) async fn run_if_installed(
    connection: &HostConnection,
    command: Command,
) -> Result<Option<Output>, Failure> {
    match connection.host.run(command, None).await? {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        output => Ok(Some(output?)),
    }
}

/// What a program that must succeed has printed. `what` names it in a failure.
pub(super) fn printed_by(what: &str, output: &Output) -> Result<String, Failure> {
    match output.code {
        0 => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        _ => Err(Failure::exited(what, output)),
    }
}

/// A system tool that must succeed, and that changes nothing which a plan goes on to look at.
pub struct RunTool(pub Command);

#[async_trait]
impl Task for RunTool {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        connection.run(self.0.clone(), None).await.map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Everything);
    }
}
