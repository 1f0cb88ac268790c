//! Whether a resource is in service on a host, by a look at the host itself.

use std::time::Duration;

use kst_core::HostName;
use kst_system::systemd::{Activity, Load, UnitState};
use kst_world::{Failure, HostConnection};

use super::declared::Declared;
use super::record::TurnRecord;
use crate::Surroundings;

const LONGEST_CHECK: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Up,
    /// It is not meant to run.
    Idle,
    /// It is meant to run, and has no unit.
    Missing,
    /// It runs, and fails a check that it has never passed, which may fit only its next configuration.
    Unproven,
    /// With what is wrong, to follow the host's name.
    Down(&'static str),
    Unreachable,
}

/// Connects to the host if need be. Also tells whether some run is changing the resource there.
pub async fn of_peer(
    surroundings: &dyn Surroundings,
    host: &HostName,
    declared: &Declared,
) -> (Health, bool) {
    let Ok(connection) = surroundings.connection(host).await else {
        return (
            if declared.stops() {
                Health::Idle
            } else {
                Health::Unreachable
            },
            false,
        );
    };
    let look = async {
        let record = TurnRecord::fetch_one(&connection, &declared.id).await?;
        Ok::<_, Failure>((
            of(&connection, host, declared, &record).await?,
            record.is_changing(),
        ))
    };
    look.await
        .unwrap_or((Health::Down("cannot be examined"), false))
}

pub async fn of(
    connection: &HostConnection,
    host: &HostName,
    declared: &Declared,
    record: &TurnRecord,
) -> Result<Health, Failure> {
    let Some(unit) = &declared.unit else {
        return Ok(if record.unfinished.is_some() {
            Health::Down("has not finished its last change")
        } else {
            Health::Up
        });
    };
    let state = UnitState::fetch(connection, &declared.manager(connection), unit).await?;
    if state.activity != Activity::Running {
        let has_crashed = state.has_failed() || state.activity == Activity::Looping;
        let ends_by_design = state.is_oneshot && !state.remains_after_exit;
        let is_meant = declared
            .running
            .or(record.running)
            .unwrap_or(has_crashed || declared.ready.is_some());
        return Ok(match state.load {
            _ if !is_meant || ends_by_design && !has_crashed => Health::Idle,
            Load::Missing => Health::Missing,
            _ => Health::Down("is not running it"),
        });
    }
    let mut checks: Vec<_> = record.ready.iter().chain(&declared.ready).collect();
    checks.dedup();
    let conditions: Vec<_> = checks
        .into_iter()
        .filter_map(|ready| ready.condition(declared, host))
        .collect();
    if conditions.is_empty() {
        // It was caught in the moment between a start and the next crash.
        let keeps_ending = state.restarts > 0
            && record
                .unfinished
                .is_some_and(|unfinished| unfinished.failed);
        return Ok(if keeps_ending {
            Health::Down("is not running it")
        } else {
            Health::Up
        });
    }
    for condition in conditions {
        match condition.check(connection, LONGEST_CHECK).await {
            Ok(()) => return Ok(Health::Up),
            Err(lost) if lost.is_link_lost() => return Err(lost),
            Err(_) => {}
        }
    }
    Ok(if record.ready.is_some() || record.unfinished.is_some() {
        Health::Down("is not ready")
    } else {
        Health::Unproven
    })
}
