//! Which requests of kubelets deserve approval.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kst_host::OutputSink;
use kst_pki::{Role, SigningRequest};
use kst_world::{Effects, Failure, HostConnection, Subject, Task};
use serde_json::Value as Json;

use super::api::Api;
use super::objects::Selection;
use super::signing::{CsrObject, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER};
use super::{Access, LISTS, ObjectType};
use crate::readiness::Deadline;

const NODE_PREFIX: &str = "system:node:";
const NODES_GROUP: &str = "system:nodes";
const BOOTSTRAP_GROUP: &str = "system:bootstrappers";

#[derive(Clone)]
pub struct Policy {
    /// Each node, with the other names and addresses that it may serve under. None: those that its Node reports.
    pub nodes: BTreeMap<String, Option<Vec<String>>>,
    /// Whether a node is awaited until it has registered or made an acceptable request.
    pub wait: bool,
}

#[derive(Default)]
pub struct Review<'a> {
    /// Pending and in order, each with its node.
    pub acceptable: Vec<(CsrObject<'a>, String)>,
    /// Why each other pending request for a listed node is left alone.
    pub objections: Vec<String>,
    pub awaited: BTreeSet<String>,
}

impl Policy {
    /// The requests, and the Nodes if a review needs them.
    pub fn sources(&self, access: &Arc<Access>) -> (Selection, Option<Selection>) {
        let all = |ty| Selection {
            access: access.clone(),
            ty,
            namespace: None,
            labels: None,
            fields: None,
        };
        let needs_nodes = self.wait || self.nodes.values().any(Option::is_none);
        (
            all(ObjectType::signing_request()),
            needs_nodes.then(|| all(ObjectType::node())),
        )
    }

    pub fn review<'a>(&self, requests: &'a [Json], nodes: &[Json]) -> Review<'a> {
        let nodes: BTreeMap<_, _> = nodes
            .iter()
            .filter_map(|node| Some((node["metadata"]["name"].as_str()?, node)))
            .collect();
        let awaited = self
            .nodes
            .keys()
            .filter(|name| self.wait && !nodes.contains_key(name.as_str()))
            .cloned()
            .collect();
        let mut review = Review {
            awaited,
            ..Review::default()
        };
        for csr in requests.iter().map(CsrObject) {
            let is_for_kubelet =
                [KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER].contains(&csr.text("signerName"));
            // An approved request only tells that its node has come, so its signature is seldom worth verifying.
            let is_answered =
                csr.rejection().is_some() || csr.is_approved() && review.awaited.is_empty();
            if !is_for_kubelet || is_answered {
                continue;
            }
            let Some(request) = csr.request() else {
                continue;
            };
            let subject = request.identity.subject.common_name().unwrap_or_default();
            let Some((node, listed)) = subject
                .strip_prefix(NODE_PREFIX)
                .and_then(|node| self.nodes.get_key_value(node))
            else {
                continue;
            };
            let mut names = listed.as_ref().map_or_else(
                || reported_addresses(nodes.get(node.as_str()).copied()),
                |listed| listed.iter().map(String::as_str).collect(),
            );
            names.push(node);
            match reason_to_refuse(csr, &request, &subject, &names) {
                _ if csr.is_approved() => {}
                None => review.acceptable.push((csr, node.clone())),
                Some(reason_to_refuse) => {
                    let name = csr.name();
                    review.objections.push(format!(
                        "the request {name} for {node} is not approved: {reason_to_refuse}"
                    ));
                    continue;
                }
            }
            review.awaited.remove(node);
        }
        review
    }
}

fn reported_addresses(node: Option<&Json>) -> Vec<&str> {
    let addresses = node
        .and_then(|node| node["status"]["addresses"].as_array())
        .into_iter()
        .flatten();
    addresses
        .filter_map(|address| address["address"].as_str())
        .collect()
}

/// `user` is the node's own user name, and `allowed` what it may serve under.
fn reason_to_refuse(
    csr: CsrObject,
    request: &SigningRequest,
    user: &str,
    allowed: &[&str],
) -> Option<String> {
    let is_serving = csr.text("signerName") == KUBELET_SERVING_SIGNER;
    let (requester, groups, usages) = (
        csr.text("username"),
        csr.texts("groups"),
        csr.texts("usages"),
    );
    let is_itself = requester == user && groups.contains(&NODES_GROUP);
    if !is_itself && (is_serving || !groups.contains(&BOOTSTRAP_GROUP)) {
        return Some(format!("it was made by {requester:?}"));
    }
    if request.identity.subject.organizations() != [NODES_GROUP] {
        return Some(format!("its only organization must be {NODES_GROUP}"));
    }
    if request.role != Role::Leaf {
        return Some("it asks to become a CA".to_owned());
    }
    let needed = [
        "digital signature",
        if is_serving {
            "server auth"
        } else {
            "client auth"
        },
    ];
    let is_expected = |usage: &&str| needed.contains(usage) || *usage == "key encipherment";
    if !usages.iter().all(is_expected) || !needed.iter().all(|usage| usages.contains(usage)) {
        return Some(format!("it asks for the usages {}", usages.join(", ")));
    }
    let names = &request.identity.names;
    if names.is_empty() {
        return is_serving.then(|| "it names no server".to_owned());
    }
    let allowed = if is_serving { allowed } else { &[] };
    let dns = names.dns.iter().filter(|name| {
        !allowed
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(name))
    });
    let ips = names.ips.iter().filter(|ip| {
        !allowed
            .iter()
            .any(|allowed| allowed.parse::<IpAddr>() == Ok(**ip))
    });
    let foreign = dns
        .chain(&names.uris)
        .chain(&names.emails)
        .chain(&names.others)
        .cloned();
    foreign
        .chain(ips.map(IpAddr::to_string))
        .next()
        .map(|name| format!("it asks for the name {name:?}"))
}

/// Approves each acceptable request as it arrives, so that a node that never comes holds up no other.
pub struct Approve {
    pub access: Arc<Access>,
    pub policy: Policy,
    pub timeout: Duration,
}

impl Approve {
    async fn round(&self, connection: &HostConnection) -> Result<(), Failure> {
        let (requests, nodes) = self.policy.sources(&self.access);
        let nodes = async {
            if let Some(nodes) = &nodes {
                nodes.read(connection).await
            } else {
                Ok(Vec::new())
            }
        };
        let (requests, nodes) = tokio::try_join!(requests.read(connection), nodes)?;
        let review = self.policy.review(&requests, &nodes);
        for (csr, _) in review.acceptable {
            csr.approve(Api::new(connection, &self.access)).await?;
        }
        if review.awaited.is_empty() {
            return Ok(());
        }
        let awaited = Vec::from_iter(review.awaited).join(", ");
        let reasons: String = review
            .objections
            .iter()
            .map(|reason_to_refuse| format!("; {reason_to_refuse}"))
            .collect();
        Err(Failure::transient(format!(
            "no acceptable request has come from {awaited}{reasons}"
        )))
    }
}

#[async_trait]
impl Task for Approve {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        Deadline::after(self.timeout)
            .persist(|| self.round(connection))
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        for ty in [ObjectType::signing_request(), ObjectType::node()] {
            effects.mark_uncertain(Subject::Thing(LISTS, ty.kind));
        }
    }
}
