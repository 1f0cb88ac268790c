//! The edges that go without saying. Each gives way where it would close a cycle.

use std::collections::HashSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

use super::{Edge, Graph, NodeId, Origin, claims};
use crate::resource::{Claim, Thing};

type Candidate = (NodeId, NodeId, Edge);

pub(super) fn add(graph: &mut Graph) {
    add_unless_cyclic(graph, from_claims(graph));
    add_unless_cyclic(graph, from_run_before(graph));
}

fn from_claims(graph: &Graph) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for node in graph.nodes() {
        let host = &graph.hosts[&graph[node].host];
        for link in &graph[node].links.things {
            let mut wait_for = |claimant: &claims::Claimant, thing: Thing| {
                if host.node(claimant.position) != node {
                    let span = claims::span(&graph[node], link);
                    candidates.push(graph.oriented(host.node(claimant.position), node, Origin::Evident(thing), span));
                }
            };
            let claim_of =
                |claimant: &claims::Claimant| &graph[host.node(claimant.position)].links.things[claimant.link].claim;
            let claimants = host.claims.on(&link.thing);
            match link.claim {
                Claim::Uses => claimants.iter().for_each(|claimant| wait_for(claimant, link.thing.clone())),
                Claim::Contributes => {
                    let holder = claimants.iter().filter(|claimant| *claim_of(claimant) != Claim::Contributes);
                    holder.for_each(|claimant| wait_for(claimant, link.thing.clone()));
                }
                Claim::Holds => {
                    let makers = claimants.iter().filter(|claimant| *claim_of(claimant) == Claim::Makes);
                    makers.for_each(|claimant| wait_for(claimant, link.thing.clone()));
                }
                _ => {}
            }
            if let Thing::Path(path) = &link.thing
                && let Some((directory, claimants)) = host.claims.above(path)
            {
                claimants.iter().for_each(|claimant| wait_for(claimant, directory.clone().into()));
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
            for (earlier, _) in graph.earlier(watched).filter(|(earlier, _)| !peers(*earlier)) {
                let origin = Origin::Foresight(graph[watched].id().clone());
                candidates.push(graph.oriented(earlier, node, origin, graph[node].declaration.span));
            }
        }
    }
    candidates
}

/// One pass finds where cycles could arise; only candidates inside such a knot are tried one at a time.
fn add_unless_cyclic(graph: &mut Graph, candidates: Vec<Candidate>) {
    if candidates.is_empty() {
        return;
    }
    let existing = graph.inner.edge_references().map(|edge| (edge.source(), edge.target()));
    let trial = DiGraph::<(), ()>::from_edges(existing.chain(candidates.iter().map(|(from, to, _)| (*from, *to))));
    let mut knot_of = vec![usize::MAX; graph.node_count()];
    for (knot, members) in kosaraju_scc(&trial).into_iter().enumerate() {
        members.into_iter().for_each(|member| knot_of[member.index()] = knot);
    }
    for (from, to, edge) in candidates {
        if knot_of[from.index()] != knot_of[to.index()] || !reaches(graph, to, from, &knot_of) {
            graph.inner.add_edge(from, to, edge);
        }
    }
}

fn reaches(graph: &Graph, start: NodeId, goal: NodeId, knot_of: &[usize]) -> bool {
    let (mut open, mut seen) = (vec![start], HashSet::new());
    while let Some(node) = open.pop() {
        if node == goal {
            return true;
        }
        let onward = graph.later(node).map(|(later, _)| later);
        open.extend(onward.filter(|later| knot_of[later.index()] == knot_of[goal.index()] && seen.insert(*later)));
    }
    false
}
