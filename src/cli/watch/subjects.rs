//! What to watch on a host, and which resources a change to it concerns.

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{AbsPath, HostName};
use kst_engine::graph::{Graph, Node, NodeId};
use kst_host::Watched;
use kst_resource::{Claim, Link, Thing};

pub fn of(graph: &Graph, host: &HostName) -> IndexMap<Watched, Vec<NodeId>> {
    let mut subjects: IndexMap<_, Vec<_>> = IndexMap::new();
    for &node in &graph.hosts[host].order {
        for watched in graph[node]
            .links
            .things
            .iter()
            .flat_map(|link| watched(&graph[node], link))
        {
            subjects.entry(watched).or_default().push(node);
        }
    }
    subjects
}

fn watched(node: &Node, link: &Link) -> Vec<Watched> {
    let is_set = |name| {
        node.declaration
            .attribute(name)
            .is_some_and(|it| it.value == Value::Bool(true))
    };
    match &link.thing {
        _ if link.claim == Claim::Uses => Vec::new(),
        Thing::Path(path)
            if node.declaration.schema.records_members || is_set("recurse") || is_set("purge") =>
        {
            vec![Watched::Tree(path.clone())]
        }
        Thing::Path(path) => vec![Watched::Path(path.clone())],
        // systemd keeps such a link while a unit is active, for the journal's sake.
        Thing::Named("unit", unit) => {
            let active =
                AbsPath::new(format!("/run/systemd/units/invocation:{unit}")).map(Watched::Path);
            active
                .into_iter()
                .chain(AbsPath::new("/etc/systemd/system").map(Watched::Tree))
                .collect()
        }
        Thing::Named(..) => Vec::new(),
    }
}
