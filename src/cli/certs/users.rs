//! Which CA is meant, and everything in the inventory that relies on it.

use std::collections::HashSet;

use indexmap::IndexSet;
use kst_core::catalog::Ensure;
use kst_core::{AbsPath, Diagnostic, HostName, ResourceRef};
use kst_engine::graph::{Graph, NodeId};

pub struct Users {
    /// The original, never a copy.
    pub ca: NodeId,
    /// The path of its certificate.
    pub cert: AbsPath,
    /// The CA and all that comes after it.
    pub nodes: HashSet<NodeId>,
    pub hosts: IndexSet<HostName>,
}

impl Users {
    pub fn find(graph: &Graph, targets: &[HostName], name: &str) -> Result<Self, Diagnostic> {
        let ca = original(graph, targets, name)?;
        let cert = graph[ca]
            .declaration
            .attribute("cert")
            .and_then(|path| AbsPath::new(path.value.as_str()?).ok());
        let cert = cert.ok_or_else(|| {
            let error = Diagnostic::error("the path of this CA is known only during a run");
            error
                .label(graph[ca].declaration.span, "declared here")
                .help("give `cert` a path that reads no field")
        })?;
        let nodes = graph.with_dependents([ca]);
        // Without its facts, only part of a host's states is known, and the rest may use the CA.
        let is_involved = |host: &&HostName| {
            let host = &graph.hosts[*host];
            host.catalog.incomplete || host.order.iter().any(|node| nodes.contains(node))
        };
        let hosts = graph.hosts.keys().filter(is_involved).cloned().collect();
        Ok(Self {
            ca,
            cert,
            nodes,
            hosts,
        })
    }
}

fn original(graph: &Graph, targets: &[HostName], name: &str) -> Result<NodeId, Diagnostic> {
    let id = if name.starts_with("ca[") {
        name.to_owned()
    } else {
        format!("ca[{name}]")
    };
    let source = |node: &NodeId| {
        graph.find(
            graph[*node]
                .declaration
                .attribute("from")?
                .value
                .as_reference()?,
        )
    };
    let named = graph
        .named(targets, &id)?
        .into_iter()
        .filter(|node| graph[*node].declaration.ensure == Ensure::Present);
    let originals: IndexSet<_> = named
        .filter_map(|node| std::iter::successors(Some(node), source).last())
        .collect();
    let references: Vec<ResourceRef> = originals
        .iter()
        .map(|node| graph[*node].reference())
        .collect();
    match (originals.first(), references.as_slice()) {
        (Some(ca), [only]) if targets.contains(&only.host) => Ok(*ca),
        (_, [only]) => Err(Diagnostic::error(format!(
            "{id} is a copy of {only}, which is not a target"
        ))
        .help(format!("add `{}` to the targets", only.host))),
        (_, [one, other, ..]) => Err(Diagnostic::error(format!(
            "{one} and {other} are separate CAs"
        ))
        .help("rotate one at a time: name only the hosts that use it")),
        (_, []) => Err(Diagnostic::error(format!("{id} is declared absent"))
            .help("there is nothing to rotate")),
    }
}
