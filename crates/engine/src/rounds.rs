//! Choosing the resources of a round.
//!
//! Code that waits for a probe is one node of the graph. A run first comes to such nodes and to what they need, then has
//! the states evaluated again with the answers, and goes on in the new graph. Its last round comes to all that is left.

use foldhash::HashSet;
use kst_core::HostName;
use kst_core::catalog::Relation;
use kst_core::schema::Role;

use crate::graph::{Choice, Graph, NodeId, Origin};
use crate::state::{Progress, RunState};

/// The resources of the next round on these hosts. None if that is the last.
pub fn next(state: &RunState, hosts: &[HostName]) -> Option<HashSet<NodeId>> {
    let graph = state.graph();
    let is_open = |node: &NodeId| {
        state.run.selection.of(*node) != Choice::Omit && state.progress(*node) == Progress::Pending
    };
    let orders: Vec<_> = hosts.iter().map(|host| &graph.hosts[host].order).collect();
    let nodes = || orders.iter().copied().flatten().copied();
    let waiting: Vec<_> = nodes()
        .filter(|node| graph[*node].is_waiting() && is_open(node))
        .collect();
    if waiting.is_empty() {
        return None;
    }
    let open: HashSet<_> = nodes().filter(is_open).collect();
    let blocked = blocked(graph, &waiting);
    let askable: Vec<_> = waiting
        .into_iter()
        .filter(|node| !blocked.contains(node))
        .collect();
    let with_answers = |chosen: HashSet<NodeId>| {
        let is_met = |node: NodeId, met: &HashSet<NodeId>| {
            graph
                .earlier(node)
                .all(|(it, _)| !open.contains(&it) || met.contains(&it))
        };
        let mut met = chosen.clone();
        for probe in nodes().filter(|node| graph[*node].declaration.schema.role == Role::Probe) {
            if is_met(probe, &met) {
                met.insert(probe);
            }
        }
        let ready = askable.iter().copied().filter(|node| is_met(*node, &met));
        with_needs(graph, chosen.into_iter().chain(ready).collect(), &open)
    };

    // Probes that wait for nothing come first, so that an assertion about them holds before anything changes.
    let round = with_answers(HashSet::default());
    if !round.is_empty() {
        return Some(round);
    }
    // States may rely on their order without saying so. So each host goes through its own, up to what waits.
    let mut chosen = Vec::new();
    for order in &orders {
        let pending = || order.iter().copied().filter(|node| open.contains(node));
        if let Some(first) =
            pending().find(|node| graph[*node].is_waiting() && !blocked.contains(node))
        {
            let earlier = pending().take_while(|node| !graph[*node].is_waiting());
            chosen.extend(
                earlier
                    .filter(|node| !blocked.contains(node))
                    .chain([first]),
            );
        }
    }
    Some(with_answers(with_needs(graph, chosen, &open))).filter(|round| !round.is_empty())
}

/// These resources, and those of the `open` ones that must be in the same round.
fn with_needs(graph: &Graph, mut nodes: Vec<NodeId>, open: &HashSet<NodeId>) -> HashSet<NodeId> {
    let mut found = HashSet::default();
    while let Some(node) = nodes.pop() {
        if open.contains(&node) && found.insert(node) {
            nodes.extend(graph.earlier(node).map(|(earlier, _)| earlier));
            nodes.extend(graph.turns_covering(node).chain(graph.runs_before(node)));
        }
    }
    found
}

/// The resources that need one of the `waiting` nodes, in the sense of [`with_needs`].
fn blocked(graph: &Graph, waiting: &[NodeId]) -> HashSet<NodeId> {
    let later = |node| graph.later(node).map(|(later, _)| later);
    let (mut found, mut nodes) = (
        HashSet::default(),
        Vec::from_iter(waiting.iter().copied().flat_map(later)),
    );
    while let Some(node) = nodes.pop() {
        if !found.insert(node) {
            continue;
        }
        let runners = graph
            .earlier(node)
            .filter(|(_, edge)| matches!(edge.origin, Origin::Declared(Relation::RunBefore)));
        nodes.extend(later(node).chain(runners.map(|(runner, _)| runner)));
        if graph[node].is_turn() {
            nodes.extend(graph.triggers(node).iter().map(|trigger| trigger.source));
        }
    }
    found
}
