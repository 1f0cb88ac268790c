//! Users' own commands: guards, and runs with their records.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use kst_core::{AbsPath, duration};
use kst_host::{Command, ErrorKind, Output, OutputSink};
use kst_world::{
    Effects, Failure, Fetched, HostConnection, Observation, Record, Subject, Task, Touched,
};
use serde::{Deserialize, Serialize};

const GUARDS_AT_ONCE: usize = 8;
const LONGEST_KEPT_OUTPUT: usize = 1 << 20;

/// Whether a command exits with 0.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Succeeds(pub Command);

impl Observation for Succeeds {
    type Output = bool;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<bool> {
        let ask = async |Self(command): Self| match connection.host.run(command, None).await? {
            Ok(output) => Ok(output.code == 0),
            // As in a shell, where a missing program is one more way to fail.
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Failure::new(format!("a guard could not be run: {error}"))),
        };
        Ok(futures_util::stream::iter(batch.to_vec())
            .map(ask)
            .buffered(GUARDS_AT_ONCE)
            .collect()
            .await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.anything()
    }
}

/// What is kept of a command's last successful run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LastRun {
    /// Keeps the digest of secret inputs from being looked up in a table.
    pub salt: String,
    pub inputs: Option<String>,
    /// None if it was too long to keep.
    pub stdout: Option<String>,
    /// Whether the command was given a secret, which its output may hold whatever the states say later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

pub struct RunCommand {
    pub command: Command,
    /// The trees that it changes; none if it may change anything.
    pub touches: Option<Vec<AbsPath>>,
    pub retries: u32,
    pub retry_delay: Duration,
    pub record: Record<LastRun>,
    /// To be recorded with the output, if it succeeds.
    pub run: LastRun,
}

impl RunCommand {
    async fn attempt(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<Output, Failure> {
        let output = connection
            .host
            .run(self.command.clone(), Some(live))
            .await??;
        if output.code == 0 {
            Ok(output)
        } else {
            Err(Failure::exited("the command", &output))
        }
    }
}

#[async_trait]
impl Task for RunCommand {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let mut result = self.attempt(connection, live).await;
        for _ in 0..self.retries {
            if !matches!(&result, Err(failure) if !failure.is_link_lost()) {
                break;
            }
            tracing::info!(
                "waiting {} to try the command again",
                duration::format(self.retry_delay)
            );
            tokio::time::sleep(self.retry_delay).await;
            result = self.attempt(connection, live).await;
        }
        let Output { stdout, .. } = result?;
        let stdout = (stdout.len() <= LONGEST_KEPT_OUTPUT)
            .then(|| String::from_utf8_lossy(&stdout).into_owned());
        connection
            .apply(vec![self.record.write(&LastRun {
                stdout,
                ..self.run.clone()
            })])
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        match &self.touches {
            Some(paths) => {
                for path in paths {
                    effects.mark_uncertain(Subject::Tree(path.clone()));
                }
            }
            None => effects.mark_uncertain(Subject::Everything),
        }
        effects.file(self.record.write_unknown());
    }

    fn allowance(&self, timeout: Duration) -> Duration {
        (timeout + self.retry_delay).saturating_mul(self.retries + 1)
    }
}
