//! The edges that keep a rolling turn whole, and short.

use foldhash::HashSet;
use indexmap::IndexSet;

use super::edge::Candidate;
use super::{Graph, NodeId, Origin};

fn turns(graph: &Graph) -> impl Iterator<Item = NodeId> {
    graph.nodes().filter(|node| graph[*node].is_turn())
}

fn covered(graph: &Graph, turn: NodeId) -> IndexSet<NodeId> {
    graph.triggers(turn).iter().map(|it| it.source).collect()
}

/// A turn lasts until the restarts that its changes call for are done.
pub(super) fn endings(graph: &Graph) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for turn in turns(graph) {
        let mut members = covered(graph, turn);
        let mut next = 0;
        while let Some(&member) = members.get_index(next) {
            for node in graph.subscribers(member).iter().map(|it| it.subscriber) {
                if graph[node].host == graph[turn].host
                    && !graph[node].is_turn()
                    && members.insert(node)
                {
                    let span = graph[turn].declaration.span;
                    candidates.push(graph.oriented(node, turn, Origin::WithinTurn, span));
                }
            }
            next += 1;
        }
    }
    candidates
}

/// A turn begins only after what it requires itself, and after all that it needs from other hosts: those may be
/// waiting for the same turn.
pub(super) fn inputs(graph: &Graph) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for turn in turns(graph) {
        let covered = covered(graph, turn);
        let mut inputs: IndexSet<_> = graph
            .earlier(turn)
            .filter(|(node, edge)| {
                !covered.contains(node) && !matches!(edge.origin, Origin::WithinTurn)
            })
            .map(|(node, _)| node)
            .collect();
        let (mut open, mut seen) = (vec![turn], HashSet::default());
        while let Some(node) = open.pop() {
            if graph[node].host != graph[turn].host {
                inputs.insert(node);
            } else if seen.insert(node) {
                open.extend(graph.earlier(node).map(|(earlier, _)| earlier));
            }
        }
        for &input in &inputs {
            for &node in &covered {
                let origin = Origin::TurnInput(graph[turn].id().clone());
                candidates.push(graph.oriented(input, node, origin, graph[turn].declaration.span));
            }
        }
    }
    candidates
}
