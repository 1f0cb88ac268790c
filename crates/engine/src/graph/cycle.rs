//! Cycles among the declared edges.

use std::collections::HashSet;

use kst_core::Diagnostic;
use petgraph::algo::kosaraju_scc;

use super::{Graph, NodeId, Step};

/// A cycle longer than this is shown by its start.
const MOST_SHOWN: usize = 50;

/// Whether these edges only confirm the source order, which rules out a cycle at little cost.
pub(super) fn all_point_forward(mut ends: impl Iterator<Item = (NodeId, NodeId)>) -> bool {
    ends.all(|(from, to)| from < to)
}

/// One error for each strongly connected component, showing a shortest cycle through its first resource.
pub(super) fn report(graph: &Graph) -> Vec<Diagnostic> {
    if all_point_forward(graph.ends()) {
        return Vec::new();
    }
    let mut cycles = Vec::new();
    for component in kosaraju_scc(&graph.edges) {
        let Some(&start) = component.iter().min() else {
            continue;
        };
        if component.len() > 1 || graph.edges.contains_edge(start, start) {
            let members: HashSet<_> = component.into_iter().collect();
            cycles.extend(
                graph
                    .route(start, start, |node| members.contains(&node))
                    .map(|cycle| (start, cycle)),
            );
        }
    }
    cycles.sort_by_key(|(start, _)| *start);
    cycles
        .iter()
        .map(|(start, cycle)| describe(graph, *start, cycle))
        .collect()
}

fn describe(graph: &Graph, start: NodeId, cycle: &[Step]) -> Diagnostic {
    let name = |node: NodeId| graph[node].reference().seen_from(&graph[start].host);
    let shown = &cycle[..cycle.len().min(MOST_SHOWN)];
    let mut chain: Vec<_> = shown.iter().map(|(from, _, _)| name(*from)).collect();
    chain
        .extend((shown.len() < cycle.len()).then(|| format!("{} more", cycle.len() - shown.len())));
    let error = Diagnostic::error(format!(
        "these resources wait for each other in a cycle: {} → {}",
        chain.join(" → "),
        name(start)
    ));
    let error = shown.iter().fold(error, |error, &(from, to, edge)| {
        error.label(edge.span, edge.describe(&name(from), &name(to)))
    });
    error.help("remove one of these edges; a reference in any attribute is an edge too")
}
