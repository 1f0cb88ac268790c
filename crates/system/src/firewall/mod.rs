//! Opening ports through firewalld, ufw, or a table of kst's own in nftables.

mod firewalld;
pub mod nftables;
mod opening;
mod ufw;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use opening::{Opening, Ports, Protocol};

use crate::systemd::STARTED;
use crate::tool::{printed_by, run_if_installed};
use kst_host::{Command, Output, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};

const TOPIC: &str = "firewall";

/// In a plan, the openings that an earlier change removes.
pub const CLOSED: &str = "firewall rules removed";

/// A program that owns the firewall and keeps its rules itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Frontend {
    Firewalld,
    Ufw,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Missing,
    Inactive,
    Active,
}

/// Where a rule is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Loaded,
    Saved,
    /// Saved for a firewalld that is not running.
    Offline,
}

impl Frontend {
    /// In order of preference, should both be active.
    pub const ALL: [Self; 2] = [Self::Firewalld, Self::Ufw];

    pub fn name(self) -> &'static str {
        match self {
            Self::Firewalld => "firewalld",
            Self::Ufw => "ufw",
        }
    }

    pub fn unit(self) -> String {
        format!("{}.service", self.name())
    }

    /// The command that adds a rule to a store, or removes it.
    pub fn command(self, edit: Edit, store: Store, opening: &Opening) -> Command {
        match self {
            Self::Firewalld => firewalld::command(edit, store, opening),
            Self::Ufw => ufw::command(edit, opening),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    Add,
    Remove,
}

/// The rules of a frontend that kst could have made.
#[derive(Debug, Clone)]
pub struct Rules {
    pub status: Status,
    /// One store for ufw, which loads what it saves.
    pub stores: Vec<(Store, Vec<Opening>)>,
}

impl Rules {
    fn none(status: Status) -> Self {
        Self {
            status,
            stores: Vec::new(),
        }
    }
}

impl Observation for Frontend {
    type Output = Rules;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Rules> {
        let ask = async |frontend: &Self| match frontend {
            Self::Firewalld => firewalld::rules(connection).await,
            Self::Ufw => ufw::rules(connection).await,
        };
        Ok(futures_util::future::join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC) || touched.thing(STARTED, &self.unit())
    }
}

/// Runs a query; none if the program is not installed.
async fn query(connection: &HostConnection, argv: &[&str]) -> Result<Option<Output>, Failure> {
    run_if_installed(connection, Command::tool(argv.iter().copied())).await
}

/// The output of a query that must succeed.
fn text(program: &str, output: &Output) -> Result<String, Failure> {
    printed_by(&format!("`{program}`"), output)
}

/// Commands that change the firewall, run in order.
pub struct Reconfigure {
    pub commands: Vec<Command>,
    /// What they remove from a frontend, where another resource may be about to rely on it.
    pub closes: Vec<Opening>,
}

impl Reconfigure {
    pub fn by(commands: Vec<Command>) -> Self {
        Self {
            commands,
            closes: Vec::new(),
        }
    }
}

#[async_trait]
impl Task for Reconfigure {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        for command in &self.commands {
            connection.run(command.clone(), None).await?;
        }
        Ok(())
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Topic(TOPIC));
        self.closes
            .iter()
            .for_each(|opening| effects.unsettle(Subject::Thing(CLOSED, opening.to_string())));
    }
}
