//! `csr_approval`: approves the certificate requests of known nodes.

use indexmap::IndexMap;

use super::cluster::{Cluster, check};
use crate::catalog::Ensure;
use crate::resource::{Attributes, Change, Decision, Footprint, Invalid, Kind, Resource};
use crate::schema::Schema;
use crate::system::kubernetes::approval::{Approve, Policy, sources};
use crate::system::kubernetes::names;
use crate::value::{Type, Value};
use crate::world::{Halt, View};

pub const KIND: Kind = Kind { schema, links: Cluster::links, build, footprint: Footprint::Bounded };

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
    let nodes: Vec<(String, Option<Vec<String>>)> = match attributes.raw("nodes").and_then(Value::as_map) {
        Some(_) => attributes
            .require::<IndexMap<_, _>>("nodes")?
            .into_iter()
            .map(|(node, names)| (node, Some(names)))
            .collect(),
        None => attributes.get::<Vec<_>>("nodes")?.into_iter().flatten().map(|node| (node, None)).collect(),
    };
    // A kubelet registers in lower case, whatever its host is called.
    let policy = Policy(nodes.into_iter().map(|(node, names)| (node.to_lowercase(), names)).collect());
    policy.0.keys().try_for_each(|node| check(attributes, "nodes", "node name", node, names::subdomain))?;
    Ok(Box::new(Approval {
        policy: Some(policy).filter(|policy| attributes.ensure() == Ensure::Present && !policy.0.is_empty()),
        wait: attributes.get("wait")?.unwrap_or(true),
        cluster: Cluster::read(attributes)?,
    }))
}

struct Approval {
    cluster: Cluster,
    /// None if there is nobody to approve.
    policy: Option<Policy>,
    wait: bool,
}

impl Resource for Approval {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        // A kubelet makes its next request as soon as its first is approved.
        let mut decision = Decision { unverifiable: true, ..Decision::default() };
        let Some(policy) = &self.policy else { return Ok(decision) };
        let session = self.cluster.connect(view)?;
        let [requests, nodes] = sources(&session.access).map(|source| session.observe(source));
        let review = policy.review(requests?, nodes?);
        for (filed, node) in &review.acceptable {
            let reason = format!("request {} of {node} to {}", filed.name(), filed.text("signerName"));
            decision.change(Change::new("request", "pending", "approved").because(reason));
        }
        for node in review.awaited.iter().filter(|_| self.wait) {
            view.doubt();
            decision.change(Change::new("request", Value::Null, "approved").because(format!("once {node} makes it")));
        }
        decision.warnings = review.objections;
        if !decision.changes.is_empty() {
            let (policy, timeout) = (policy.clone(), self.cluster.timeout());
            decision.task(Approve { access: session.access, policy, wait: self.wait, timeout });
        }
        Ok(decision)
    }
}
