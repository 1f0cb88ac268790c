//! The running kernel: writing its settings, and finding and loading its modules.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};

/// In a plan, the modules that an earlier change loads or unloads.
pub const MODULES: &str = "kernel modules";

pub const SETTINGS: &str = "/proc/sys";
const LOADED: &str = "/sys/module";

pub fn module_directory(name: &str) -> AbsPath {
    AbsPath::fixed(LOADED).join(name)
}

/// A value with single spaces between its fields, where the kernel prints tabs.
pub fn spaced(value: &str) -> String {
    value.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Writes to a file of /proc/sys or /sys, which cannot be replaced as other files are.
pub struct SetValue {
    pub path: AbsPath,
    pub value: String,
}

#[async_trait]
impl Task for SetValue {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let stdin = format!("{}\n", self.value).into_bytes();
        let output = connection
            .host
            .run(
                Command {
                    stdin,
                    ..Command::tool(["tee", &self.path.to_string()])
                },
                None,
            )
            .await??;
        if output.code == 0 {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let reason = said.trim_end().rsplit(": ").next().unwrap_or_default();
        Err(Failure::new(format!(
            "the kernel did not take the value for {}: {reason}",
            self.path
        )))
    }

    fn effects(&self, effects: &mut Effects) {
        // Some settings reset others.
        effects.refresh(Subject::Tree(AbsPath::fixed(SETTINGS)));
        effects.refresh(Subject::Path(self.path.clone()));
    }
}

/// What modprobe would do for a name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ModuleOf(pub String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Module {
    BuiltIn,
    /// `name` is the module's own, should it have been asked for by an alias.
    Loadable {
        name: String,
        needs: Vec<String>,
    },
    Unknown,
}

impl Observation for ModuleOf {
    type Output = Module;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Module> {
        let ask = async |Self(name): &Self| {
            let output = connection
                .host
                .run(Command::tool(["modprobe", "-D", "--", name]), None)
                .await??;
            match output.code {
                0 => Ok(Module::parse(
                    name,
                    &String::from_utf8_lossy(&output.stdout),
                )),
                _ if String::from_utf8_lossy(&output.stderr).contains("not found") => {
                    Ok(Module::Unknown)
                }
                _ => Err(Failure::exited("`modprobe`", &output)),
            }
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        ["/lib/modules", "/usr/lib/modules"]
            .into_iter()
            .any(|directory| touched.within(&AbsPath::fixed(directory)))
    }
}

impl Module {
    /// Each line is `insmod FILE OPTIONS`, `install COMMAND` or `builtin NAME`; dependencies come first.
    fn parse(asked: &str, steps: &str) -> Self {
        let module = |line: &str| {
            let file = line
                .strip_prefix("insmod ")?
                .split_whitespace()
                .next()?
                .rsplit('/')
                .next()?;
            Some(file.split_once(".ko")?.0.replace('-', "_"))
        };
        if steps
            .lines()
            .last()
            .is_some_and(|line| line.starts_with("builtin "))
        {
            return Self::BuiltIn;
        }
        let needs: Vec<_> = steps.lines().filter_map(module).collect();
        let name = needs
            .iter()
            .find(|name| *name == asked)
            .or(needs.last())
            .map_or(asked, String::as_str)
            .to_owned();
        Self::Loadable { name, needs }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Unload,
}

pub struct Modprobe {
    pub name: String,
    pub direction: Direction,
    /// The modules that are loaded with it.
    pub brings: Vec<String>,
    pub timeout: Option<Duration>,
}

#[async_trait]
impl Task for Modprobe {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let remove = (self.direction == Direction::Unload).then_some("-r");
        let command = Command::tool(["modprobe"])
            .args(remove)
            .args(["--", &self.name]);
        connection
            .run(
                Command {
                    timeout: self.timeout,
                    ..command
                },
                None,
            )
            .await
            .map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        [SETTINGS, LOADED]
            .into_iter()
            .for_each(|tree| effects.refresh(Subject::Tree(AbsPath::fixed(tree))));
        for name in self.brings.iter().chain([&self.name]) {
            effects.mark_uncertain(Subject::Thing(MODULES, name.clone()));
        }
    }
}
