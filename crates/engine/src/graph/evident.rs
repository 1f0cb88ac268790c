//! The edges that go without saying. Each gives way where it would close a cycle.

use foldhash::{HashMap, HashSet};
use kst_resource::{Claim, Thing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::claims::Claimant;
use super::edge::Candidate;
use super::{Graph, HostGraph, NodeId, Origin, cycle, turns};

pub(super) fn add(graph: &mut Graph) {
    let from_claims = graph
        .hosts
        .values()
        .flat_map(|host| from_claims(graph, host))
        .collect();
    add_unless_cyclic(graph, from_claims);
    add_unless_cyclic(graph, from_run_before(graph));
    add_unless_cyclic(graph, turns::endings(graph));
    add_unless_cyclic(graph, turns::inputs(graph));
}

fn from_claims(graph: &Graph, host: &HostGraph) -> Vec<Candidate> {
    let claim_of = |claimant: &Claimant| {
        &graph[host.node(claimant.position)].links.things[claimant.link].claim
    };
    let mut candidates = Vec::new();
    // Files of one directory tend to be declared together, and share one look-up.
    let (mut last_parent, mut above) = (None, None);
    // A file may have thousands of edits, which must not each search through all the others.
    let mut not_contributing: HashMap<&Thing, Vec<&Claimant>> = HashMap::default();
    for node in host.indices.clone().map(NodeId::new) {
        for link in &graph[node].links.things {
            let mut wait_for = |claimant: &Claimant, thing: Thing| {
                let earlier = host.node(claimant.position);
                if earlier != node {
                    candidates.push(graph.oriented(
                        earlier,
                        node,
                        Origin::Evident(thing),
                        graph[node].span_of(link),
                    ));
                }
            };
            let claimants = || host.claims.on(&link.thing).iter();
            match link.claim {
                Claim::Uses => {
                    claimants().for_each(|claimant| wait_for(claimant, link.thing.clone()))
                }
                Claim::Contributes => {
                    let others = || {
                        claimants()
                            .filter(|other| *claim_of(other) != Claim::Contributes)
                            .collect()
                    };
                    let others = not_contributing.entry(&link.thing).or_insert_with(others);
                    others
                        .iter()
                        .for_each(|claimant| wait_for(claimant, link.thing.clone()));
                }
                Claim::Holds => {
                    let makers = claimants().filter(|other| *claim_of(other) == Claim::Makes);
                    makers.for_each(|claimant| wait_for(claimant, link.thing.clone()));
                }
                Claim::Owns | Claim::Shares(_) | Claim::Makes => {}
            }
            let Thing::Path(path) = &link.thing else {
                continue;
            };
            let parent = path.ancestor_keys().next();
            if parent != last_parent {
                (last_parent, above) = (parent, host.claims.above(path));
            }
            if let Some((directory, claimants)) = above {
                claimants
                    .iter()
                    .for_each(|claimant| wait_for(claimant, directory.clone().into()));
            }
        }
    }
    candidates
}

/// Whether a resource is about to change is known only when all that it waits for is done.
fn from_run_before(graph: &Graph) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for node in graph.nodes() {
        for watched in graph.runs_before(node) {
            let peers = |earlier: NodeId| graph.runs_before(earlier).any(|other| other == watched);
            for (earlier, _) in graph
                .earlier(watched)
                .filter(|(earlier, _)| !peers(*earlier))
            {
                let origin = Origin::RunBeforeInput(graph[watched].id().clone());
                candidates.push(graph.oriented(
                    earlier,
                    node,
                    origin,
                    graph[node].declaration.span,
                ));
            }
        }
    }
    candidates
}

/// One pass finds where cycles could arise; only candidates inside such a strongly connected component are tried one at a time.
fn add_unless_cyclic(graph: &mut Graph, candidates: Vec<Candidate>) {
    if candidates.is_empty() {
        return;
    }
    let component_of = components(graph, &candidates);
    graph.edges.reserve_edges(candidates.len());
    for (from, to, edge) in candidates {
        if component_of[from.index()] != component_of[to.index()]
            || !reaches(graph, to, from, &component_of)
        {
            graph.edges.add_edge(from, to, edge);
        }
    }
}

/// For each node, a member of the component that it would be in with all the candidates added.
fn components(graph: &Graph, candidates: &[Candidate]) -> Vec<NodeId> {
    let ends = graph
        .ends()
        .chain(candidates.iter().map(|(from, to, _)| (*from, *to)));
    let mut component_of: Vec<_> = graph.nodes().collect();
    if !cycle::all_point_forward(ends.clone()) {
        for members in kosaraju_scc(&DiGraph::<(), ()>::from_edges(ends)) {
            members
                .iter()
                .for_each(|member| component_of[member.index()] = members[0]);
        }
    }
    component_of
}

fn reaches(graph: &Graph, start: NodeId, goal: NodeId, component_of: &[NodeId]) -> bool {
    let (mut open, mut seen) = (vec![start], HashSet::default());
    while let Some(node) = open.pop() {
        if node == goal {
            return true;
        }
        let onward = graph.later(node).map(|(later, _)| later);
        open.extend(onward.filter(|later| {
            component_of[later.index()] == component_of[goal.index()] && seen.insert(*later)
        }));
    }
    false
}
