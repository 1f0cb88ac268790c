//! Helm releases: read from the Secrets that helm keeps them in, and changed by the helm program.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use kst_core::{AbsPath, limits};
use kst_host::{Command, ErrorKind, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};
use serde::Deserialize;
use serde_json::Value as Json;

use super::objects::{NamespaceExists, Selection, each};
use super::{Access, ObjectType};

/// Beyond helm's own timeout, which bounds each of its steps and not their sum. A helm that is killed leaves the
/// release locked.
const GRACE: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReleaseAt {
    pub access: Arc<Access>,
    pub namespace: String,
    pub name: String,
}

/// The latest revision.
#[derive(Deserialize)]
pub struct Release {
    pub info: Info,
    pub chart: Chart,
    /// The values that were given, without the chart's defaults.
    #[serde(default)]
    pub config: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    pub status: String,
    pub description: String,
    /// The same in every revision.
    pub first_deployed: String,
}

#[derive(Deserialize)]
pub struct Chart {
    pub metadata: ChartMetadata,
}

#[derive(Deserialize)]
pub struct ChartMetadata {
    pub name: String,
    pub version: String,
}

impl Observation for ReleaseAt {
    type Output = Option<Release>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        each(batch, |question| question.read(connection)).await
    }

    /// Only helm changes a release, and after helm everything is stale.
    fn is_stale(&self, _touched: &Touched) -> bool {
        false
    }
}

impl ReleaseAt {
    async fn read(&self, connection: &HostConnection) -> Result<Option<Release>, Failure> {
        let revisions = Selection {
            access: self.access.clone(),
            ty: ObjectType::secret(),
            namespace: Some(self.namespace.clone()),
            labels: Some(format!("owner=helm,name={},status!=superseded", self.name)),
            fields: None,
        };
        let number = |secret: &Json| {
            secret["metadata"]["labels"]["version"]
                .as_str()?
                .parse::<u64>()
                .ok()
        };
        let Some(latest) = revisions
            .read(connection)
            .await?
            .into_iter()
            .max_by_key(number)
        else {
            return Ok(None);
        };
        let unreadable = || {
            Failure::new(format!(
                "helm's record of the release {} cannot be read",
                self.name
            ))
        };
        let release = latest["data"]["release"]
            .as_str()
            .and_then(decode)
            .ok_or_else(unreadable)?;
        Ok(Some(release).filter(|release| release.info.status != "uninstalled"))
    }

    fn command(&self, verb: &str, timeout: Duration) -> Command {
        let files: Vec<_> = self.access.files.iter().map(AbsPath::to_string).collect();
        let flags = [
            format!("--namespace={}", self.namespace),
            format!("--kube-context={}", self.access.context),
            format!("--timeout={}ms", timeout.as_millis()),
        ];
        // helm prefers a directory of the chart's name, helm 3 even over `--repo`. Every host has this place without any.
        let command = Command {
            timeout: Some(timeout + GRACE),
            cwd: Some(AbsPath::fixed("/dev/pts")),
            ..Command::new(["helm", verb])
        };
        command
            .args(flags)
            .env("KUBECONFIG", files.join(":"))
            .env("HELM_DRIVER", "secret")
    }
}

/// JSON in gzip in helm's base64 in the Secret's base64.
fn decode(data: &str) -> Option<Release> {
    let packed = BASE64_STANDARD
        .decode(BASE64_STANDARD.decode(data).ok()?)
        .ok()?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice())
        .take(limits::STRING_BYTES as u64)
        .read_to_end(&mut json)
        .ok()?;
    serde_json::from_slice(&json).ok()
}

pub struct Helm {
    pub release: ReleaseAt,
    pub action: HelmAction,
    /// Whether helm waits for the release's objects.
    pub wait: bool,
    pub timeout: Duration,
}

pub enum HelmAction {
    Deploy(Deployment),
    Uninstall,
}

pub struct Deployment {
    pub chart: String,
    pub repository: Option<String>,
    /// The repository that was added to helm and has the chart. helm never refreshes its copy of the index by itself.
    pub added_repository: Option<String>,
    pub version: Option<String>,
    /// None keeps those of the release.
    pub values: Option<Json>,
    pub description: String,
}

#[async_trait]
impl Task for Helm {
    /// helm applies the timeout to each hook and wait, and ending it between two leaves the release pending.
    fn allowance(&self, timeout: Duration) -> Duration {
        timeout.saturating_mul(10)
    }

    /// Nothing is shown live: helm prints the chart's notes, which often hold passwords.
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        tracing::info!("running helm for the release {}", self.release.name);
        if let HelmAction::Deploy(Deployment {
            added_repository: Some(name),
            ..
        }) = &self.action
        {
            let update = Command::new(["helm", "repo", "update", "--", name]);
            run(
                connection,
                Command {
                    timeout: Some(self.timeout),
                    ..update
                },
            )
            .await?;
        }
        run(connection, self.command(connection).await).await
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Everything);
    }
}

async fn run(connection: &HostConnection, command: Command) -> Result<(), Failure> {
    match connection.host.run(command, None).await? {
        Ok(output) if output.code == 0 => Ok(()),
        Ok(output) => {
            let failure = Failure::new(format!("`helm` exited with {}", output.code));
            Err(failure.quoting(&String::from_utf8_lossy(&output.stderr)))
        }
        Err(error) if error.kind == ErrorKind::NotFound => Err(Failure::new(
            "the host has no `helm` on its PATH; install it first, and name that in `requires`",
        )),
        Err(error) => Err(error.into()),
    }
}

impl Helm {
    async fn command(&self, connection: &HostConnection) -> Command {
        let ReleaseAt {
            access,
            namespace,
            name,
        } = &self.release;
        let wait = self.wait.then_some("--wait");
        let HelmAction::Deploy(deployment) = &self.action else {
            return self
                .release
                .command("uninstall", self.timeout)
                .args(wait)
                .args(["--", name]);
        };
        // Asking for it needs the right to create namespaces, even if this one exists.
        let is_new = matches!(
            NamespaceExists(access.clone(), namespace.clone())
                .read(connection)
                .await,
            Ok(false)
        );
        let mut command = (self.release.command("upgrade", self.timeout))
            .args([
                "--install".to_owned(),
                format!("--description={}", deployment.description),
            ])
            .args(wait)
            .args(is_new.then_some("--create-namespace"))
            .args(
                deployment
                    .repository
                    .as_ref()
                    .map(|url| format!("--repo={url}")),
            )
            .args(
                deployment
                    .version
                    .as_ref()
                    .map(|version| format!("--version={version}")),
            );
        if let Some(values) = &deployment.values {
            command = Command {
                stdin: values.to_string().into(),
                ..command.args(["--reset-values", "--values=-"])
            };
        }
        command.args(["--", name, &deployment.chart])
    }
}
