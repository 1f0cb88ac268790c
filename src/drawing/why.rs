//! Why a resource comes where it does, edge by edge.

use std::collections::HashSet;

use indexmap::IndexSet;
use kst_core::SourceMap;
use kst_engine::graph::{Edge, Graph, NodeId};

use super::Reason;
use crate::report::printable_line;

type Step<'a> = (NodeId, NodeId, &'a Edge);

/// What an id on the command line stands for: a resource or a use of a state, on each target that has it.
pub struct Subject {
    pub id: String,
    pub nodes: IndexSet<NodeId>,
}

impl Subject {
    /// Its own resources, then all that they wait for, the nearest first.
    fn ancestry(&self, graph: &Graph) -> IndexSet<NodeId> {
        let (mut found, mut next) = (self.nodes.clone(), 0);
        while let Some(&node) = found.get_index(next) {
            found.extend(
                steps_to(graph, node)
                    .into_iter()
                    .map(|(earlier, ..)| earlier),
            );
            next += 1;
        }
        found
    }

    /// The resources that its explanation names.
    pub fn concerned(&self, graph: &Graph) -> HashSet<NodeId> {
        let waiting = self
            .nodes
            .iter()
            .flat_map(|node| graph.later(*node))
            .map(|(later, _)| later);
        self.ancestry(graph).into_iter().chain(waiting).collect()
    }

    /// A shortest chain from the nearest of its resources to one of `later`.
    fn route_to<'a>(&self, graph: &'a Graph, later: &Self) -> Option<Vec<Step<'a>>> {
        let ancestry = later.ancestry(graph);
        let start = ancestry
            .iter()
            .skip(later.nodes.len())
            .find(|node| self.nodes.contains(*node))?;
        later
            .nodes
            .iter()
            .find_map(|goal| graph.route(*start, *goal, |node| ancestry.contains(&node)))
    }
}

/// In the order in which they were declared.
fn steps_to(graph: &Graph, node: NodeId) -> Vec<Step<'_>> {
    let mut steps: Vec<_> = graph
        .earlier(node)
        .map(|(earlier, edge)| (earlier, node, edge))
        .collect();
    steps.sort_by_key(|(earlier, _, edge)| (*earlier, edge.span));
    steps
}

struct Explanation<'a> {
    graph: &'a Graph,
    sources: &'a SourceMap,
    text: String,
}

/// Where the subject comes, all that it waits for, and what waits for it.
pub fn explain(graph: &Graph, sources: &SourceMap, subject: &Subject) -> String {
    let mut explanation = Explanation {
        graph,
        sources,
        text: String::new(),
    };
    explanation.positions(subject);
    let is_outside = |node: &NodeId| !subject.nodes.contains(node);
    let steps = subject
        .ancestry(graph)
        .into_iter()
        .flat_map(|node| steps_to(graph, node));
    let (further, direct): (Vec<_>, Vec<_>) = steps
        .filter(|(from, to, _)| is_outside(from) || is_outside(to))
        .partition(|(_, to, _)| is_outside(to));
    if direct.is_empty() {
        explanation.line("");
        explanation.line("It waits for nothing, so its place in the source decides when it comes.");
    }
    explanation.section("It waits because:", direct);
    explanation.section("And before that:", further);
    let onward = subject.nodes.iter().flat_map(|&node| {
        graph
            .later(node)
            .map(move |(later, edge)| (node, later, edge))
    });
    let mut onward: Vec<_> = onward.filter(|(_, to, _)| is_outside(to)).collect();
    onward.sort_by_key(|(_, to, edge)| (*to, edge.span));
    explanation.section("Others wait for it because:", onward);
    explanation.text
}

/// The chain of edges that orders two subjects, if there is one.
pub fn compare(graph: &Graph, sources: &SourceMap, one: &Subject, other: &Subject) -> String {
    let mut explanation = Explanation {
        graph,
        sources,
        text: String::new(),
    };
    explanation.positions(one);
    explanation.positions(other);
    let mut is_ordered = false;
    for (first, then) in [(one, other), (other, one)] {
        if let Some(route) = first.route_to(graph, then) {
            explanation.section(
                &format!("{} comes before {} because:", first.id, then.id),
                route,
            );
            is_ordered = true;
        }
    }
    if !is_ordered {
        explanation.line("");
        explanation.line("Neither waits for the other. To fix their order, give one of them `requires` or `before`.");
    }
    explanation.text
}

impl Explanation<'_> {
    fn line(&mut self, text: &str) {
        self.text += &printable_line(text);
    }

    fn positions(&mut self, subject: &Subject) {
        let graph = self.graph;
        for (name, host) in &graph.hosts {
            for (number, node) in (1..)
                .zip(&host.order)
                .filter(|(_, node)| subject.nodes.contains(*node))
            {
                let (id, place) = (
                    graph[*node].id(),
                    self.sources.locate(graph[*node].declaration.span),
                );
                self.line(&format!(
                    "{id} ({place}) is number {number} of {} on {name}.",
                    host.order.len()
                ));
            }
        }
    }

    fn section(&mut self, heading: &str, steps: Vec<Step>) {
        let reasons: IndexSet<_> = steps
            .into_iter()
            .map(|step| Reason::new(self.graph, self.sources, step))
            .collect();
        let Some(width) = reasons
            .iter()
            .map(|reason| reason.place.chars().count())
            .max()
        else {
            return;
        };
        self.line("");
        self.line(heading);
        reasons
            .iter()
            .for_each(|Reason { place, text }| self.line(&format!("  {place:width$}  {text}")));
    }
}
