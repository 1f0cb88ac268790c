//! Seeing that a unit which was started comes up and stays up.

use std::time::Duration;

use kst_core::duration;
use kst_host::OutputSink;
use kst_world::{Failure, HostConnection, Task};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Activity, Manager, UnitName, UnitState, shared};
use crate::readiness::Await;

/// systemd calls most services started before their program has done anything, so they are watched for this long.
const WATCH_PERIOD: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A process that ends sooner than this has not come up at all.
const SHORT_LIFE: Duration = Duration::from_secs(5);
const USUAL_CRASH_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Watch<'a> {
    connection: &'a HostConnection,
    manager: &'a Manager,
    unit: &'a UnitName,
    started: Instant,
}

impl<'a> Watch<'a> {
    pub fn start(connection: &'a HostConnection, manager: &'a Manager, unit: &'a UnitName) -> Self {
        Self {
            connection,
            manager,
            unit,
            started: Instant::now(),
        }
    }

    /// Until it is ready, a service may end and be restarted for a while: its peers may not be up yet.
    pub async fn until_ready(
        &self,
        ready: &Await,
        crash_timeout: Option<Duration>,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        tracing::info!("waiting until {} is ready", self.unit);
        let unready = |failure: Failure| Failure {
            message: format!("{} is not ready: {}", self.unit, failure.message),
            ..failure
        };
        tokio::select! {
            outcome = ready.perform(self.connection, live) => outcome.map_err(unready),
            failure = self.until_crashed(crash_timeout.unwrap_or(USUAL_CRASH_TIMEOUT)) => Err(failure),
        }
    }

    /// Looks now and at the end of the period. With `is_fresh`, a restart before the first look counts too.
    pub async fn stays_up(&self, is_fresh: bool) -> Result<(), Failure> {
        let is_period_over = self.started.elapsed() >= WATCH_PERIOD;
        let first = self.state().await?;
        // A oneshot that was rerun is meant to end.
        if first.is_oneshot && !first.remains_after_exit {
            return Ok(());
        }
        if first.activity != Activity::Running || is_fresh && first.restarts > 0 {
            return Err(self.early_exit(&first));
        }
        if self.unit.suffix() != "service" || first.is_oneshot || is_period_over {
            return Ok(());
        }
        tracing::info!("watching {} to see that it stays up", self.unit);
        sleep_until(self.started + WATCH_PERIOD).await;
        let last = self.state().await?;
        // Had it been down in between, it would have another invocation.
        if last.activity != Activity::Running
            || last.invocation != first.invocation
            || last.restarts > first.restarts
        {
            return Err(self.early_exit(&last));
        }
        Ok(())
    }

    async fn state(&self) -> Result<UnitState, Failure> {
        shared::state(self.connection, self.manager, self.unit).await
    }

    fn early_exit(&self, state: &UnitState) -> Failure {
        let unit = &self.unit;
        Failure::new(match state.result.as_str() {
            "success" if state.activity == Activity::Stopped && !state.conditions_met => {
                format!(
                    "{unit} is not running: it ended at once, or one of its conditions is not met"
                )
            }
            "success" | "" => format!("{unit} ended just after it started"),
            result => format!("{unit} failed just after it started ({result})"),
        })
    }

    /// Returns only when systemd has given the unit up, or when it has done nothing but end at once for too long.
    async fn until_crashed(&self, allowed: Duration) -> Failure {
        let (mut up_since, mut crashing_since, mut restarts) = (Some(Instant::now()), None, None);
        loop {
            // Each look takes processor time from a service that is slow to start.
            let uptime = up_since.map(|since| since.elapsed()).unwrap_or_default();
            sleep((uptime / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let state = match self.state().await {
                Ok(state) if state.activity == Activity::Stopped => return self.early_exit(&state),
                Ok(state) => state,
                Err(failure) => return failure,
            };
            let was_restarted = restarts
                .replace(state.restarts)
                .is_some_and(|earlier| earlier != state.restarts);
            if state.activity != Activity::Looping && !was_restarted {
                if up_since.get_or_insert_with(Instant::now).elapsed() >= SHORT_LIFE {
                    crashing_since = None;
                }
                continue;
            }
            if let Some(start) = up_since.take().filter(|start| start.elapsed() < SHORT_LIFE) {
                crashing_since.get_or_insert(start);
            }
            if crashing_since.is_some_and(|since| since.elapsed() >= allowed) {
                let (unit, allowed) = (self.unit, duration::format(allowed));
                return Failure::new(format!(
                    "{unit} has kept ending just after it starts for {allowed}; `crash_timeout` allows more"
                ));
            }
        }
    }
}
