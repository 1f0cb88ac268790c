//! Which resources may make their changes together.

use foldhash::{HashMap, HashSet};
use kst_world::Action;

use crate::decide::Proposal;
use crate::graph::{Graph, HostGraph, NodeId};
use crate::state::{Ending, Progress, RunState};

/// The resources of a host by their batch key.
pub struct Groups<'a> {
    state: &'a RunState,
    by_key: HashMap<String, Vec<NodeId>>,
    /// Resources that failed together with others, and are now tried alone.
    pub solo: HashSet<NodeId>,
}

impl<'a> Groups<'a> {
    pub fn new(state: &'a RunState, host: &HostGraph) -> Self {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::default();
        for &node in &host.order {
            if let Some(key) = state.graph()[node]
                .resource
                .as_ref()
                .and_then(|resource| resource.batch_key())
            {
                by_key.entry(key).or_default().push(node);
            }
        }
        Self {
            state,
            by_key,
            solo: HashSet::default(),
        }
    }

    pub fn with_key(&self, key: &str) -> Vec<NodeId> {
        self.by_key.get(key).cloned().unwrap_or_default()
    }

    pub fn can_share(&self, node: NodeId) -> bool {
        !self.solo.contains(&node) && !concerns_other_hosts(self.state.graph(), node)
    }

    /// Whether a resource can be decided now, ahead of its turn, to join another's step.
    pub fn can_join(&self, node: NodeId, step_has_task: bool) -> bool {
        let (state, graph) = (self.state, self.state.graph());
        let has_converged = |earlier: NodeId| {
            // A task's effects are not foreseen, so nothing in its step may wait for it.
            let is_in_step =
                step_has_task && matches!(state.progress(earlier), Progress::Queued(_));
            !is_in_step
                && !matches!(
                    state.ending(earlier, &graph[node].host),
                    Some(Ending::NotConverged(..))
                )
        };
        state.progress(node) == Progress::Pending
            && state.will_run(node)
            && self.can_share(node)
            && state.is_ready(node)
            && state.turns_to_begin(node).next().is_none()
            && graph
                .earlier(node)
                .all(|(earlier, _)| has_converged(earlier))
    }
}

/// Whether a decision made on top of queued changes can simply join them.
pub fn can_queue(graph: &Graph, node: NodeId, proposal: &Proposal) -> bool {
    proposal.certain && (proposal.decision.changes.is_empty() || !concerns_other_hosts(graph, node))
}

/// The same for the queue of file operations.
pub fn can_queue_as_files(graph: &Graph, node: NodeId, proposal: &Proposal) -> bool {
    can_queue(graph, node, proposal)
        && proposal
            .decision
            .actions
            .iter()
            .all(|action| matches!(action, Action::File(_)))
}

fn concerns_other_hosts(graph: &Graph, node: NodeId) -> bool {
    graph[node].declaration.at_once.is_some()
        || graph
            .subscribers(node)
            .iter()
            .any(|trigger| graph[trigger.subscriber].host != graph[node].host)
}
