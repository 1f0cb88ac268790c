//! Cycles among the declared edges, and the words for an edge.

use std::collections::{HashMap, HashSet, VecDeque};

use kst_core::Diagnostic;
use kst_core::catalog::Relation;
use petgraph::algo::kosaraju_scc;

use super::{Edge, Graph, NodeId, Origin};

/// A cycle longer than this is shown by its start.
const MOST_SHOWN: usize = 50;

/// Whether these edges only confirm the source order, which rules out a cycle at little cost.
pub(super) fn all_point_forward(mut arrows: impl Iterator<Item = (NodeId, NodeId)>) -> bool {
    arrows.all(|(from, to)| from < to)
}

/// One error for each knot, showing a shortest cycle through its first resource.
pub(super) fn report(graph: &Graph) -> Vec<Diagnostic> {
    if all_point_forward(graph.arrows()) {
        return Vec::new();
    }
    let mut cycles = Vec::new();
    for knot in kosaraju_scc(&graph.inner) {
        let Some(&start) = knot.iter().min() else {
            continue;
        };
        if knot.len() > 1 || graph.inner.contains_edge(start, start) {
            let members: HashSet<_> = knot.into_iter().collect();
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

/// An edge with its two ends.
pub type Step<'a> = (NodeId, NodeId, &'a Edge);

impl Graph {
    /// A shortest chain of one or more edges, through allowed resources only.
    pub fn route(
        &self,
        start: NodeId,
        goal: NodeId,
        allowed: impl Fn(NodeId) -> bool,
    ) -> Option<Vec<Step<'_>>> {
        let mut reached_by: HashMap<NodeId, Step> = HashMap::new();
        let mut open = VecDeque::from([start]);
        while let Some(node) = open.pop_front().filter(|_| !reached_by.contains_key(&goal)) {
            for (later, edge) in self.later(node).filter(|(later, _)| allowed(*later)) {
                reached_by.entry(later).or_insert_with(|| {
                    open.push_back(later);
                    (node, later, edge)
                });
            }
        }
        let previous =
            |&(from, _, _): &Step| reached_by.get(&from).filter(|_| from != start).copied();
        let mut route: Vec<_> =
            std::iter::successors(Some(*reached_by.get(&goal)?), previous).collect();
        route.reverse();
        Some(route)
    }
}

impl Edge {
    /// Why `from` converges before `to`.
    pub fn describe(&self, from: &str, to: &str) -> String {
        let (first, then) = if self.reversed {
            (to, from)
        } else {
            (from, to)
        };
        let reason = match &self.origin {
            Origin::Declared(Relation::Reference) => format!("{then} refers to {first}"),
            Origin::Declared(Relation::Requires) => format!("{then} requires {first}"),
            Origin::Declared(Relation::Before) => format!("{first} comes before {then}"),
            Origin::Declared(Relation::RunBefore) => format!("{first} runs before {then} changes"),
            Origin::Evident(thing) => format!("{then} needs {thing}, which {first} manages"),
            Origin::Foresight(watched) => {
                format!("{then} runs before {watched}, which waits for {first}")
            }
        };
        if self.reversed {
            format!("{reason}, and both are absent")
        } else {
            reason
        }
    }
}
