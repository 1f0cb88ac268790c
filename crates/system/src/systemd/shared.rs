//! The runs of systemctl that services share when they change side by side.

use std::sync::Arc;
use std::time::Duration;

use kst_world::{Failure, HostConnection};

use super::state::show;
use super::{Manager, UnitName, UnitState};
use crate::coalescer::Coalescer;

#[derive(Default)]
struct Queues {
    enable: Coalescer<(UnitName, Duration), Result<(), Failure>>,
    daemon_reload: Coalescer<Duration, Result<(), Failure>>,
    show: Coalescer<UnitName, Result<UnitState, Failure>>,
}

#[derive(Default)]
struct HostQueues {
    system: Arc<Queues>,
    user: Arc<Queues>,
}

fn queues(connection: &HostConnection, manager: &Manager) -> Arc<Queues> {
    let host = connection.per_host.get::<HostQueues>();
    match manager {
        Manager::System => host.system.clone(),
        Manager::User { .. } => host.user.clone(),
    }
}

pub(super) async fn enable(
    connection: &HostConnection,
    manager: &Manager,
    unit: &UnitName,
    timeout: Duration,
) -> Result<(), Failure> {
    let serve = |requests| enable_all(connection, manager, requests);
    queues(connection, manager)
        .enable
        .submit((unit.clone(), timeout), serve)
        .await
}

async fn enable_all(
    connection: &HostConnection,
    manager: &Manager,
    requests: Vec<(UnitName, Duration)>,
) -> Vec<Result<(), Failure>> {
    const ENABLE: [&str; 3] = ["enable", "--no-reload", "--"];
    let units = requests.iter().map(|(unit, _)| unit.as_str());
    let words: Vec<_> = ENABLE.into_iter().chain(units).collect();
    let longest = requests
        .iter()
        .map(|(_, timeout)| *timeout)
        .max()
        .unwrap_or_default();
    let together = manager.change(connection, &words, longest).await;
    if together.is_ok() || requests.len() == 1 {
        return vec![together; requests.len()];
    }
    // One at a time, to learn which unit is at fault.
    let mut results = Vec::new();
    for (unit, timeout) in &requests {
        let words = [&ENABLE[..], &[unit.as_str()]].concat();
        results.push(manager.change(connection, &words, *timeout).await);
    }
    results
}

/// systemd has read all that was on the disk when this was called.
pub(super) async fn daemon_reload(
    connection: &HostConnection,
    manager: &Manager,
    timeout: Duration,
) -> Result<(), Failure> {
    let serve = |timeouts: Vec<Duration>| async move {
        let longest = timeouts.iter().copied().max().unwrap_or(timeout);
        vec![
            manager
                .change(connection, &["daemon-reload"], longest)
                .await;
            timeouts.len()
        ]
    };
    queues(connection, manager)
        .daemon_reload
        .submit(timeout, serve)
        .await
}

/// The state as it is at some moment after this was called.
pub(super) async fn state(
    connection: &HostConnection,
    manager: &Manager,
    unit: &UnitName,
) -> Result<UnitState, Failure> {
    let serve = |units: Vec<UnitName>| async move {
        match show(connection, manager, &Vec::from_iter(&units)).await {
            Ok(states) => states.into_iter().map(Ok).collect(),
            Err(failure) => vec![Err(failure); units.len()],
        }
    };
    queues(connection, manager)
        .show
        .submit(unit.clone(), serve)
        .await
}
