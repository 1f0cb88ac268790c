//! From the catalogs of all hosts to one graph without cycles, and an order. Knows no host.
//!
//! Each source of edges is one pass: [`declared`], then [`evident`].

mod claims;
mod conflict;
mod cycle;
mod declared;
mod evident;
mod node;
mod node_builder;
mod select;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::{Index, Range};
use std::sync::Arc;

use indexmap::IndexMap;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

pub use node::{Node, Prepared};
pub use node_builder::NodeBuilder;
pub use select::{Choice, Selection};

use kst_core::catalog::{Catalog, Ensure, Relation};
use kst_core::{AbsPath, Diagnostic, HostName, ResourceId, ResourceRef, Span};
use kst_resource::{Kinds, Thing};
use kst_world::Management;

pub type NodeId = NodeIndex;

/// Points from what converges first to what converges later.
#[derive(Debug, Clone)]
pub struct Edge {
    pub origin: Origin,
    pub span: Span,
    /// Both ends are absent, so it points against what was written.
    pub reversed: bool,
}

#[derive(Debug, Clone)]
pub enum Origin {
    Declared(Relation),
    /// The later resource needs this thing, which the earlier one manages.
    Evident(Thing),
    /// The later resource is to `run_before` a third, and cannot tell whether that changes until the earlier is done.
    Foresight(ResourceId),
}

/// One resource's interest in another's changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Trigger {
    pub source: NodeId,
    pub subscriber: NodeId,
    pub attribute: &'static str,
}

pub struct HostGraph {
    pub catalog: Catalog,
    /// Topological; ties break by source order.
    pub order: Vec<NodeId>,
    /// The indices of its nodes, which are in source order.
    indices: Range<usize>,
    positions: HashMap<ResourceId, usize>,
    claims: claims::Claims,
    /// Whether its resources come from the host's own records.
    pub is_ready_made: bool,
}

impl HostGraph {
    fn node(&self, position: usize) -> NodeId {
        NodeId::new(self.indices.start + position)
    }

    pub fn find(&self, id: &ResourceId) -> Option<NodeId> {
        self.positions.get(id).map(|position| self.node(*position))
    }

    /// How a path stands to the resources other than `asker`.
    pub fn management(&self, path: &AbsPath, asker: NodeId) -> Management {
        self.claims
            .management(path, asker.index().wrapping_sub(self.indices.start))
    }

    /// The paths below a directory that some resource brings into being, in order.
    pub fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        self.claims.wanted_below(directory)
    }

    /// The resources that do more with a thing than use it.
    pub fn claimants(&self, thing: &Thing) -> impl Iterator<Item = NodeId> {
        self.claims
            .on(thing)
            .iter()
            .map(|claimant| self.node(claimant.position))
    }

    /// Whether a resource that manages or edits a path holds a secret.
    pub fn is_given_secret(&self, path: &AbsPath) -> bool {
        self.claims.secret_paths.contains(path)
    }

    /// The resources that manage or edit a path.
    pub fn writers(&self, path: &AbsPath) -> impl Iterator<Item = NodeId> {
        self.claims
            .on_path(path)
            .iter()
            .map(|claimant| self.node(claimant.position))
    }
}

pub struct Graph {
    pub kinds: Arc<Kinds>,
    inner: DiGraph<Node, Edge>,
    pub hosts: IndexMap<HostName, HostGraph>,
    by_source: HashMap<NodeId, Vec<Trigger>>,
    by_subscriber: HashMap<NodeId, Vec<Trigger>>,
}

impl Graph {
    /// Every host that a catalog refers to must be among `prepared`. With any error, the graph is not fit to run.
    pub fn build(
        prepared: Vec<Prepared>,
        kinds: Arc<Kinds>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let node_count = prepared.iter().map(|part| part.nodes.len()).sum();
        let mut graph = Self {
            kinds,
            inner: DiGraph::with_capacity(node_count, 0),
            hosts: IndexMap::new(),
            by_source: HashMap::new(),
            by_subscriber: HashMap::new(),
        };
        for Prepared {
            catalog,
            nodes,
            claims,
            is_ready_made,
        } in prepared
        {
            let first = graph.node_count();
            let positions = nodes
                .iter()
                .enumerate()
                .map(|(position, node)| (node.id().clone(), position))
                .collect();
            nodes
                .into_iter()
                .for_each(|node| _ = graph.inner.add_node(node));
            let host = HostGraph {
                catalog,
                order: Vec::new(),
                indices: first..graph.node_count(),
                positions,
                claims,
                is_ready_made,
            };
            graph.hosts.insert(host.catalog.host.clone(), host);
        }
        declared::add(&mut graph, diagnostics);
        let cycles = cycle::report(&graph);
        if cycles.is_empty() {
            evident::add(&mut graph);
            graph.sort();
        }
        diagnostics.extend(cycles);
        graph
    }

    pub fn node_count(&self) -> usize {
        self.inner.node_count()
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.inner.node_indices()
    }

    pub fn find(&self, reference: &ResourceRef) -> Option<NodeId> {
        self.hosts.get(&reference.host)?.find(&reference.id)
    }

    /// The resource that a reference names, or all those of the state that it names.
    pub fn expand(&self, reference: &ResourceRef) -> Option<Vec<NodeId>> {
        let host = self.hosts.get(&reference.host)?;
        let ids = match host.catalog.instances.get(&reference.id) {
            Some(instance) => instance.members.as_slice(),
            None => std::slice::from_ref(host.positions.get_key_value(&reference.id)?.0),
        };
        Some(
            ids.iter()
                .filter_map(|id| host.positions.get(id))
                .map(|position| host.node(*position))
                .collect(),
        )
    }

    /// What must converge before `node`. One resource may appear through several edges.
    pub fn earlier(&self, node: NodeId) -> impl Iterator<Item = (NodeId, &Edge)> {
        self.inner
            .edges_directed(node, Direction::Incoming)
            .map(|edge| (edge.source(), edge.weight()))
    }

    pub fn later(&self, node: NodeId) -> impl Iterator<Item = (NodeId, &Edge)> {
        self.inner
            .edges_directed(node, Direction::Outgoing)
            .map(|edge| (edge.target(), edge.weight()))
    }

    /// The resources named in this one's `run_before`.
    pub fn runs_before(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.later(node)
            .filter(|(_, edge)| matches!(edge.origin, Origin::Declared(Relation::RunBefore)))
            .map(|(later, _)| later)
    }

    /// Who reacts when `source` changes.
    pub fn subscribers(&self, source: NodeId) -> &[Trigger] {
        self.by_source.get(&source).map_or(&[], Vec::as_slice)
    }

    /// What `subscriber` reacts to.
    pub fn triggers(&self, subscriber: NodeId) -> &[Trigger] {
        self.by_subscriber
            .get(&subscriber)
            .map_or(&[], Vec::as_slice)
    }

    /// An edge from `first` to `then`, turned round if both are being removed.
    fn oriented(
        &self,
        first: NodeId,
        then: NodeId,
        origin: Origin,
        span: Span,
    ) -> (NodeId, NodeId, Edge) {
        let absent = |node: NodeId| self[node].declaration.ensure == Ensure::Absent;
        // Acting ahead of a change means the same for a removal.
        let ahead = matches!(
            origin,
            Origin::Declared(Relation::RunBefore) | Origin::Foresight(_)
        );
        let reversed = absent(first) && absent(then) && !ahead;
        let (from, to) = if reversed {
            (then, first)
        } else {
            (first, then)
        };
        (
            from,
            to,
            Edge {
                origin,
                span,
                reversed,
            },
        )
    }

    /// The two ends of each edge.
    fn arrows(&self) -> impl Iterator<Item = (NodeId, NodeId)> + Clone {
        self.inner
            .raw_edges()
            .iter()
            .map(|edge| (edge.source(), edge.target()))
    }

    fn sort(&mut self) {
        // For each node, its position on its host and the number of that host.
        let mut places = vec![(0, 0); self.node_count()];
        for (number, host) in self.hosts.values().enumerate() {
            host.indices
                .clone()
                .enumerate()
                .for_each(|(position, index)| places[index] = (position, number));
        }
        let rank = |node: NodeId| Reverse((places[node.index()], node));
        let mut waiting: Vec<_> = self
            .nodes()
            .map(|node| self.earlier(node).count())
            .collect();
        let mut ready: BinaryHeap<_> = self
            .nodes()
            .filter(|node| waiting[node.index()] == 0)
            .map(rank)
            .collect();
        while let Some(Reverse(((_, host), node))) = ready.pop() {
            self.hosts[host].order.push(node);
            for (later, _) in self.later(node) {
                waiting[later.index()] -= 1;
                if waiting[later.index()] == 0 {
                    ready.push(rank(later));
                }
            }
        }
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.inner[node]
    }
}
