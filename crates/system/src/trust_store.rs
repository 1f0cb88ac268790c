//! Rebuilding the operating system's bundle of trusted certificates.

use async_trait::async_trait;
use kst_core::AbsPath;
use kst_host::{Command, ErrorKind, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Subject, Task};

pub struct Refresh {
    pub command: Command,
    pub bundle: AbsPath,
}

#[async_trait]
impl Task for Refresh {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        match connection.host.run(self.command.clone(), None).await? {
            Ok(output) if output.code == 0 => Ok(()),
            Ok(output) => Err(Failure::exited("refreshing the trust store", &output)),
            Err(error) if error.kind == ErrorKind::NotFound => Err(Failure::new(format!(
                "{error}; install the package `ca-certificates`"
            ))),
            Err(error) => Err(error.into()),
        }
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Path(self.bundle.clone()));
    }
}
