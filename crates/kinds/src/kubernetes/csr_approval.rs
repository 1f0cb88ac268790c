//! `csr_approval`: approves the certificate requests of known nodes.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::{Attributes, Change, Decision, Footprint, Invalid, Kind, Resource};
use kst_system::kubernetes::approval::{Approve, Policy};
use kst_system::kubernetes::names;
use kst_world::{Halt, View};

use super::cluster::{Cluster, check};

pub const KIND: Kind = Kind {
    schema,
    links: Cluster::links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "csr_approval",
        "Approves the client and serving certificate requests of the listed kubelets, after checking requester, \
         subject, names and usages. An absent one does nothing.",
    )
    .including(Cluster::attributes)
    .needed(
        "nodes",
        Type::union([Type::list(Type::String), Type::map(Type::list(Type::String))]),
        "Node names, or a map from each to the other names and addresses that it may serve under. With a list, \
         those are the ones that its Node reports.",
    )
    .optional("wait", Type::Bool, "False does not wait for nodes that have neither registered nor made a request.")
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let nodes = nodes(attributes)?;
    nodes
        .keys()
        .try_for_each(|node| check(attributes, "nodes", "node name", node, names::subdomain))?;
    let policy = Policy {
        nodes,
        wait: attributes.get("wait")?.unwrap_or(true),
    };
    let policy = Some(policy)
        .filter(|policy| attributes.ensure() == Ensure::Present && !policy.nodes.is_empty());
    Ok(Box::new(Approval {
        policy,
        cluster: Cluster::read(attributes)?,
    }))
}

/// A kubelet registers in lower case, whatever its host is called.
fn nodes(attributes: &Attributes) -> Result<BTreeMap<String, Option<Vec<String>>>, Invalid> {
    if attributes.raw("nodes").and_then(Value::as_map).is_some() {
        let named: IndexMap<String, _> = attributes.require("nodes")?;
        return Ok(named
            .into_iter()
            .map(|(node, names)| (node.to_lowercase(), Some(names)))
            .collect());
    }
    let listed: Vec<String> = attributes.get("nodes")?.unwrap_or_default();
    Ok(listed
        .iter()
        .map(|node| (node.to_lowercase(), None))
        .collect())
}

struct Approval {
    cluster: Cluster,
    /// None if there is nobody to approve.
    policy: Option<Policy>,
}

impl Resource for Approval {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        // A kubelet makes its next request as soon as its first is approved.
        let mut decision = Decision {
            unverifiable: true,
            ..Decision::default()
        };
        let Some(policy) = &self.policy else {
            return Ok(decision);
        };
        let session = self.cluster.connect(view)?;
        let (requests, nodes) = policy.sources(&session.access);
        let (requests, nodes) = (
            session.observe(requests),
            nodes.map(|nodes| session.observe(nodes)),
        );
        let review = policy.review(requests?, nodes.transpose()?.map_or(&[], Vec::as_slice));
        for (csr, node) in &review.acceptable {
            let reason = format!(
                "request {} of {node} to {}",
                csr.name(),
                csr.text("signerName")
            );
            decision.change(Change::new("request", "pending", "approved").because(reason));
        }
        for node in &review.awaited {
            view.doubt();
            decision.change(
                Change::new("request", Value::Null, "approved")
                    .because(format!("once {node} makes it")),
            );
        }
        decision.warnings = review.objections;
        if !decision.changes.is_empty() {
            let (policy, timeout) = (policy.clone(), self.cluster.timeout());
            decision.task(Approve {
                access: session.access,
                policy,
                timeout,
            });
        }
        Ok(decision)
    }
}
