//! Finding a resource's health by a look at the host itself.

use std::time::Duration;

use kst_core::HostName;
use kst_system::systemd::{Activity, Load, UnitState};
use kst_world::{Failure, HostConnection};

use super::declared::Declared;
use super::health::Health;
use super::record::TurnRecord;
use crate::{Run, Surroundings};

const LONGEST_CHECK: Duration = Duration::from_secs(5);

/// Connects to the host if need be. Also tells whether some run is changing the resource there.
pub async fn peer_health(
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
            health(&connection, host, declared, &record).await?,
            record.is_changing(),
        ))
    };
    look.await
        .unwrap_or((Health::Down("cannot be examined"), false))
}

pub async fn health(
    connection: &HostConnection,
    host: &HostName,
    declared: &Declared,
    record: &TurnRecord,
) -> Result<Health, Failure> {
    let Some(unit) = &declared.unit else {
        if record.unfinished.is_some() {
            return Ok(Health::Down("has not finished its last change"));
        }
        return health_of_parts(connection, host, &declared.parts).await;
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

/// That of the part which is worst off. A service that the host does not have yet counts only if it has none.
async fn health_of_parts(
    connection: &HostConnection,
    host: &HostName,
    parts: &[Declared],
) -> Result<Health, Failure> {
    let mut found = Vec::new();
    for part in parts {
        if part.unit.is_some() {
            let record = TurnRecord::fetch_one(connection, &part.id).await?;
            found.push(Box::pin(health(connection, host, part, &record)).await?);
        } else if let Some(condition) = part.ready.as_ref().and_then(|it| it.condition(part, host))
        {
            found.push(match condition.check(connection, LONGEST_CHECK).await {
                Ok(()) => Health::Up,
                Err(lost) if lost.is_link_lost() => return Err(lost),
                Err(_) => Health::Unproven,
            });
        }
    }
    let gravity = |health: &Health| match health {
        Health::Idle => 0,
        Health::Missing => 1,
        Health::Up => 2,
        Health::Unproven => 3,
        Health::Down(_) | Health::Unreachable => 4,
    };
    Ok(found.into_iter().max_by_key(gravity).unwrap_or(Health::Up))
}

/// Whether something with `at_once` is down on a target.
pub async fn is_down(run: &Run, host: &HostName) -> bool {
    let catalog = &run.graph.hosts[host].catalog;
    for declaration in catalog
        .declarations
        .iter()
        .filter(|declaration| declaration.at_once.is_some())
    {
        let declared = Declared::new(declaration, catalog);
        let (health, _) = peer_health(&*run.surroundings, host, &declared).await;
        if matches!(health, Health::Down(_)) {
            return true;
        }
    }
    false
}
