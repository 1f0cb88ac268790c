//! The resources of all hosts, with the edges between them.

use std::collections::{HashSet, VecDeque};
use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use kst_core::catalog::{Ensure, Relation};
use kst_core::{HostName, ResourceId, ResourceRef, Span};
use kst_resource::Kinds;
use petgraph::Direction;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

use super::{Edge, HostGraph, Node, NodeId, Origin, Step, Trigger};

pub struct Graph {
    pub kinds: Arc<Kinds>,
    /// By their ids.
    pub(super) nodes: Vec<Node>,
    pub(super) edges: DiGraph<(), Edge>,
    pub hosts: IndexMap<HostName, HostGraph>,
    pub(super) by_source: HashMap<NodeId, Vec<Trigger>>,
    pub(super) by_subscriber: HashMap<NodeId, Vec<Trigger>>,
    /// By source: the resources that are yet to be declared and would react to it, each with the attribute.
    pub(super) possible_subscribers: HashMap<NodeId, Vec<(ResourceId, &'static str)>>,
}

impl Graph {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.edges.node_indices()
    }

    pub fn find(&self, reference: &ResourceRef) -> Option<NodeId> {
        self.hosts.get(&reference.host)?.find(&reference.id)
    }

    /// The resource that a reference names, or all those of the state that it names. What is yet to be declared is
    /// represented by the nodes that wait for it.
    pub fn expand(&self, reference: &ResourceRef) -> Option<Vec<NodeId>> {
        let host = self.hosts.get(&reference.host)?;
        let nodes = |id: &ResourceId| match host.find(id) {
            Some(node) => Some(vec![node]),
            None => {
                let waiting = host.catalog.undecided.waiting_for(id)?;
                Some(waiting.into_iter().filter_map(|id| host.find(id)).collect())
            }
        };
        match host.catalog.instances.get(&reference.id) {
            Some(instance) => {
                let own = host
                    .catalog
                    .undecided
                    .named
                    .get(&reference.id)
                    .into_iter()
                    .flatten();
                Some(
                    instance
                        .members
                        .iter()
                        .chain(own)
                        .filter_map(nodes)
                        .flatten()
                        .collect(),
                )
            }
            None => nodes(&reference.id),
        }
    }

    /// What must converge before `node`. One resource may appear through several edges.
    pub fn earlier(&self, node: NodeId) -> impl Iterator<Item = (NodeId, &Edge)> {
        self.edges
            .edges_directed(node, Direction::Incoming)
            .map(|edge| (edge.source(), edge.weight()))
    }

    pub fn later(&self, node: NodeId) -> impl Iterator<Item = (NodeId, &Edge)> {
        self.edges
            .edges_directed(node, Direction::Outgoing)
            .map(|edge| (edge.target(), edge.weight()))
    }

    /// These resources, and all that come after one of them.
    pub fn with_dependents(&self, start: impl IntoIterator<Item = NodeId>) -> HashSet<NodeId> {
        let (mut nodes, mut open) = (HashSet::new(), Vec::from_iter(start));
        while let Some(node) = open.pop() {
            if nodes.insert(node) {
                open.extend(self.later(node).map(|(later, _)| later));
            }
        }
        nodes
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

    /// Who may react on the same host, once a probe has answered.
    pub fn possible_subscribers(&self, source: NodeId) -> &[(ResourceId, &'static str)] {
        self.possible_subscribers
            .get(&source)
            .map_or(&[], Vec::as_slice)
    }

    /// What `subscriber` reacts to.
    pub fn triggers(&self, subscriber: NodeId) -> &[Trigger] {
        self.by_subscriber
            .get(&subscriber)
            .map_or(&[], Vec::as_slice)
    }

    /// The turns that a change of `node` begins.
    pub fn turns_covering(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let subscribers = self.subscribers(node).iter().map(|it| it.subscriber);
        subscribers.filter(|subscriber| self[*subscriber].is_turn())
    }

    /// The turns that do not cover `node`, and last until it has reacted to what they do cover.
    pub fn turns_awaiting(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.later(node)
            .filter(|(_, edge)| matches!(edge.origin, Origin::WithinTurn))
            .map(|(turn, _)| turn)
    }

    /// An edge from `first` to `then`, turned round if both are being removed.
    pub(super) fn oriented(
        &self,
        first: NodeId,
        then: NodeId,
        origin: Origin,
        span: Span,
    ) -> (NodeId, NodeId, Edge) {
        let absent = |node: NodeId| self[node].declaration.ensure == Ensure::Absent;
        // Acting ahead of a change means the same for a removal, and so does the order of steps.
        let ahead = matches!(
            origin,
            Origin::Declared(Relation::RunBefore | Relation::Follows) | Origin::RunBeforeInput(_)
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
    pub(super) fn ends(&self) -> impl Iterator<Item = (NodeId, NodeId)> + Clone {
        self.edges
            .raw_edges()
            .iter()
            .map(|edge| (edge.source(), edge.target()))
    }

    /// A shortest chain of one or more edges, through allowed resources only.
    pub fn route(
        &self,
        start: NodeId,
        goal: NodeId,
        allowed: impl Fn(NodeId) -> bool,
    ) -> Option<Vec<Step<'_>>> {
        let mut reached_by: HashMap<NodeId, Step> = HashMap::default();
        let mut open = VecDeque::from([start]);
        while !reached_by.contains_key(&goal) {
            let node = open.pop_front()?;
            for (later, edge) in self.later(node) {
                if allowed(later) && !reached_by.contains_key(&later) {
                    reached_by.insert(later, (node, later, edge));
                    open.push_back(later);
                }
            }
        }
        let mut route = vec![reached_by[&goal]];
        while let Some(&(from, _, _)) = route.last()
            && from != start
        {
            route.push(reached_by[&from]);
        }
        route.reverse();
        Some(route)
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}
