//! `kst pause` and `kst resume`, and the record on a host that keeps unattended runs away.

use std::fmt;
use std::time::Duration;

use clap::Args;
use futures_util::StreamExt;
use kst_core::{AbsPath, duration};
use kst_engine::journal::Moment;
use kst_host::{Op, Permissions};
use kst_world::{Failure, HostConnection, Record};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::context::Context;
use super::exit::Exit;
use super::origin::operator;
use super::refusal::Refusal;
use super::session::Session;
use crate::report::{printable_line, to_stderr, to_stdout};

#[derive(Args)]
pub struct Pause {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// How long
    #[arg(long = "for", value_name = "DURATION", default_value = "1h", value_parser = some_time)]
    length: Duration,

    /// For whoever finds the host paused
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Args)]
pub struct Resume {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Paused {
    pub until: Moment,
    pub by: String,
    pub reason: Option<String>,
}

impl Paused {
    pub fn record(state_dir: &AbsPath) -> Record<Self> {
        Record::at(state_dir.join("pause.json"))
    }

    /// None once it is over.
    pub async fn of(connection: &HostConnection) -> Result<Option<Self>, Failure> {
        let stored = Self::record(&connection.state_dir)
            .fetch_one(connection)
            .await?;
        Ok(stored.filter(|paused| !paused.left().is_zero()))
    }

    pub fn left(&self) -> Duration {
        (self.until.0 - OffsetDateTime::now_utc())
            .try_into()
            .unwrap_or_default()
    }
}

impl fmt::Display for Paused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "paused by {} until {}",
            self.by,
            String::from(self.until)
        )?;
        self.reason
            .iter()
            .try_for_each(|reason| write!(f, ": {reason}"))
    }
}

impl Pause {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let until = Moment((OffsetDateTime::now_utc() + self.length).truncate_to_second());
        let paused = Paused {
            until,
            by: operator(),
            reason: self.reason,
        };
        on_each(context, &self.targets, &paused.to_string(), |state_dir| {
            let permissions = Permissions {
                mode: Some(0o700),
                ..Permissions::default()
            };
            vec![
                Op::MakeDir {
                    path: state_dir.clone(),
                    permissions,
                },
                Paused::record(state_dir).write(&paused),
            ]
        })
    }
}

impl Resume {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        on_each(context, &self.targets, "not paused", |state_dir| {
            vec![Paused::record(state_dir).remove()]
        })
    }
}

/// Takes no lock, so that it works during a run.
fn on_each(
    context: &Context,
    targets: &[String],
    result: &str,
    ops: impl Fn(&AbsPath) -> Vec<Op>,
) -> Result<Exit, Refusal> {
    let session = Session::without_states(context, targets)?;
    let connections = &session.network.connections;
    let apply = async |host| {
        let connection = connections.connection(host).await?;
        let applied = connection.apply(ops(&connection.state_dir)).await;
        connections.close(host).await;
        applied
    };
    let applying = futures_util::stream::iter(&session.targets).map(apply);
    let outcomes: Vec<_> = session
        .network
        .wait(applying.buffered(context.globals.jobs.get()).collect())?;
    for (host, outcome) in session.targets.iter().zip(&outcomes) {
        match outcome {
            Ok(()) => to_stdout(&printable_line(&format!("{host}: {result}"))),
            Err(failure) => to_stderr(&printable_line(&format!("{host}: {}", failure.message))),
        }
    }
    Ok(if outcomes.iter().all(Result::is_ok) {
        Exit::Done
    } else {
        Exit::Failed
    })
}

pub fn some_time(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|time| time.as_secs() > 0)
        .ok_or("write a time of 1s or more, such as 30m")
}
