//! The resources to show, nested in their hosts and uses of states, and the arrows between them.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use kst_core::{HostName, ResourceId, ResourceRef, SourceMap, Span};
use kst_engine::HostOutcome;
use kst_engine::graph::{Edge, Graph, NodeId, Origin};

use super::Reason;
use super::mark::Mark;

pub struct Picture<'a> {
    pub(super) graph: &'a Graph,
    pub(super) sources: &'a SourceMap,
    pub(super) plan: Option<&'a [HostOutcome]>,
    /// Host by host, in the order of a converge.
    pub(super) resources: IndexSet<NodeId>,
    /// Each comes after the one that holds it.
    pub(super) frames: Vec<Frame>,
    /// The frames that are hosts.
    pub(super) hosts: Vec<usize>,
    marks: HashMap<NodeId, Mark>,
}

/// A host, or one use of a state.
pub(super) struct Frame {
    pub title: String,
    /// None for a host.
    pub call: Option<Span>,
    pub items: Vec<Item>,
}

#[derive(Clone, Copy)]
pub(super) enum Item {
    Resource(NodeId),
    Frame(usize),
}

/// All the edges from one resource to another.
pub(super) struct Arrow<'a> {
    pub from: NodeId,
    pub to: NodeId,
    edges: Vec<&'a Edge>,
}

/// The resources of the targets, and those of other hosts that share an edge with one of them.
pub fn around(graph: &Graph, targets: &[HostName]) -> HashSet<NodeId> {
    let own = targets
        .iter()
        .filter_map(|host| graph.hosts.get(host))
        .flat_map(|host| host.order.iter().copied());
    own.flat_map(|node| {
        graph
            .earlier(node)
            .chain(graph.later(node))
            .map(|(other, _)| other)
            .chain([node])
    })
    .collect()
}

impl<'a> Picture<'a> {
    pub fn new(
        graph: &'a Graph,
        sources: &'a SourceMap,
        shown: &HashSet<NodeId>,
        plan: Option<&'a [HostOutcome]>,
    ) -> Self {
        let mut marks = HashMap::new();
        for host in plan.unwrap_or_default() {
            for outcome in &host.resources {
                let node = graph.find(&ResourceRef {
                    id: outcome.id.clone(),
                    host: host.name.clone(),
                });
                marks.extend(node.map(|node| (node, Mark::of(outcome))));
            }
        }
        let (resources, frames, hosts) = Default::default();
        let mut picture = Self {
            graph,
            sources,
            plan,
            resources,
            frames,
            hosts,
            marks,
        };
        for (name, host) in &graph.hosts {
            let nodes: Vec<_> = host
                .order
                .iter()
                .copied()
                .filter(|node| shown.contains(node))
                .collect();
            if !nodes.is_empty() || host.order.is_empty() {
                picture.add_host(name, nodes);
            }
        }
        picture
    }

    fn add_host(&mut self, name: &HostName, nodes: Vec<NodeId>) {
        let (graph, host) = (self.graph, self.frames.len());
        self.hosts.push(host);
        self.frames.push(Frame {
            title: name.to_string(),
            call: None,
            items: Vec::new(),
        });
        let mut frames: HashMap<(usize, &ResourceId), usize> = HashMap::new();
        for node in nodes {
            let mut holder = host;
            for call in graph[node].declaration.calls.iter() {
                holder = *frames.entry((holder, &call.id)).or_insert_with(|| {
                    let inner = self.frames.len();
                    self.frames.push(Frame {
                        title: call.id.to_string(),
                        call: Some(call.span),
                        items: Vec::new(),
                    });
                    self.frames[holder].items.push(Item::Frame(inner));
                    inner
                });
            }
            self.frames[holder].items.push(Item::Resource(node));
            self.resources.insert(node);
        }
    }

    pub(super) fn mark(&self, node: NodeId) -> Option<Mark> {
        self.marks.get(&node).copied()
    }

    /// The id, after the plan's sign if there is something to tell.
    pub(super) fn title(&self, node: NodeId) -> String {
        match self.mark(node) {
            None | Some(Mark::Unchanged) => self.graph[node].id().to_string(),
            Some(mark) => format!("{} {}", mark.appearance().sign, self.graph[node].id()),
        }
    }

    pub(super) fn arrows_to(&self, to: NodeId) -> impl Iterator<Item = Arrow<'a>> + use<'a> {
        let mut by_start: IndexMap<NodeId, Vec<&Edge>> = IndexMap::new();
        for (from, edge) in self
            .graph
            .earlier(to)
            .filter(|(from, _)| self.resources.contains(from))
        {
            by_start.entry(from).or_default().push(edge);
        }
        by_start.sort_by_cached_key(|from, _| self.resources.get_index_of(from));
        by_start
            .into_iter()
            .map(move |(from, edges)| Arrow { from, to, edges })
    }

    pub(super) fn arrows(&self) -> impl Iterator<Item = Arrow<'a>> {
        self.resources.iter().flat_map(|to| self.arrows_to(*to))
    }
}

impl Arrow<'_> {
    /// Whether kst added it, and nobody wrote it.
    pub fn is_evident(&self) -> bool {
        !self
            .edges
            .iter()
            .any(|edge| matches!(edge.origin, Origin::Declared(_)))
    }

    pub fn crosses_hosts(&self, picture: &Picture) -> bool {
        picture.graph[self.from].host != picture.graph[self.to].host
    }

    pub fn reasons(&self, picture: &Picture) -> IndexSet<Reason> {
        let reason =
            |edge: &&Edge| Reason::new(picture.graph, picture.sources, (self.from, self.to, edge));
        self.edges.iter().rev().map(reason).collect()
    }
}
