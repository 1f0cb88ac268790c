//! What a watch knows of one host, and what it tells when that changes.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use kst_core::{HostName, ResourceId, duration};
use kst_engine::graph::NodeId;
use kst_engine::{HostOutcome, HostStatus, Mode, Outcome, ShownChange, Status};
use serde_json::json;
use tokio::time::Instant;

use super::backoff::{Backoff, MOST_REPAIRS};
use super::events::Events;
use super::job::{Cause, Finding, Job};
use super::metrics::Metrics;
use crate::cli::pause::Paused;

const LOCK_RETRY: Duration = Duration::from_secs(2);
/// Each look that finds nothing puts the next off by this much more, so that a busy file costs little.
const DAMPING: Duration = Duration::from_millis(25);
const MOST_DAMPING: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Connection {
    /// Nothing starts on any host meanwhile, so that hosts which need each other converge together.
    Awaited,
    Up,
    Down,
}

#[derive(PartialEq)]
enum Obstacle {
    Paused(Paused),
    Locked,
}

type Wrong = (Status, Vec<ShownChange>);

pub struct Host {
    pub name: HostName,
    pub connection: Connection,
    pub is_busy: bool,
    /// Why it is to be looked at.
    pub due: Option<Cause>,
    pub suspects: HashSet<NodeId>,
    pub not_before: Instant,
    pub backoff: Backoff,
    obstacle: Option<Obstacle>,
    damping: Duration,
    /// Why the host as a whole failed. Only a whole check can clear it.
    failure: Option<String>,
    /// What is known to be wrong, so that it is told once.
    wrong: HashMap<ResourceId, Wrong>,
}

impl Host {
    pub fn new(name: HostName) -> Self {
        Self {
            name,
            connection: Connection::Awaited,
            is_busy: false,
            due: None,
            suspects: HashSet::new(),
            not_before: Instant::now(),
            backoff: Backoff::default(),
            obstacle: None,
            damping: Duration::ZERO,
            failure: None,
            wrong: HashMap::new(),
        }
    }

    pub fn make_due(&mut self, cause: Cause) {
        self.due = self.due.max(Some(cause));
    }

    pub fn state(&self) -> &'static str {
        match self.obstacle {
            _ if self.connection == Connection::Down => "unreachable",
            Some(Obstacle::Paused(_)) => "paused",
            Some(Obstacle::Locked) => "locked",
            None if self.failure.is_some() => "failed",
            None if self
                .wrong
                .values()
                .any(|(status, _)| *status != Status::Changed) =>
            {
                "failed"
            }
            None if !self.wrong.is_empty() || self.backoff.waiting().next().is_some() => "drifted",
            None => "converged",
        }
    }

    pub fn take(&mut self, finding: Finding, job: &Job, events: &Events, metrics: &Metrics) {
        let (now, name) = (Instant::now(), &self.name.clone());
        let last = self.obstacle.take();
        if matches!(last, Some(Obstacle::Paused(_))) && !matches!(finding, Finding::Paused(_)) {
            events.tell("resumed", Some(name), "resumed", json!({}));
        }
        let (mut repairs, mut has_failed) = (0, false);
        match finding {
            Finding::Paused(paused) => {
                if last != Some(Obstacle::Paused(paused.clone())) {
                    events.tell("paused", Some(name), &paused.to_string(), json!(paused));
                }
                (self.not_before, self.due) = (now + paused.left(), Some(Cause::Resume));
                self.obstacle = Some(Obstacle::Paused(paused));
            }
            Finding::Locked(message) => {
                if last != Some(Obstacle::Locked) {
                    events.tell(
                        "locked",
                        Some(name),
                        &format!("waiting: {message}"),
                        json!({}),
                    );
                }
                (self.not_before, self.obstacle) = (now + LOCK_RETRY, Some(Obstacle::Locked));
                self.make_due(Cause::Retry.max(job.cause));
            }
            Finding::Failed(message) => {
                has_failed = true;
                if self.note_failure(&message) {
                    events.tell(
                        "failed",
                        Some(name),
                        &message,
                        json!({ "cause": job.cause.word(), "resources": [] }),
                    );
                }
            }
            Finding::Seen(outcome) => {
                has_failed = outcome.status.is_failure();
                self.damping = MOST_DAMPING.min(self.damping + DAMPING);
                self.not_before = now + self.damping;
                let was_well = self.is_well();
                if self.note_all(&outcome, job, Mode::Plan) {
                    events.tell_outcome(
                        if has_failed { "failed" } else { "drifted" },
                        &outcome,
                        Mode::Plan,
                        job.cause,
                    );
                } else if !was_well && self.is_well() {
                    events.tell("converged", Some(name), "as declared again", json!({}));
                }
            }
            Finding::Repaired(outcome) => {
                (has_failed, self.damping) = (outcome.status.is_failure(), Duration::ZERO);
                repairs = outcome
                    .resources
                    .iter()
                    .filter(|it| it.status == Status::Changed)
                    .count();
                if self.note_all(&outcome, job, Mode::Converge) || repairs > 0 {
                    let is_done =
                        matches!(outcome.status, HostStatus::Changed | HostStatus::Unchanged);
                    events.tell_outcome(
                        if is_done { "repaired" } else { "failed" },
                        &outcome,
                        Mode::Converge,
                        job.cause,
                    );
                }
                self.back_off(&outcome, job, events);
            }
        }
        metrics.count(name, repairs, has_failed, self.backoff.waiting().count());
        metrics.set_state(name, self.state());
        if job.cause.checks_all() && self.state() == "converged" {
            metrics.succeed(name);
        }
    }

    fn is_well(&self) -> bool {
        self.failure.is_none() && self.wrong.is_empty()
    }

    /// Says whether it is a new one.
    fn note_failure(&mut self, reason: &str) -> bool {
        self.failure.replace(reason.into()).as_deref() != Some(reason)
    }

    /// Says whether anything is wrong in a new way. `mode` is that of the run which had this outcome.
    fn note_all(&mut self, outcome: &HostOutcome, job: &Job, mode: Mode) -> bool {
        let mut is_new = false;
        match &outcome.status {
            HostStatus::Failed(Some(reason))
            | HostStatus::Unreachable(reason)
            | HostStatus::Skipped(reason) => is_new = self.note_failure(reason),
            _ if job.cause.checks_all() => self.failure = None,
            _ => {}
        }
        if job.cause.checks_all() {
            let ids: HashSet<_> = outcome.resources.iter().map(|it| &it.id).collect();
            self.wrong.retain(|id, _| ids.contains(id));
        }
        for resource in &outcome.resources {
            let is_pending = resource.status == Status::Changed && mode == Mode::Plan;
            if matches!(resource.status, Status::Failed { .. })
                || is_pending && job.mode == Mode::Plan
            {
                let wrong = (resource.status.clone(), resource.changes.clone());
                is_new |= self.wrong.insert(resource.id.clone(), wrong.clone()) != Some(wrong);
            } else if !is_pending {
                self.wrong.remove(&resource.id);
            }
        }
        is_new
    }

    fn back_off(&mut self, outcome: &HostOutcome, job: &Job, events: &Events) {
        let part = &job.loaded.graph.hosts[&self.name];
        let is_suspect = |id| {
            part.find(id)
                .is_some_and(|node| job.suspects.contains(&node))
        };
        for Outcome { id, status, .. } in &outcome.resources {
            if matches!(status, Status::Changed | Status::Failed { .. })
                && is_suspect(id)
                && let Some(wait) = self.backoff.note_repair(id, Instant::now())
            {
                let message = format!(
                    "{id} needed {MOST_REPAIRS} repairs within a minute, so something else is changing it; it is left alone for {}",
                    duration::format(wait)
                );
                events.tell(
                    "backed_off",
                    Some(&self.name),
                    &message,
                    json!({ "id": id.to_string(), "seconds": wait.as_secs() }),
                );
            }
        }
    }
}
