//! What a device or an image file holds, and making or erasing a file system there.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};

use super::Format;

pub(super) const TOPIC: &str = "file systems";
const FUNCTIONS: &str = include_str!("contents.sh");
const MISSING: i32 = 3;
const NO_PROGRAM: i32 = 127;

fn script(line: &str, device: &AbsPath) -> Command {
    let script = format!("{FUNCTIONS}\n{line}");
    Command::tool(["sh", "-c", &script, "sh", &device.to_string()])
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ContentsOf(pub AbsPath);

#[derive(Debug)]
pub enum Contents {
    Missing,
    /// It has no signature, and its first mebibyte is all zeros.
    Blank,
    /// A file system, or anything else with a signature, such as `LVM2_member`.
    Signed {
        format: String,
        label: Option<String>,
        uuid: Option<String>,
    },
    PartitionTable,
    UnknownData,
}

impl ContentsOf {
    async fn read(&self, connection: &HostConnection) -> Result<Contents, Failure> {
        let examine = script(r#"examine "$1""#, &self.0);
        let output = connection.host.run(examine, None).await??;
        match output.code {
            0 => {}
            MISSING => return Ok(Contents::Missing),
            _ => return Err(Failure::exited("examining the device", &output)),
        }
        let printed = String::from_utf8_lossy(&output.stdout);
        let tag = |name: &str| {
            let mut values = printed.lines().filter_map(|line| line.strip_prefix(name));
            values.next().map(String::from)
        };
        Ok(match tag("TYPE=") {
            Some(format) => Contents::Signed {
                format,
                label: tag("LABEL="),
                uuid: tag("UUID="),
            },
            None if tag("PTTYPE=").is_some() => Contents::PartitionTable,
            None if tag("BLANK=").is_some() => Contents::Blank,
            None => Contents::UnknownData,
        })
    }
}

impl Observation for ContentsOf {
    type Output = Contents;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Contents> {
        Ok(join_all(batch.iter().map(|device| device.read(connection))).await)
    }

    /// A device has many paths.
    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC) || touched.path(&self.0)
    }
}

/// How a file system is made.
#[derive(Debug)]
pub struct Recipe {
    pub format: &'static Format,
    pub label: Option<String>,
    pub options: Vec<String>,
}

impl Recipe {
    fn words(&self) -> Vec<&str> {
        let mut words = vec![self.format.make];
        if let Some(label) = &self.label {
            words.extend([self.format.label_option, label]);
        }
        words.extend(self.options.iter().map(String::as_str));
        words
    }
}

pub struct ChangeContents {
    device: AbsPath,
    pub command: Command,
    /// Has the programs that the command needs.
    package: &'static str,
}

impl ChangeContents {
    fn new(device: &AbsPath, format: &Format, line: &str, arguments: Vec<&str>) -> Self {
        Self {
            device: device.clone(),
            command: script(line, device).args(arguments),
            package: format.package,
        }
    }

    /// Fails unless the device is still blank.
    pub fn make(device: &AbsPath, recipe: &Recipe) -> Self {
        Self::new(device, recipe.format, r#"make "$@""#, recipe.words())
    }

    pub fn replace(device: &AbsPath, recipe: &Recipe) -> Self {
        let line = r#"command -v "$2" >/dev/null || exit 127; erase "$1" && make "$@""#;
        Self::new(device, recipe.format, line, recipe.words())
    }

    /// `size` is as fallocate takes it.
    pub fn make_image(file: &AbsPath, size: &str, recipe: &Recipe) -> Self {
        let arguments = [vec![size], recipe.words()].concat();
        Self::new(file, recipe.format, r#"make_image "$@""#, arguments)
    }

    pub fn relabel(device: &AbsPath, format: &Format, label: &str) -> Self {
        Self::new(device, format, format.relabel, vec![label])
    }

    pub fn erase(device: &AbsPath, format: &Format) -> Self {
        Self::new(device, format, r#"erase "$1""#, Vec::new())
    }

    pub fn remove_image(file: &AbsPath, format: &Format) -> Self {
        Self::new(file, format, r#"remove_image "$1""#, Vec::new())
    }

    pub fn within(mut self, timeout: Option<Duration>) -> Self {
        self.command.timeout = timeout;
        self
    }
}

#[async_trait]
impl Task for ChangeContents {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        let (device, package) = (&self.device, self.package);
        let output = connection.host.run(self.command.clone(), None).await??;
        match output.code {
            0 => Ok(()),
            NO_PROGRAM => Err(Failure::new(format!(
                "a program for this file system is missing; require the package `{package}`"
            ))),
            _ => Err(Failure::exited(&format!("changing {device}"), &output)),
        }
    }

    fn effects(&self, effects: &mut Effects) {
        let device = &self.device;
        effects.refresh(Subject::Topic(TOPIC));
        effects.mark_uncertain(Subject::Path(device.clone()));
        let reason = format!("{device} changes earlier in this run");
        effects.obscure(ContentsOf(device.clone()), reason);
    }
}
