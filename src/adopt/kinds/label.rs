//! Labels of a node.

use std::sync::Arc;

use kst_core::{AbsPath, HostName};
use kst_system::kubernetes::marks::MarksOf;
use kst_system::kubernetes::{ObjectType, kubeconfig, names};
use kst_world::{Halt, View};

use crate::adopt::{Draft, Options};

pub fn label(view: &View, host: &HostName, key: &str, options: &Options) -> Result<Draft, Halt> {
    let node = options
        .node
        .clone()
        .unwrap_or_else(|| host.as_str().to_lowercase());
    let no_node = || {
        Halt::failed(format!(
            "the cluster has no node `{node}`; name one with `--node`"
        ))
    };
    names::subdomain(&node).map_err(|_| no_node())?;
    let access = Arc::new(kubeconfig::resolve(
        view,
        options.kubeconfig.as_ref(),
        None,
    )?);
    let marks = view
        .observe(MarksOf(access, ObjectType::node().at("", &node)))?
        .as_ref()
        .ok_or_else(no_node)?;
    let labels = &marks.metadata.labels;
    let value = labels.get(key).ok_or_else(|| {
        let keys: Vec<_> = labels.keys().map(String::as_str).collect();
        let others = if keys.is_empty() {
            "none".into()
        } else {
            keys.join(", ")
        };
        Halt::failed(format!(
            "the node {node} has no label `{key}`; it has {others}"
        ))
    })?;
    // One host may look after the same label of many nodes.
    let draft = match &options.node {
        Some(node) => Draft::new("label", format!("{key} of {node}"))
            .with("node", node.as_str())
            .with("key", key),
        None => Draft::new("label", key),
    };
    Ok(draft.with("value", value.as_str()).maybe(
        "kubeconfig",
        options.kubeconfig.as_ref().map(AbsPath::to_string),
    ))
}
