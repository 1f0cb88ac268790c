//! What systemd says about units.

use std::collections::HashMap;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::{Manager, TOPIC, UnitName};

const PROPERTIES: &str = "--property=Id,LoadState,LoadError,ActiveState,SubState,UnitFileState,FragmentPath,\
    DropInPaths,NeedDaemonReload,CanReload,Type,RemainAfterExit,Result,ConditionResult,NRestarts,Triggers,Wants,\
    TriggeredBy,Listen,Requires,BindsTo,RequiredBy,BoundBy,ConsistsOf,InvocationID,\
    InactiveExitTimestampMonotonic";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UnitOf {
    pub manager: Manager,
    pub unit: UnitName,
    pub staleness: Staleness,
}

/// When an answer is asked for again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Staleness {
    /// After a change to any unit, or to this one's files.
    WithFiles,
    /// Only after a change to a unit: for one who foretells what planned files will do, and so need not doubt.
    WithoutFiles,
}

#[derive(Debug, Clone)]
pub struct UnitState {
    /// The unit's own name, if it was asked for by an alias.
    pub id: UnitName,
    pub load: Load,
    pub activity: Activity,
    /// As of the last reload of the manager.
    pub enablement: Enablement,
    /// Whether it may have units in `Also=` that are enabled in its place.
    pub is_indirect: bool,
    pub fragment: String,
    pub drop_ins: Vec<String>,
    /// Whether systemd has noticed that a file of the unit is newer than what it holds.
    pub outdated: bool,
    pub can_reload: bool,
    pub is_oneshot: bool,
    pub remains_after_exit: bool,
    /// How it last ended: `success`, `exit-code`, `signal` and so on.
    pub result: String,
    pub conditions_met: bool,
    /// How often systemd has restarted it by itself.
    pub restarts: u64,
    /// Differs for each of its starts.
    pub invocation: String,
    /// Whether systemd remembers a start, which then counts against the unit's start limit.
    pub was_started: bool,
    /// What a socket, timer or path activates.
    pub triggers: Vec<UnitName>,
    /// The sockets that activate it.
    pub sockets: Vec<UnitName>,
    /// Of a socket, such as `[::]:22 (Stream)`.
    pub listens: Vec<String>,
    /// What starts with it.
    pub pulls_in: Vec<UnitName>,
    /// What stops with it.
    pub stops_with_it: Vec<UnitName>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Load {
    Loaded,
    Missing,
    Masked,
    /// With systemd's reason.
    Broken(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Running,
    Starting,
    /// It ended, and systemd waits to start it again.
    Looping,
    Stopping,
    Stopped,
}

/// Whether a unit starts at boot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Enablement {
    Enabled,
    /// Until the next boot.
    Runtime,
    Disabled,
    /// It has nothing of its own to enable.
    Static,
    /// Made by a generator; for a SysV script, [`EnablementOf`] knows more.
    Generated,
    Masked,
    /// Until the next boot.
    MaskedRuntime,
}

impl Enablement {
    /// The word decides: the exit code of `is-enabled` also calls runtime and static units enabled.
    fn from_word(word: &str) -> Self {
        match word {
            "enabled" => Self::Enabled,
            "enabled-runtime" => Self::Runtime,
            "static" | "indirect" | "alias" | "transient" => Self::Static,
            "generated" => Self::Generated,
            "masked" => Self::Masked,
            "masked-runtime" => Self::MaskedRuntime,
            _ => Self::Disabled,
        }
    }
}

impl UnitState {
    pub async fn fetch(
        connection: &HostConnection,
        manager: &Manager,
        unit: &UnitName,
    ) -> Result<Self, Failure> {
        let state = show(connection, manager, &[unit]).await?.pop();
        state.ok_or_else(|| Failure::new(format!("systemd said nothing about {unit}")))
    }

    pub fn has_failed(&self) -> bool {
        self.activity == Activity::Stopped && !matches!(self.result.as_str(), "success" | "")
    }

    fn parse(asked: &UnitName, block: &str) -> Self {
        let properties: HashMap<_, _> = block
            .lines()
            .filter_map(|line| line.split_once('='))
            .collect();
        let text = |name: &str| properties.get(name).copied().unwrap_or_default();
        let units = |names: &[&str]| -> Vec<UnitName> {
            names
                .iter()
                .flat_map(|name| words(text(name)))
                .filter_map(|word| word.parse().ok())
                .collect()
        };
        Self {
            id: match text("Id").parse() {
                Ok(id) if !asked.is_template() => id,
                _ => asked.clone(),
            },
            load: match text("LoadState") {
                "loaded" => Load::Loaded,
                "not-found" => Load::Missing,
                "masked" => Load::Masked,
                // The error's D-Bus name comes before its text.
                other => Load::Broken(
                    words(text("LoadError"))
                        .pop()
                        .unwrap_or_else(|| other.to_owned()),
                ),
            },
            activity: match text("ActiveState") {
                "active" | "reloading" | "refreshing" => Activity::Running,
                "activating" if text("SubState").contains("auto-restart") => Activity::Looping,
                "activating" => Activity::Starting,
                "deactivating" => Activity::Stopping,
                _ => Activity::Stopped,
            },
            enablement: Enablement::from_word(text("UnitFileState")),
            is_indirect: text("UnitFileState") == "indirect",
            fragment: text("FragmentPath").to_owned(),
            drop_ins: words(text("DropInPaths")),
            outdated: text("NeedDaemonReload") == "yes",
            can_reload: text("CanReload") == "yes",
            is_oneshot: text("Type") == "oneshot",
            remains_after_exit: text("RemainAfterExit") == "yes",
            result: text("Result").to_owned(),
            conditions_met: text("ConditionResult") == "yes",
            restarts: text("NRestarts").parse().unwrap_or_default(),
            invocation: text("InvocationID").to_owned(),
            was_started: text("InactiveExitTimestampMonotonic") != "0",
            triggers: units(&["Triggers"]),
            sockets: units(&["TriggeredBy"])
                .into_iter()
                .filter(|unit| unit.suffix() == "socket")
                .collect(),
            listens: block
                .lines()
                .filter_map(|line| line.strip_prefix("Listen="))
                .map(String::from)
                .collect(),
            pulls_in: units(&["Wants", "Requires", "BindsTo"]),
            stops_with_it: units(&["RequiredBy", "BoundBy", "ConsistsOf"]),
        }
    }
}

/// Newer versions quote a word that has a backslash or a space; older ones never do.
fn words(list: &str) -> Vec<String> {
    let unquoted = list.contains('"').then(|| shlex::split(list)).flatten();
    unquoted.unwrap_or_else(|| list.split_whitespace().map(String::from).collect())
}

/// One state for each unit, from one process.
pub(super) async fn show(
    connection: &HostConnection,
    manager: &Manager,
    units: &[&UnitName],
) -> Result<Vec<UnitState>, Failure> {
    let query = manager
        .systemctl(&["show", PROPERTIES, "--"])
        .args(units.iter().map(|unit| unit.instantiated()));
    let output = manager.ask(connection, query).await?;
    let text = String::from_utf8_lossy(&output.stdout);
    let blocks: Vec<_> = text
        .split("\n\n")
        .filter(|block| block.contains("LoadState="))
        .collect();
    if output.code != 0 || blocks.len() != units.len() {
        return Err(manager.unreachable(&output));
    }
    Ok(units
        .iter()
        .zip(blocks)
        .map(|(unit, block)| UnitState::parse(unit, block))
        .collect())
}

impl Observation for UnitOf {
    type Output = UnitState;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<UnitState> {
        let mut asked: IndexMap<&Manager, IndexSet<&UnitName>> = IndexMap::new();
        for question in batch {
            asked
                .entry(&question.manager)
                .or_default()
                .insert(&question.unit);
        }
        let shown = join_all(asked.iter().map(async |(manager, units)| {
            show(connection, manager, &Vec::from_iter(units.clone())).await
        }))
        .await;
        let answer = |question: &Self| {
            let (index, _, units) = asked.get_full(&question.manager)?;
            match shown.get(index)? {
                Ok(states) => states
                    .get(units.get_index_of(&question.unit)?)
                    .cloned()
                    .map(Ok),
                Err(failure) => Some(Err(failure.clone())),
            }
        };
        Ok(batch.iter().filter_map(answer).collect())
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC)
            || self.staleness == Staleness::WithFiles && self.manager.redefines(&self.unit, touched)
    }
}

/// A unit's enablement as its files have it now. It costs a process for each unit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct EnablementOf(pub Manager, pub UnitName);

impl Observation for EnablementOf {
    type Output = Enablement;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Enablement> {
        let ask = async |Self(manager, unit): &Self| {
            let output = manager
                .ask(
                    connection,
                    manager.systemctl(&["is-enabled", "--", unit.as_str()]),
                )
                .await?;
            match String::from_utf8_lossy(&output.stdout).lines().last() {
                Some(word) => Ok(Enablement::from_word(word)),
                // Its file is gone, and systemd has not read its units since.
                None if String::from_utf8_lossy(&output.stderr).contains("No such file") => {
                    Ok(Enablement::Disabled)
                }
                None => Err(Failure::exited("`systemctl is-enabled`", &output)),
            }
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(TOPIC)
    }
}
