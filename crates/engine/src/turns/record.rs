//! What a host remembers of a service, or of another resource with `at_once`, for the runs that follow.

use std::collections::BTreeSet;

use kst_core::ResourceId;
use kst_host::Op;
use kst_world::{Failure, HostConnection, Record, Stored};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::declared::{Declared, Ready};
use super::health::Health;
use crate::journal::RunId;

/// As many as the journal keeps.
const MOST_RUNS: usize = 100;
/// After so many seconds, an unfinished change is no longer taken for one that another run is still making.
const LONGEST_CHANGE: i64 = 60;

/// A stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnRecord {
    pub at_once: Option<u32>,
    /// The check that fits what runs on the host now. That in the states may fit only what is about to run.
    pub ready: Option<Ready>,
    /// Whether it is meant to run, where that is known.
    pub running: Option<bool>,
    /// The other hosts that have it, for a rollback, which reads no states.
    pub peers: BTreeSet<String>,
    /// Written before a change, and taken out once that has succeeded.
    pub unfinished: Option<Unfinished>,
    /// Only for the runs that changed `ready`, or that found the service down.
    pub before: Vec<Before>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    /// In seconds since 1970, by the controller's clock.
    since: i64,
    pub failed: bool,
}

/// How a service stood before a run, and so how it will stand after that run's rollback.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Before {
    run: RunId,
    pub ready: Option<Ready>,
    pub was_down: bool,
}

impl TurnRecord {
    fn stored(connection: &HostConnection, resource: &ResourceId) -> Record<Self> {
        Record::new(&connection.state_dir, "turns", resource.to_string())
    }

    /// A record that is missing or damaged is an empty one.
    pub async fn fetch(
        connection: &HostConnection,
        resources: &[ResourceId],
    ) -> Result<Vec<Self>, Failure> {
        let records: Vec<_> = resources
            .iter()
            .map(|resource| Self::stored(connection, resource))
            .collect();
        let read = |stored| {
            Ok(if let Stored::Sound(record) = stored? {
                record
            } else {
                Self::default()
            })
        };
        Record::fetch(&records, connection)
            .await?
            .into_iter()
            .map(|stored: Result<_, Failure>| read(stored))
            .collect()
    }

    pub async fn fetch_one(
        connection: &HostConnection,
        resource: &ResourceId,
    ) -> Result<Self, Failure> {
        Ok(Self::fetch(connection, std::slice::from_ref(resource))
            .await?
            .pop()
            .unwrap_or_default())
    }

    pub fn write(&self, connection: &HostConnection, resource: &ResourceId) -> Op {
        Self::stored(connection, resource).write(self)
    }

    pub fn before(&self, run: RunId) -> Option<&Before> {
        self.before.iter().find(|before| before.run == run)
    }

    /// Whether some run is changing the resource right now.
    pub fn is_changing(&self) -> bool {
        let age = |since: i64| {
            OffsetDateTime::now_utc()
                .unix_timestamp()
                .saturating_sub(since)
        };
        let recent = -LONGEST_CHANGE..LONGEST_CHANGE;
        self.unfinished
            .is_some_and(|unfinished| !unfinished.failed && recent.contains(&age(unfinished.since)))
    }

    /// Notes what a run has found, before it changes anything.
    pub fn note_found(&mut self, run: Option<RunId>, declared: &Declared, health: &Health) {
        self.at_once = declared.at_once;
        if *health == Health::Up && declared.unit.is_some() {
            self.ready = self.ready.take().or_else(|| declared.public_ready());
            self.running = Some(true);
        }
        let was_down = declared.unit.is_some() && matches!(health, Health::Down(_));
        if was_down || self.ready != declared.public_ready() {
            self.note_before(run, was_down);
        }
    }

    fn note_before(&mut self, run: Option<RunId>, was_down: bool) {
        let Some(run) = run.filter(|run| self.before(*run).is_none()) else {
            return;
        };
        self.before
            .drain(..self.before.len().saturating_sub(MOST_RUNS - 1));
        self.before.push(Before {
            run,
            ready: self.ready.clone(),
            was_down,
        });
    }

    pub fn with_unfinished(&self, failed: bool) -> Self {
        let since = OffsetDateTime::now_utc().unix_timestamp();
        Self {
            unfinished: Some(Unfinished { since, failed }),
            ..self.clone()
        }
    }

    /// The record of a resource that is as declared.
    pub fn converged(&self, declared: &Declared) -> Self {
        Self {
            at_once: declared.at_once,
            ready: declared.public_ready(),
            unfinished: None,
            ..self.clone()
        }
    }
}
