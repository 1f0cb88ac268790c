//! Telling a change that the states ask for from one that repairs drift.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use kst_core::catalog::{Attribute, Declaration, Ensure};
use kst_core::value::{Type, Value};
use kst_host::Digest;
use kst_resource::{Cause, Decision};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::graph::{Graph, HostGraph, Node, NodeId};

const ENSURE: &str = "ensure";

/// What a resource declared when it was decided, with its late values filled in.
pub(super) struct Statement {
    pub declaration: Arc<Declaration>,
    pub basis: Option<Digest>,
}

impl Statement {
    /// All but sources: where one lies differs from one checkout to the next, and its content is the basis.
    fn attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.declaration.attributes.iter().filter(move |attribute| {
            let described = self.declaration.schema.attribute(attribute.name);
            !described.is_some_and(|described| matches!(described.ty, Type::SourcePath))
        })
    }

    fn is_absent(&self) -> bool {
        self.declaration.ensure == Ensure::Absent
    }
}

/// A short salted digest of each attribute. A stored format, and so is the way in which values are digested.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint(BTreeMap<String, u32>);

impl Fingerprint {
    pub fn of(salt: &str, statement: &Statement) -> Self {
        let digest = |feed: &dyn Fn(&mut Sha256)| short_digest(salt, feed);
        let given = statement.attributes().map(|attribute| {
            (
                attribute.name,
                digest(&|hasher| feed(hasher, &attribute.value)),
            )
        });
        let basis = statement
            .basis
            .map(|basis| ("content", digest(&|hasher| hasher.update(basis.0))));
        let absent = statement.is_absent().then_some((ENSURE, 0));
        Self(
            given
                .chain(basis)
                .chain(absent)
                .map(|(name, digest)| (name.to_owned(), digest))
                .collect(),
        )
    }

    pub fn had(&self, salt: &str, attribute: &str, value: &Value) -> bool {
        self.0.get(attribute) == Some(&short_digest(salt, &|hasher| feed(hasher, value)))
    }

    /// `then` is the resource as it was when it last converged.
    pub fn explain(&self, then: &Self, declaration: &Declaration, decision: &mut Decision) {
        let refers = |value: &Value| value.any(&mut |value| matches!(value, Value::Ref(_)));
        // What follows other resources can change with neither the states nor the host at fault.
        let stands_alone = !declaration.attributes.iter().any(|it| refers(&it.value));
        // Otherwise another attribute may have pointed the resource at something else.
        let is_same_thing = declaration.schema.name == Type::Path;
        for change in decision
            .changes
            .iter_mut()
            .filter(|change| change.cause.is_none())
        {
            let name = change.attribute.as_str();
            let is_stated = name == ENSURE
                || self.0.contains_key(name)
                    && !declaration
                        .attribute(name)
                        .is_some_and(|it| refers(&it.value));
            change.cause = match (self == then, is_stated) {
                _ if self.0.get(name) != then.0.get(name) => Some(Cause::States),
                // A command runs for reasons of its own.
                (true, _) if decision.unverifiable => None,
                (true, _) => (is_stated || stands_alone).then_some(Cause::Drift),
                (false, true) => is_same_thing.then_some(Cause::Drift),
                (false, false) => Some(Cause::States),
            };
        }
    }
}

fn short_digest(salt: &str, feed: &dyn Fn(&mut Sha256)) -> u32 {
    let mut hasher = Sha256::new_with_prefix(salt);
    feed(&mut hasher);
    let [a, b, c, d, ..]: [u8; 32] = hasher.finalize().into();
    u32::from_be_bytes([a, b, c, d])
}

pub(super) fn attribute_to_states(decision: &mut Decision) {
    decision
        .changes
        .iter_mut()
        .for_each(|change| _ = change.cause.get_or_insert(Cause::States));
}

fn feed_text(hasher: &mut Sha256, tag: &str, text: &str) {
    hasher.update(tag);
    hasher.update((text.len() as u64).to_be_bytes());
    hasher.update(text);
}

fn feed(hasher: &mut Sha256, value: &Value) {
    match value.exposed() {
        Value::String(text) | Value::Decimal(text) => feed_text(hasher, "s", text),
        Value::Host(host) => feed_text(hasher, "s", host.as_str()),
        Value::Bool(value) => hasher.update(if *value { "t" } else { "f" }),
        Value::Int(value) => feed_text(hasher, "i", &value.to_string()),
        Value::Duration(length) => feed_text(hasher, "d", &length.as_nanos().to_string()),
        // Without its host, which has as many names as there are ways to reach it.
        Value::Ref(reference) => feed_text(hasher, "r", &reference.id.to_string()),
        Value::List(items) => {
            hasher.update("[");
            items.iter().for_each(|item| feed(hasher, item));
            hasher.update("]");
        }
        Value::Map(entries) => {
            hasher.update("{");
            for (key, item) in entries.iter() {
                feed_text(hasher, "k", key);
                feed(hasher, item);
            }
            hasher.update("}");
        }
        Value::Null | Value::Secret(_) | Value::Unknown(_) | Value::Unusable(_) => {
            hasher.update("0")
        }
    }
}

/// Of all that the contents of a ledger follow from. It only saves time, so it may differ between releases.
pub(super) fn of_states(
    salt: &str,
    graph: &Graph,
    host: &HostGraph,
    met: &HashMap<NodeId, Statement>,
) -> String {
    let mut hasher = Sha256::new();
    feed_text(
        &mut hasher,
        concat!(env!("CARGO_PKG_VERSION"), " with real paths"),
        salt,
    );
    for node in &host.order {
        let Node {
            declaration, links, ..
        } = &graph[*node];
        feed_text(&mut hasher, &declaration.id.kind, &declaration.id.name);
        let Some(statement) = met.get(node) else {
            let things = links
                .things
                .iter()
                .map(|link| &link.thing)
                .chain(links.holdings.iter().map(|it| &it.thing));
            things.for_each(|thing| feed_text(&mut hasher, "?", &thing.to_string()));
            continue;
        };
        for attribute in statement.attributes() {
            hasher.update(attribute.name);
            feed(&mut hasher, &attribute.value);
        }
        statement
            .basis
            .iter()
            .for_each(|basis| hasher.update(basis.0));
        hasher.update(if statement.is_absent() { "-" } else { "+" });
    }
    hex::encode(hasher.finalize())
}
