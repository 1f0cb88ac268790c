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
    /// What is known to be wrong, so that it is told once. No id stands for the whole host.
    wrong: HashMap<Option<ResourceId>, Wrong>,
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
                if self.note(None, Some((Status::Skipped(message.clone()), Vec::new()))) {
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
                let was_wrong = !self.wrong.is_empty();
                if self.note_all(&outcome, job, job.mode == Mode::Plan) {
                    events.tell_outcome(
                        if has_failed { "failed" } else { "drifted" },
                        &outcome,
                        Mode::Plan,
                        job.cause,
                    );
                } else if was_wrong && self.wrong.is_empty() {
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
                if self.note_all(&outcome, job, false) || repairs > 0 {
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
        if job.cause != Cause::Event && self.state() == "converged" {
            metrics.succeed(name);
        }
    }

    /// Says whether it is wrong in a new way.
    fn note(&mut self, id: Option<ResourceId>, wrong: Option<Wrong>) -> bool {
        match wrong {
            Some(wrong) => self.wrong.insert(id, wrong.clone()) != Some(wrong),
            None => {
                self.wrong.remove(&id);
                false
            }
        }
    }

    fn note_all(&mut self, outcome: &HostOutcome, job: &Job, changes_remain: bool) -> bool {
        if job.cause != Cause::Event {
            let ids: HashSet<_> = outcome.resources.iter().map(|it| &it.id).collect();
            self.wrong
                .retain(|id, _| id.as_ref().is_none_or(|id| ids.contains(id)));
        }
        let own = match &outcome.status {
            HostStatus::Failed(Some(reason))
            | HostStatus::Unreachable(reason)
            | HostStatus::Skipped(reason) => Some(reason),
            _ => None,
        };
        let mut is_new = self.note(
            None,
            own.map(|reason| (Status::Skipped(reason.clone()), Vec::new())),
        );
        for Outcome {
            id,
            status,
            changes,
            ..
        } in &outcome.resources
        {
            let is_wrong = matches!(status, Status::Failed { .. })
                || changes_remain && *status == Status::Changed;
            is_new |= self.note(
                Some(id.clone()),
                is_wrong.then(|| (status.clone(), changes.clone())),
            );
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
