//! What a rollback needs to know of a turn.
//!
//! Each step is on record on the host where it runs. So no host learns the secrets of another's steps, and none can
//! make a rollback run a command of its choosing elsewhere.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{AbsPath, HostName, Span};
use kst_host::{Command, Reach};
use kst_resource::{Kinds, TurnStep, TurnSteps};
use kst_world::{Failure, HostConnection, Record, Stored};
use serde::{Deserialize, Serialize};

use crate::Surroundings;
use crate::journal::{MOST_RUNS, RunId};
use crate::turns::{Declared, Ready};

const FOLDER: &str = "rolling";

/// On the host that takes the turn. A stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RollingRecord {
    pub name: String,
    runs: Vec<RunId>,
    services: Vec<String>,
    checks: Vec<Ready>,
    /// The host of each step.
    first: Vec<String>,
    last: Vec<String>,
}

/// On a host that runs steps, for each turn of each host. A stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StepsRecord {
    /// Those of `first`, then those of `last`.
    commands: VecDeque<StoredCommand>,
    secret: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredCommand {
    argv: Vec<String>,
    env: Vec<(String, String)>,
    cwd: Option<String>,
    user: Option<String>,
    timeout_ms: Option<u64>,
}

impl StoredCommand {
    fn new(command: &Command) -> Self {
        Self {
            argv: command.argv.clone(),
            env: command.env.clone(),
            cwd: command.cwd.as_ref().map(AbsPath::to_string),
            user: command.user.clone(),
            timeout_ms: command
                .timeout
                .and_then(|it| it.as_millis().try_into().ok()),
        }
    }

    fn command(self) -> Command {
        Command {
            env: self.env,
            cwd: self.cwd.and_then(|path| AbsPath::new(path).ok()),
            user: self.user,
            timeout: self.timeout_ms.map(Duration::from_millis),
            ..Command::new(self.argv)
        }
    }
}

impl StepsRecord {
    fn at(connection: &HostConnection, turn: &str, taker: &HostName) -> Record<Self> {
        Record::new(&connection.state_dir, "steps", format!("{taker}\n{turn}"))
    }
}

impl RollingRecord {
    /// Notes on every host concerned that `run` takes this turn on `taker`.
    pub async fn write(
        surroundings: &dyn Surroundings,
        (taker, run): (&HostName, RunId),
        declared: &Declared,
        steps: &TurnSteps,
    ) -> Result<(), Failure> {
        let name = &*declared.id.name;
        let mut by_host: IndexMap<_, StepsRecord> = IndexMap::new();
        for step in steps.first.iter().chain(&steps.last) {
            let record = by_host.entry(&step.host).or_default();
            record.commands.push_back(StoredCommand::new(&step.command));
            record.secret = steps.is_secret;
        }
        for (host, record) in by_host {
            let write = async {
                let connection = surroundings.connection(host).await?;
                let op = StepsRecord::at(&connection, name, taker).write(&record);
                connection.apply(vec![op]).await
            };
            write.await.map_err(|failure| on_host(host, failure))?;
        }

        let connection = surroundings.connection(taker).await?;
        let place = [Record::<Self>::new(&connection.state_dir, FOLDER, name)];
        let mut runs = match Record::fetch(&place, &connection)
            .await?
            .pop()
            .transpose()?
        {
            Some(Stored::Sound(earlier)) => earlier.runs,
            _ => Vec::new(),
        };
        runs.push(run);
        runs.drain(..runs.len().saturating_sub(MOST_RUNS));
        let (services, waits): (Vec<_>, Vec<_>) =
            declared.parts.iter().partition(|it| it.unit.is_some());
        let hosts = |steps: &[TurnStep]| steps.iter().map(|step| step.host.to_string()).collect();
        let record = Self {
            name: name.into(),
            runs,
            services: services.iter().map(|it| it.id.name.to_string()).collect(),
            checks: waits.iter().filter_map(|it| it.public_ready()).collect(),
            first: hosts(&steps.first),
            last: hosts(&steps.last),
        };
        connection.apply(vec![place[0].write(&record)]).await
    }

    /// The turns that a run took on a host, in the same order on every host.
    pub async fn of_run(connection: &HostConnection, run: RunId) -> Result<Vec<Self>, Failure> {
        let listed = connection
            .list(&connection.state_dir.join(FOLDER), Reach::Children)
            .await?;
        let places: Vec<_> = listed
            .into_iter()
            .filter(|entry| entry.path.to_string().ends_with(".json"))
            .map(|entry| Record::<Self>::at(entry.path))
            .collect();
        let mut records = Vec::new();
        for record in Record::fetch_sound(&places, connection).await? {
            records.extend(record?.filter(|record| record.runs.contains(&run)));
        }
        records.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(records)
    }

    pub fn declared(&self, kinds: &Kinds, span: Span) -> Option<Declared> {
        let named = |kind, name: &str| Some(Declared::named(kinds.schema(kind)?, name, span));
        let mut turn = named("turn", &self.name)?;
        turn.parts.extend(
            self.services
                .iter()
                .filter_map(|name| named("service", name)),
        );
        for check in &self.checks {
            let mut wait = named("wait", &self.name)?;
            wait.ready = Some(check.clone());
            turn.parts.push(wait);
        }
        Some(turn)
    }

    /// The steps as they were when the turn was last taken.
    pub async fn steps(
        &self,
        surroundings: &dyn Surroundings,
        taker: &HostName,
    ) -> Result<TurnSteps, Failure> {
        let (mut steps, mut records) = (TurnSteps::default(), HashMap::new());
        for (hosts, list) in [
            (&self.first, &mut steps.first),
            (&self.last, &mut steps.last),
        ] {
            for host in hosts.iter().map(|name| HostName::new(name.as_str())) {
                if !records.contains_key(&host) {
                    let record = self.steps_on(surroundings, &host, taker).await;
                    records.insert(
                        host.clone(),
                        record.map_err(|failure| on_host(&host, failure))?,
                    );
                }
                let stored = records
                    .get_mut(&host)
                    .and_then(|record| record.commands.pop_front());
                let lost =
                    || Failure::new(format!("{host} no longer has the turn's steps on record"));
                list.push(TurnStep {
                    command: stored.ok_or_else(lost)?.command(),
                    written: Value::Null,
                    host,
                });
            }
        }
        steps.is_secret = records.values().any(|record| record.secret);
        Ok(steps)
    }

    async fn steps_on(
        &self,
        surroundings: &dyn Surroundings,
        host: &HostName,
        taker: &HostName,
    ) -> Result<StepsRecord, Failure> {
        if !surroundings.knows(host) {
            return Err(Failure::new("the inventory does not have this host"));
        }
        let connection = surroundings.connection(host).await?;
        let record = StepsRecord::at(&connection, &self.name, taker);
        Ok(record.fetch_one(&connection).await?.unwrap_or_default())
    }
}

/// Another host's trouble must not read as this host's lost link.
fn on_host(host: &HostName, failure: Failure) -> Failure {
    Failure::new(format!("on {host}: {}", failure.message))
}
