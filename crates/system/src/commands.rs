//! Users' own commands: guards, probes, the commands of their kinds, and runs with their records.

use std::sync::Arc;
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
/// So many share a round trip.
const LOOKS_AT_ONCE: usize = 128;
const NOT_FOUND: i32 = 127;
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

/// How a command ends, whatever its exit code. A missing program gives 127, as in a shell.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OutputOf(pub Command);

async fn look<T>(
    commands: Vec<Command>,
    connection: &HostConnection,
    read: fn(Output) -> Result<T, Failure>,
) -> Fetched<T> {
    let ask = async |command| match connection.host.run(command, None).await? {
        Ok(output) if output.truncated => Err(Failure::new(
            "the command printed more than kst keeps; have it print less",
        )),
        Ok(output) => read(output),
        Err(error) if error.kind == ErrorKind::NotFound => read(Output {
            code: NOT_FOUND,
            stdout: Vec::new(),
            stderr: error.message.into(),
            truncated: false,
        }),
        Err(error) => Err(error.into()),
    };
    Ok(futures_util::stream::iter(commands)
        .map(ask)
        .buffered(LOOKS_AT_ONCE)
        .collect()
        .await)
}

impl Observation for OutputOf {
    type Output = Output;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Output> {
        look(
            batch.iter().map(|it| it.0.clone()).collect(),
            connection,
            Ok,
        )
        .await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.anything()
    }
}

/// What the `observe` of a kind prints. It must succeed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PrintedBy(pub Command);

impl Observation for PrintedBy {
    type Output = Arc<str>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Arc<str>> {
        let read = |output: Output| {
            let failure = match output.code {
                0 => {
                    return String::from_utf8(output.stdout)
                        .map(Arc::from)
                        .map_err(|_| Failure::new("`observe` printed text that is not UTF-8"));
                }
                NOT_FOUND => Failure::missing,
                _ => Failure::new,
            };
            // Its standard output may tell of other resources' secrets.
            Err(failure(format!("`observe` exited with {}", output.code))
                .quoting(&String::from_utf8_lossy(&output.stderr)))
        };
        look(
            batch.iter().map(|it| it.0.clone()).collect(),
            connection,
            read,
        )
        .await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.anything()
    }

    /// Otherwise one use that changes would put all the others in doubt. The engine adds doubts for dependencies.
    fn is_doubtful(&self, planned: &Touched) -> bool {
        planned.everything()
    }
}

/// The `apply` or the `remove` of a kind, or the `validate` of a service.
pub struct RunPart {
    pub name: &'static str,
    pub command: Command,
    /// As in [`RunCommand`].
    pub touches: Option<Vec<AbsPath>>,
}

#[async_trait]
impl Task for RunPart {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        match connection
            .host
            .run(self.command.clone(), Some(live))
            .await??
        {
            Output { code: 0, .. } => Ok(()),
            output => Err(Failure::exited(&format!("`{}`", self.name), &output)),
        }
    }

    fn effects(&self, effects: &mut Effects) {
        mark_touched(self.touches.as_deref(), effects);
    }
}

fn mark_touched(touches: Option<&[AbsPath]>, effects: &mut Effects) {
    match touches {
        Some(paths) => paths
            .iter()
            .for_each(|path| effects.mark_uncertain(Subject::Tree(path.clone()))),
        None => effects.mark_uncertain(Subject::Everything),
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
    pub is_unnoticed: bool,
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
        mark_touched(self.touches.as_deref(), effects);
        effects.is_unnoticed = self.is_unnoticed;
        effects.file(self.record.write_unknown());
    }

    fn allowance(&self, timeout: Duration) -> Duration {
        (timeout + self.retry_delay).saturating_mul(self.retries + 1)
    }
}
