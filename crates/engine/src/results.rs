//! The outcomes of one host's resources, as they come in.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use kst_core::{HostName, ResourceId};
use kst_system::controller::decrypted_texts;
use kst_world::{Failure, HostConnection, World};

use crate::graph::{Choice, HostGraph, NodeId};
use crate::journal::RunId;
use crate::redact::{Exposure, Scrubber};
use crate::state::{Ending, Progress, RunState};
use crate::stop::Stop;
use crate::{Event, HostOutcome, HostStatus, Outcome, Status, Timing};

pub struct HostResults<'a> {
    state: &'a RunState,
    pub name: &'a HostName,
    pub part: &'a HostGraph,
    pub scrubber: Arc<Scrubber>,
    outcomes: HashMap<NodeId, Outcome>,
    /// What resources did before they were given another turn.
    earlier_turns: HashMap<NodeId, Outcome>,
    /// Resources that are done, and that other hosts wait for.
    unpublished: Vec<NodeId>,
    /// Resources whose changes have been sent, with no answer yet.
    pub in_flight: HashSet<NodeId>,
    /// Why resources were skipped for another host's sake.
    held_up: Option<Arc<str>>,
    /// Of resources that the states do not declare: pruned, or rolled back on request.
    pub more: Vec<Outcome>,
    pub run: Option<RunId>,
    pub leftovers: Vec<ResourceId>,
    pub rollback: Option<Vec<Outcome>>,
    pub warnings: Vec<String>,
    pub timings: Vec<Timing>,
}

/// The results of a host between two rounds.
pub struct EarlierResults {
    outcomes: Vec<Outcome>,
    held_up: Option<Arc<str>>,
    run: Option<RunId>,
    warnings: Vec<String>,
    timings: Vec<Timing>,
}

impl<'a> HostResults<'a> {
    pub fn pause(self) -> EarlierResults {
        let Self {
            outcomes,
            held_up,
            run,
            warnings,
            timings,
            ..
        } = self;
        EarlierResults {
            outcomes: outcomes.into_values().collect(),
            held_up,
            run,
            warnings,
            timings,
        }
    }

    pub fn resume(
        &mut self,
        EarlierResults {
            outcomes,
            held_up,
            run,
            warnings,
            timings,
        }: EarlierResults,
    ) {
        let placed = outcomes
            .into_iter()
            .filter_map(|outcome| Some((self.part.find(&outcome.id)?, outcome)));
        self.outcomes = placed.collect();
        (self.held_up, self.run, self.warnings, self.timings) = (held_up, run, warnings, timings);
    }

    pub fn has_changes(&self) -> bool {
        self.all()
            .any(|outcome| outcome.status == Status::Changed || outcome.has_failed())
            || self.run.is_some()
    }

    pub fn new(state: &'a RunState, name: &'a HostName) -> Self {
        let part = &state.graph().hosts[name];
        Self {
            state,
            name,
            part,
            scrubber: Arc::new(Scrubber::of_host(part, &[])),
            outcomes: HashMap::with_capacity(part.order.len()),
            earlier_turns: HashMap::new(),
            unpublished: Vec::new(),
            in_flight: HashSet::default(),
            held_up: None,
            more: Vec::new(),
            run: None,
            leftovers: Vec::new(),
            rollback: None,
            warnings: Vec::new(),
            timings: Vec::new(),
        }
    }

    /// From now on, output is also kept free of the files that have been decrypted for this host.
    pub fn hide_decrypted(&mut self, connection: &HostConnection) {
        let decrypted = decrypted_texts(connection);
        if !decrypted.is_empty() {
            self.scrubber = Arc::new(Scrubber::of_host(self.part, &decrypted));
        }
    }

    /// The changes have been made, so a record of them that cannot be written is only a warning.
    pub fn warn_if_unwritten(
        &mut self,
        what: &str,
        written: Result<(), Failure>,
    ) -> Result<(), Stop> {
        match written {
            Err(lost) if lost.is_link_lost() => return Err(lost.into()),
            Err(failure) => self
                .warnings
                .push(format!("{what} is not up to date: {}", failure.message)),
            Ok(()) => {}
        }
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &Outcome> {
        self.part
            .order
            .iter()
            .filter_map(|node| self.outcomes.get(node))
            .chain(&self.more)
    }

    /// The ids of the resources that have failed.
    pub fn failed(&self) -> Vec<String> {
        self.all()
            .filter(|outcome| outcome.has_failed())
            .map(|outcome| outcome.id.to_string())
            .collect()
    }

    pub fn blank(&self, node: NodeId, status: Status) -> Outcome {
        Outcome::new(self.state.graph()[node].id().clone(), status)
    }

    pub fn outcome(&self, node: NodeId) -> Option<&Outcome> {
        self.outcomes.get(&node)
    }

    pub fn record(&mut self, node: NodeId, mut outcome: Outcome, ending: Ending) {
        let graph = self.state.graph();
        self.state.advance(node, Progress::Done(ending));
        self.in_flight.remove(&node);
        if graph
            .later(node)
            .any(|(later, _)| graph[later].host != *self.name)
        {
            self.unpublished.push(node);
        }
        if let Some(first) = self.earlier_turns.remove(&node) {
            outcome = combined(first, outcome);
        }
        if self.state.run.selection.of(node) != Choice::Omit {
            self.state.run.listener.on_event(Event::Done {
                host: self.name,
                outcome: &outcome,
            });
            self.outcomes.insert(node, outcome);
        }
    }

    /// Records a resource that is as declared, or in a plan will be.
    pub fn converged(&mut self, node: NodeId, outcome: Outcome) {
        let ending = Ending::Converged {
            changed: outcome.status == Status::Changed,
            certain: outcome.doubt.is_none(),
        };
        self.record(node, outcome, ending);
    }

    /// Makes a resource pending again. Its next outcome will include what it has changed so far.
    pub fn reopen(&mut self, node: NodeId) {
        self.state.advance(node, Progress::Pending);
        self.in_flight.remove(&node);
        if let Some(outcome) = self.outcomes.remove(&node) {
            self.earlier_turns.insert(node, outcome);
        }
    }

    /// Records a resource that was skipped for a reason of its own, and so holds up its dependents.
    pub fn withhold(&mut self, node: NodeId, outcome: Outcome) {
        let cause = format!("{} was skipped", outcome.id);
        self.record(
            node,
            outcome,
            Ending::NotConverged(cause.into(), self.name.clone()),
        );
    }

    /// Records a resource whose change got no turn.
    pub fn postpone(&mut self, node: NodeId, reason: &str) {
        let outcome = Outcome {
            postponed: true,
            ..self.blank(node, Status::Skipped(reason.into()))
        };
        self.withhold(node, outcome);
    }

    /// Skips a resource, and with it its dependents, for a reason that arose on `origin`.
    pub fn skip(&mut self, node: NodeId, cause: Arc<str>, origin: HostName) {
        let reason = if origin == *self.name {
            cause.to_string()
        } else {
            format!("on {origin}, {cause}")
        };
        if origin != *self.name {
            self.held_up.get_or_insert_with(|| reason.as_str().into());
        }
        self.record(
            node,
            self.blank(node, Status::Skipped(reason)),
            Ending::NotConverged(cause, origin),
        );
    }

    pub fn fail(&mut self, node: NodeId, attempt: Outcome, failure: &Failure, exposure: Exposure) {
        let declaration = &self.state.graph()[node].declaration;
        let place = self.state.run.sources.locate(declaration.span);
        let mut outcome = Outcome {
            status: self.scrubber.failed(failure, exposure, place),
            doubt: None,
            waits_for: Vec::new(),
            ..attempt
        };
        let ending = match &outcome.status {
            Status::Failed {
                message,
                output,
                place,
            } if declaration.may_fail => {
                let said = output
                    .lines()
                    .last()
                    .map(|line| format!(": {line}"))
                    .unwrap_or_default();
                outcome
                    .warnings
                    .push(format!("failed at {place}: {message}{said}"));
                outcome.status =
                    Status::Skipped("it failed, and `on_failure` is \"continue\"".into());
                Ending::Tolerated
            }
            _ => Ending::NotConverged(format!("{} failed", outcome.id).into(), self.name.clone()),
        };
        self.record(node, outcome, ending);
    }

    /// Lets other hosts go on from what is done. `world` is what their questions are answered from.
    pub fn publish(&mut self, world: Option<&World>) {
        if !self.unpublished.is_empty() {
            self.state
                .publish(self.name, std::mem::take(&mut self.unpublished), world);
        }
    }

    pub fn finish(mut self, stop: Option<Stop>) -> HostOutcome {
        let status = match stop {
            Some(stop) => self.abandon(stop),
            None => self.status(),
        };
        self.publish(None);
        if status.is_failure() {
            self.state.count_failed_host();
        }
        let resources = self
            .part
            .order
            .iter()
            .filter_map(|node| self.outcomes.remove(node))
            .chain(self.more)
            .collect();
        let Self {
            run,
            leftovers,
            rollback,
            warnings,
            timings,
            ..
        } = self;
        HostOutcome {
            name: self.name.clone(),
            status,
            resources,
            run,
            leftovers,
            rollback,
            warnings,
            timings,
        }
    }

    fn status(&self) -> HostStatus {
        let any = |test: fn(&Status) -> bool| self.all().any(|outcome| test(&outcome.status));
        if let Some(mistake) = self.state.round.refusals.get(self.name) {
            return HostStatus::Failed(Some(self.scrubber.scrub(mistake)));
        }
        match &self.held_up {
            _ if any(|status| matches!(status, Status::Failed { .. })) => HostStatus::Failed(None),
            _ if any(|status| *status == Status::Changed) => HostStatus::Changed,
            Some(reason) => HostStatus::Skipped(reason.to_string()),
            None => HostStatus::Unchanged,
        }
    }

    /// Gives every open resource an end, so that no other host waits for it.
    fn abandon(&mut self, stop: Stop) -> HostStatus {
        let begun = self.all().next().is_some() || !self.in_flight.is_empty();
        let (cause, status) = match stop {
            Stop::NotStarted(reason) => ("the run did not start", HostStatus::Skipped(reason)),
            Stop::Unreachable(reason) => ("the connection failed", HostStatus::Unreachable(reason)),
            Stop::Broken(reason) => ("the run broke off", HostStatus::Failed(Some(reason))),
            Stop::Interrupted if begun => (
                "the run was interrupted",
                HostStatus::Failed(Some("interrupted".into())),
            ),
            Stop::Interrupted => (
                "the run was interrupted",
                HostStatus::Skipped("interrupted".into()),
            ),
        };
        let unsure = Failure::new(format!(
            "{cause} during this change; the next run finishes it"
        ));
        for &node in &self.part.order {
            if self.in_flight.contains(&node) {
                self.fail(
                    node,
                    self.blank(node, Status::Changed),
                    &unsure,
                    Exposure::Open,
                );
            } else if matches!(self.state.progress(node), Progress::Done(_)) {
                continue;
            } else if begun {
                self.skip(node, cause.into(), self.name.clone());
            } else {
                self.state.advance(
                    node,
                    Progress::Done(Ending::NotConverged(cause.into(), self.name.clone())),
                );
                self.unpublished.push(node);
            }
        }
        status
    }
}

/// One outcome for two turns of a resource.
fn combined(first: Outcome, mut second: Outcome) -> Outcome {
    if first.status != Status::Changed {
        return second;
    }
    if second.status == Status::Unchanged {
        second.status = Status::Changed;
    }
    let mut changes = first.changes;
    changes.retain(|change| {
        second
            .changes
            .iter()
            .all(|later| later.attribute != change.attribute)
    });
    second.changes.splice(..0, changes);
    let mut warnings = first.warnings;
    warnings.retain(|warning| !second.warnings.contains(warning));
    second.warnings.splice(..0, warnings);
    second.is_irreversible |= first.is_irreversible;
    second
}
