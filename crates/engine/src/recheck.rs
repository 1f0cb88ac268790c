//! Looking again, before a converge ends, at what a later package or command may have changed.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use kst_core::catalog::Relation;
use kst_resource::Footprint;

use crate::Status;
use crate::constraints::is_command;
use crate::decide::Verdict;
use crate::graph::{NodeId, Origin};
use crate::observer::Stage;
use crate::planner::Planner;
use crate::stop::Stop;
use crate::verify::still_differs;

/// Time is counted in epochs. One ends with each job that may have changed more than its own resources.
#[derive(Default)]
pub struct Recheck {
    /// For each epoch that has ended, the first position whose resource that job may have changed.
    reaches: Vec<usize>,
    /// The epoch in which a resource was last seen as declared, unless that was the first.
    seen: HashMap<NodeId, usize>,
    /// Commands that have run. Their guards may ask for that every time.
    has_run: HashSet<NodeId>,
    repaired: HashSet<NodeId>,
}

impl Recheck {
    pub fn new(planner: &Planner) -> Self {
        let (results, graph) = (&planner.results, planner.state.graph());
        // In an earlier round.
        let has_run = |node: &NodeId| {
            is_command(&graph[*node])
                && results
                    .outcome(*node)
                    .is_some_and(|it| it.status == Status::Changed)
        };
        Self {
            has_run: results.part.order.iter().copied().filter(has_run).collect(),
            ..Self::default()
        }
    }

    pub fn end_epoch(&mut self, first_reached: usize) {
        self.reaches.push(first_reached);
    }

    pub fn note_seen(&mut self, node: NodeId) {
        if !self.reaches.is_empty() {
            self.seen.insert(node, self.reaches.len());
        }
    }

    pub fn note_run(&mut self, node: NodeId) {
        self.has_run.insert(node);
    }

    /// Makes the resources that differ again pending, with those that react to them. One that has been repaired
    /// before fails instead, so that two which undo each other come to an end.
    pub async fn reopen(
        &mut self,
        planner: &mut Planner<'_, '_>,
    ) -> Result<IndexSet<NodeId>, Stop> {
        let (state, graph) = (planner.state, planner.state.graph());
        let (stale, mut reopened) = (self.stale(planner), IndexSet::new());
        if stale.is_empty() || !planner.results.failed().is_empty() {
            return Ok(reopened);
        }
        planner.observer.begin_recheck();
        stale.iter().for_each(|node| state.forget_built(*node));
        for (place, &node) in stale.iter().enumerate() {
            self.note_seen(node);
            let verdict = planner
                .observer
                .verdict(node, Stage::Recheck(&stale[place + 1..]))
                .await?;
            let Verdict::Decided(proposal) = verdict else {
                continue;
            };
            let Some(change) = proposal.decision.changes.first() else {
                continue;
            };
            if self.repaired.insert(node) {
                tracing::info!(host = %planner.results.name, "{} differs again", graph[node].id());
                reopened.insert(node);
            } else {
                planner.results.reopen(node);
                planner.fail_unstarted(node, &still_differs(change));
            }
        }
        let mut next = 0;
        while let Some(&node) = reopened.get_index(next) {
            let subscribers = graph
                .subscribers(node)
                .iter()
                .map(|trigger| trigger.subscriber);
            let runners = graph
                .earlier(node)
                .filter(|(_, edge)| matches!(edge.origin, Origin::Declared(Relation::RunBefore)));
            let is_own = |other: &NodeId| {
                graph[*other].host == graph[node].host && state.progress(*other).has_converged()
            };
            reopened.extend(
                subscribers
                    .chain(runners.map(|(runner, _)| runner))
                    .filter(is_own),
            );
            next += 1;
        }
        reopened
            .iter()
            .for_each(|node| planner.results.reopen(*node));
        Ok(reopened)
    }

    /// The resources that a job has reached since they were last seen.
    fn stale(&self, planner: &Planner) -> Vec<NodeId> {
        let mut reached_since = self.reaches.clone();
        for epoch in (1..reached_since.len()).rev() {
            reached_since[epoch - 1] = reached_since[epoch - 1].min(reached_since[epoch]);
        }
        let graph = planner.state.graph();
        let mut stale = Vec::new();
        for (position, &node) in planner.results.part.order.iter().enumerate() {
            let seen = self.seen.get(&node).copied().unwrap_or_default();
            let is_as_declared =
                |status: &Status| matches!(status, Status::Changed | Status::Unchanged);
            if reached_since
                .get(seen)
                .is_some_and(|first| *first <= position)
                && planner
                    .results
                    .outcome(node)
                    .is_some_and(|outcome| is_as_declared(&outcome.status))
                && graph[node].kind.footprint != Footprint::ReadOnly
                && graph.runs_before(node).next().is_none()
                // A later step may undo an earlier one on purpose, as a start does a stop.
                && !graph.later(node).any(|(_, edge)| edge.is_step())
                && !self.has_run.contains(&node)
            {
                stale.push(node);
            }
        }
        stale
    }
}
