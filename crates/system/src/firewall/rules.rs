//! What all firewalls have in common: their rules, and asking for them.

use kst_host::{Command, Output};
use kst_world::{Failure, HostConnection};

use super::Opening;
use crate::tool::{printed_by, run_if_installed};

pub(super) const TOPIC: &str = "firewall";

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
    pub(super) fn none(status: Status) -> Self {
        Self {
            status,
            stores: Vec::new(),
        }
    }
}

/// Runs a query; none if the program is not installed.
pub(super) async fn query(
    connection: &HostConnection,
    argv: &[&str],
) -> Result<Option<Output>, Failure> {
    run_if_installed(connection, Command::tool(argv.iter().copied())).await
}

/// The output of a query that must succeed.
pub(super) fn text(program: &str, output: &Output) -> Result<String, Failure> {
    printed_by(&format!("`{program}`"), output)
}
