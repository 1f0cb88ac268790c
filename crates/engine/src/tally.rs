//! The outcomes of one host's resources, as they come in.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use kst_core::{HostName, ResourceId};
use kst_system::controller::decrypted_texts;
use kst_world::{Failure, HostConnection, World};

use super::board::{Board, Ending, Progress};
use super::secrecy::{Exposure, Scrubber, WITHHELD_OUTPUT};
use super::{Event, HostOutcome, HostStatus, Outcome, Status};
use crate::graph::{Choice, HostGraph, NodeId};
use crate::journal::RunId;

/// Why a host's walk ended early.
#[derive(Debug)]
pub(super) enum Stop {
    NotStarted(String),
    Unreachable(String),
    /// The lock was refused, or the link was lost.
    Broken(String),
    Interrupted,
}

/// A failure that is no one resource's.
impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Broken(failure.message)
    }
}

pub(super) struct Tally<'a> {
    board: &'a Board,
    pub name: &'a HostName,
    pub part: &'a HostGraph,
    pub scrubber: Scrubber,
    outcomes: HashMap<NodeId, Outcome>,
    /// Settled resources that other hosts wait for.
    unannounced: Vec<NodeId>,
    /// Resources whose actions have been sent, with no answer yet.
    pub in_flight: Vec<NodeId>,
    /// Why resources were skipped for another host's sake.
    held_up: Option<Arc<str>>,
    /// Of resources that the states do not declare: pruned, or rolled back on request.
    pub more: Vec<Outcome>,
    pub run: Option<RunId>,
    pub leftovers: Vec<ResourceId>,
    pub rollback: Option<Vec<Outcome>>,
    pub warnings: Vec<String>,
}

impl<'a> Tally<'a> {
    pub fn new(board: &'a Board, name: &'a HostName) -> Self {
        let part = &board.graph().hosts[name];
        let scrubber = Scrubber::of_host(part, &[]);
        let outcomes = HashMap::with_capacity(part.order.len());
        let (unannounced, in_flight, held_up, more, run, leftovers, rollback, warnings) =
            Default::default();
        Self {
            board,
            name,
            part,
            scrubber,
            outcomes,
            unannounced,
            in_flight,
            held_up,
            more,
            run,
            leftovers,
            rollback,
            warnings,
        }
    }

    /// From now on, output is also kept free of the files that have been decrypted for this host.
    pub fn hide_decrypted(&mut self, connection: &HostConnection) {
        let decrypted = decrypted_texts(connection);
        if !decrypted.is_empty() {
            self.scrubber = Scrubber::of_host(self.part, &decrypted);
        }
    }

    /// The changes have been made, so a record of them that cannot be written is only a warning.
    pub fn note_unwritten(&mut self, book: &str, written: Result<(), Failure>) -> Result<(), Stop> {
        match written {
            Err(lost) if lost.is_link_lost() => return Err(lost.into()),
            Err(failure) => self
                .warnings
                .push(format!("{book} is not up to date: {}", failure.message)),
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
        Outcome::new(self.board.graph()[node].id().clone(), status)
    }

    pub fn settle(&mut self, node: NodeId, outcome: Outcome, ending: Ending) {
        let graph = self.board.graph();
        self.board.advance(node, Progress::Settled(ending));
        if graph
            .later(node)
            .any(|(later, _)| graph[later].host != *self.name)
        {
            self.unannounced.push(node);
        }
        if self.board.run.selection.of(node) != Choice::Omit {
            self.board.run.listener.hear(Event::Settled {
                host: self.name,
                outcome: &outcome,
            });
            self.outcomes.insert(node, outcome);
        }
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
        self.settle(
            node,
            self.blank(node, Status::Skipped(reason)),
            Ending::Unmet(cause, origin),
        );
    }

    pub fn fail(&mut self, node: NodeId, attempt: Outcome, failure: &Failure, exposure: Exposure) {
        let output = match exposure {
            Exposure::Guarded if !failure.output.is_empty() => WITHHELD_OUTPUT.into(),
            _ => self.scrubber.scrub(&failure.output),
        };
        let place = self
            .board
            .run
            .sources
            .locate(self.board.graph()[node].declaration.span);
        let status = Status::Failed {
            message: self.scrubber.scrub(&failure.message),
            output,
            place,
        };
        let ending = Ending::Unmet(format!("{} failed", attempt.id).into(), self.name.clone());
        self.settle(
            node,
            Outcome {
                status,
                doubt: None,
                ..attempt
            },
            ending,
        );
    }

    /// Lets other hosts go on from what has settled. `world` is what their questions are answered from.
    pub fn announce(&mut self, world: Option<&World>) {
        if self.unannounced.is_empty() {
            return;
        }
        if let Some(world) = world {
            self.board.show(self.name, world.clone());
        }
        for node in self.unannounced.drain(..) {
            if let Progress::Settled(ending) = self.board.progress(node) {
                self.board.advance(node, Progress::Announced(ending));
            }
        }
        self.board.news.send_replace(());
    }

    pub fn wind_up(mut self, stop: Option<Stop>) -> HostOutcome {
        let status = match stop {
            Some(stop) => self.abandon(stop),
            None => self.status(),
        };
        self.announce(None);
        if status.is_failure() {
            self.board.count_failed_host();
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
            timings: Vec::new(),
        }
    }

    fn status(&self) -> HostStatus {
        let any = |test: fn(&Status) -> bool| self.all().any(|outcome| test(&outcome.status));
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
        for node in std::mem::take(&mut self.in_flight) {
            if matches!(
                self.board.progress(node),
                Progress::Pending | Progress::Queued(_)
            ) {
                self.fail(
                    node,
                    self.blank(node, Status::Changed),
                    &unsure,
                    Exposure::Open,
                );
            }
        }
        for &node in &self.part.order {
            match self.board.progress(node) {
                Progress::Settled(_) | Progress::Announced(_) => {}
                _ if begun => self.skip(node, cause.into(), self.name.clone()),
                _ => self.board.advance(
                    node,
                    Progress::Announced(Ending::Unmet(cause.into(), self.name.clone())),
                ),
            }
        }
        self.board.news.send_replace(());
        status
    }
}
