//! Users' own commands: guards, and runs with their records.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};

use crate::base::AbsPath;
use crate::host::{Command, Content, ErrorKind, Expect, Op, Output, OutputSink, Permissions};
use crate::world::{Effects, Failure, Fetched, Halt, Observation, Site, Subject, Task, Touched};

const GUARDS_AT_ONCE: usize = 8;
const LONGEST_KEPT_OUTPUT: usize = 1 << 20;
const VERSION: u32 = 1;

/// Whether a command exits with 0.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Succeeds(pub Command);

impl Observation for Succeeds {
    type Output = bool;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<bool> {
        let ask = async |Self(command): Self| match site.host.run(command, None).await? {
            Ok(output) => Ok(output.code == 0),
            // As in a shell, where a missing program is one more way to fail.
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Failure::new(format!("a guard could not be run: {error}"))),
        };
        Ok(futures_util::stream::iter(batch.to_vec()).map(ask).buffered(GUARDS_AT_ONCE).collect().await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.anything()
    }
}

/// What is kept of a command's last successful run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LastRun {
    version: u32,
    /// Keeps the digest of secret inputs from being looked up in a table.
    pub salt: String,
    pub inputs: Option<String>,
    /// None if it was too long to keep.
    pub stdout: Option<String>,
}

impl LastRun {
    /// A damaged record reads as none, so the command runs again.
    pub fn parse(path: &AbsPath, bytes: &[u8]) -> Result<Option<Self>, Halt> {
        match serde_json::from_slice::<Self>(bytes).ok() {
            Some(Self { version, .. }) if version > VERSION => {
                Err(Halt::failed(format!("{path} has format {version}, from a newer kst; upgrade kst")))
            }
            record => Ok(record),
        }
    }
}

pub struct RunCommand {
    pub command: Command,
    pub retries: u32,
    pub retry_delay: Duration,
    pub record_path: AbsPath,
    pub record: LastRun,
}

impl RunCommand {
    async fn attempt(&self, site: &Site, live: OutputSink<'_>) -> Result<Output, Failure> {
        let output = site.host.run(self.command.clone(), Some(live)).await??;
        if output.code == 0 { Ok(output) } else { Err(Failure::exited("the command", &output)) }
    }

    fn write_record(&self, content: Content) -> Op {
        let permissions = Permissions { mode: Some(0o600), ..Permissions::default() };
        Op::Write { path: self.record_path.clone(), content, permissions, expect: Expect::Anything, validate: None }
    }
}

#[async_trait]
impl Task for RunCommand {
    async fn perform(&self, site: &Site, live: OutputSink<'_>) -> Result<(), Failure> {
        let mut result = self.attempt(site, live).await;
        for _ in 0..self.retries {
            match &result {
                Err(failure) if !failure.is_link_lost() => tokio::time::sleep(self.retry_delay).await,
                _ => break,
            }
            result = self.attempt(site, live).await;
        }
        let Output { stdout, .. } = result?;
        let stdout = (stdout.len() <= LONGEST_KEPT_OUTPUT).then(|| String::from_utf8_lossy(&stdout).into_owned());
        let record = serde_json::json!(LastRun { version: VERSION, stdout, ..self.record.clone() });
        site.apply(vec![self.write_record(Content::bytes(format!("{record}\n")))]).await
    }

    fn effects(&self, effects: &mut Effects) {
        effects.unsettle(Subject::Everything);
        effects.file(self.write_record(Content::Unknown));
    }

    fn allowance(&self, timeout: Duration) -> Duration {
        (timeout + self.retry_delay).saturating_mul(self.retries + 1)
    }
}
