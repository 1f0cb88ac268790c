//! Joins the hosts into one graph, adds the edges and finds the order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use kst_core::Diagnostic;
use kst_resource::Kinds;
use petgraph::graph::DiGraph;

use super::{Graph, HostGraph, NodeId, Prepared, cycle, declared, evident};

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
            nodes: Vec::new(),
            edges: DiGraph::with_capacity(node_count, 0),
            hosts: IndexMap::new(),
            by_source: HashMap::default(),
            by_subscriber: HashMap::default(),
            possible_subscribers: HashMap::default(),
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
            for _ in &nodes {
                graph.edges.add_node(());
            }
            if graph.nodes.is_empty() {
                graph.nodes = nodes;
            } else {
                graph.nodes.extend(nodes);
            }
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

    fn sort(&mut self) {
        // For each node, its position on its host and the number of that host.
        let mut places = vec![(0, 0); self.node_count()];
        for (number, host) in self.hosts.values().enumerate() {
            for (position, index) in host.indices.clone().enumerate() {
                // A turn ends as soon as it can, wherever it is written.
                let position = if self.nodes[index].is_turn() {
                    0
                } else {
                    position
                };
                places[index] = (position, number);
            }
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
