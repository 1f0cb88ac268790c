//! podman, docker and nerdctl, which take the same commands.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};
use serde_json::Value;

use super::Transport;

/// In the order in which they are looked for.
pub const ENGINES: [&str; 3] = ["podman", "docker", "nerdctl"];

const TOPIC: &str = "images";
const NO_ENGINE: i32 = 97;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LocalImage {
    /// By default, the first that the host has.
    pub engine: Option<String>,
    pub reference: String,
}

#[derive(Debug, Clone)]
pub struct Stored {
    /// `sha256:…`.
    pub id: String,
    /// Of the manifests that it was pulled or pushed as.
    pub digests: Vec<String>,
    pub labels: HashMap<String, String>,
}

impl LocalImage {
    /// A command for the engine. `$insecure` in `verb` becomes that engine's flag for an insecure registry.
    fn command(&self, verb: &str) -> Command {
        let script = format!(
            r#"for engine in {} ""; do ! command -v "$engine" >/dev/null || break; done
            case $engine in
            "") exit {NO_ENGINE} ;;
            podman) insecure=--tls-verify=false ;;
            nerdctl) insecure=--insecure-registry ;;
            *) insecure= ;;
            esac
            exec "$engine" {verb} "$@""#,
            self.engine.clone().unwrap_or_else(|| ENGINES.join(" "))
        );
        Command::tool(["sh", "-c", &script, "sh"])
    }

    async fn inspect(&self, connection: &HostConnection) -> Result<Option<Stored>, Failure> {
        let output = connection
            .host
            .run(self.command("image inspect").args([&self.reference]), None)
            .await??;
        let complaint = String::from_utf8_lossy(&output.stderr).to_lowercase();
        match output.code {
            0 => {}
            NO_ENGINE => {
                return Err(Failure::new(format!(
                    "this host has no {}",
                    self.engine
                        .as_deref()
                        .unwrap_or("podman, docker or nerdctl")
                )));
            }
            _ if ["no such image", "no such object", "image not known"]
                .iter()
                .any(|sign| complaint.contains(sign)) =>
            {
                return Ok(None);
            }
            _ => return Err(Failure::exited("`image inspect`", &output)),
        }
        let found: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let id = found[0]["Id"]
            .as_str()
            .ok_or_else(|| Failure::new("cannot read what `image inspect` printed"))?;
        let digests = found[0]["RepoDigests"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|name| Some(name.as_str()?.split_once('@')?.1.into()));
        let labels =
            serde_json::from_value(found[0]["Config"]["Labels"].clone()).unwrap_or_default();
        Ok(Some(Stored {
            id: format!("sha256:{}", id.trim_start_matches("sha256:")),
            digests: digests.collect(),
            labels,
        }))
    }
}

impl Observation for LocalImage {
    type Output = Option<Stored>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Option<Stored>> {
        Ok(join_all(batch.iter().map(|image| image.inspect(connection))).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC)
    }
}

/// One command of the engine that changes an image.
pub struct ImageStep {
    image: LocalImage,
    command: Command,
}

impl ImageStep {
    /// The arguments go between the verb and the image's own reference.
    pub fn new(
        image: &LocalImage,
        verb: &str,
        transport: Transport,
        arguments: Vec<String>,
        timeout: Option<Duration>,
    ) -> Self {
        let verb = if transport == Transport::Insecure {
            format!("{verb} $insecure")
        } else {
            verb.into()
        };
        Self {
            image: image.clone(),
            command: Command {
                timeout,
                ..image
                    .command(&verb)
                    .args(arguments)
                    .args([&image.reference])
            },
        }
    }

    pub fn followed_by(self, argument: String) -> Self {
        Self {
            command: self.command.args([argument]),
            ..self
        }
    }
}

#[async_trait]
impl Task for ImageStep {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let output = connection
            .host
            .run(self.command.clone(), Some(live))
            .await??;
        if output.code == 0 {
            Ok(())
        } else {
            Err(Failure::exited("the container engine", &output))
        }
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Topic(TOPIC));
        effects.refresh(Subject::Thing(
            super::registry::TOPIC,
            self.image.reference.clone(),
        ));
        effects.obscure(
            self.image.clone(),
            format!("{} changes earlier in this run", self.image.reference),
        );
    }
}
