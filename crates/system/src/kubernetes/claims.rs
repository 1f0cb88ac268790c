//! What a project declares in a cluster from one host, kept in that cluster so that other hosts and projects see it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use http::{Method, StatusCode};
use kst_host::Digest;
use kst_world::{Failure, HostConnection};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::api::Api;
use super::discovery::{group, key};
use super::error::ApiError;
use super::marks::Slot;
use super::{Access, Address, ObjectType};

const NAMESPACE: &str = "kube-system";
/// Its value is the [`scope`] of the record.
const LABEL: &str = "kst/claims";
const MANY_OBJECTS: &str = "many";
const VERSION: u32 = 1;

/// A thing's name within its cluster, however the states spell it. A stored format.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    pub fn object(address: &Address) -> Self {
        let kind = format!("{}.{}", address.ty.kind, group(&address.ty.api_version));
        Self(key(
            kind.trim_end_matches('.'),
            address.namespace.as_deref(),
            &address.name,
        ))
    }

    pub fn mark(address: &Address, slot: &Slot) -> Self {
        Self(format!("{}#{slot}", Self::object(address).0))
    }

    pub fn release(namespace: &str, name: &str) -> Self {
        Self(key("helm release", Some(namespace), name))
    }

    fn whole(&self) -> &str {
        self.0.split('#').next().unwrap_or_default()
    }
}

/// A digest of the one object that all the keys are about, if there is one. With it, a thousand hosts that each mark
/// their own node do not read each other's records.
fn scope<'a>(keys: impl Iterator<Item = &'a Key>) -> Option<String> {
    let objects: BTreeSet<_> = keys.map(Key::whole).collect();
    match objects.first() {
        Some(only) if objects.len() == 1 => Some(format!("{:.24}", Digest::of(only).to_string())),
        _ => None,
    }
}

/// A stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    pub project: String,
    pub host: String,
    /// The inventory that lists the host, if one does.
    pub inventory: Option<String>,
    /// By the id of the resource.
    pub declared: BTreeMap<String, BTreeSet<Key>>,
    /// What kst created, and this host may prune.
    pub created: BTreeSet<Key>,
}

impl Claims {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.declared.values().flatten().chain(&self.created)
    }
}

/// Some of a cluster's records, each with its name.
#[derive(Default)]
pub struct Records {
    records: Vec<(String, Claims)>,
    /// The place of each record that declares a thing, with the id of the resource.
    declared: HashMap<Key, Vec<(usize, String)>>,
    created: HashMap<Key, Vec<usize>>,
}

impl Records {
    fn new(records: Vec<(String, Claims)>) -> Self {
        let mut index = Self::default();
        for (place, (_, claims)) in records.iter().enumerate() {
            for (id, keys) in &claims.declared {
                keys.iter().for_each(|key| {
                    index
                        .declared
                        .entry(key.clone())
                        .or_default()
                        .push((place, id.clone()))
                });
            }
            claims
                .created
                .iter()
                .for_each(|key| index.created.entry(key.clone()).or_default().push(place));
        }
        Self { records, ..index }
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &Claims)> {
        self.records
            .iter()
            .map(|(name, claims)| (name.as_str(), claims))
    }

    /// The name and content of each record that declares a thing, with the id of the resource.
    pub fn declarers(&self, key: &Key) -> impl Iterator<Item = (&str, &Claims, &str)> {
        self.declared
            .get(key)
            .into_iter()
            .flatten()
            .map(|(place, id)| {
                let (name, claims) = &self.records[*place];
                (name.as_str(), claims, id.as_str())
            })
    }

    pub fn creators(&self, key: &Key) -> impl Iterator<Item = &Claims> {
        self.created
            .get(key)
            .into_iter()
            .flatten()
            .map(|place| &self.records[*place].1)
    }
}

/// The ConfigMaps that hold a cluster's claims. Where kst's user is forbidden to use them, it does without.
#[derive(Clone, Copy)]
pub struct ClaimStore<'a>(Api<'a>);

fn address(name: &str) -> Address {
    ObjectType::config_map().at(NAMESPACE, name)
}

fn decode(map: &Json) -> Result<(String, Claims), Failure> {
    let name = map["metadata"]["name"].as_str().unwrap_or_default();
    let text = map["data"][format!("v{VERSION}")]
        .as_str()
        .unwrap_or_default();
    let unreadable = |_| Failure::new(format!("{} is damaged, or from a newer kst", address(name)));
    Ok((
        name.to_owned(),
        serde_json::from_str(text).map_err(unreadable)?,
    ))
}

fn unless_forbidden<T>(outcome: Result<T, ApiError>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(error) if error.is(StatusCode::FORBIDDEN) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

impl<'a> ClaimStore<'a> {
    pub fn new(connection: &'a HostConnection, access: &'a Access) -> Self {
        Self(Api::new(connection, access))
    }

    /// How the user finds a record.
    pub fn describe(name: &str) -> String {
        address(name).key()
    }

    pub async fn read(self, name: &str) -> Result<Option<Claims>, Failure> {
        let map = unless_forbidden(self.0.find::<Json>(&address(name).get()).await)?.flatten();
        Ok(map
            .as_ref()
            .map(decode)
            .transpose()?
            .map(|(_, claims)| claims))
    }

    /// At least the records that have one of the keys, but for the one named `own`. None if that is forbidden.
    pub async fn others(self, own: &str, keys: &BTreeSet<Key>) -> Result<Option<Records>, Failure> {
        let selector = match scope(keys.iter()) {
            Some(object) => format!("{LABEL} in ({MANY_OBJECTS}, {object})"),
            None => LABEL.to_owned(),
        };
        let call = ObjectType::config_map()
            .list(Some(NAMESPACE))
            .query("labelSelector", selector);
        let Some(maps) = unless_forbidden(self.0.list::<Json>(call).await)? else {
            return Ok(None);
        };
        let others = maps.iter().filter(|map| map["metadata"]["name"] != own);
        Ok(Some(Records::new(
            others.map(decode).collect::<Result<_, _>>()?,
        )))
    }

    /// A record that claims nothing is deleted.
    pub async fn write(self, name: &str, claims: &Claims) -> Result<(), Failure> {
        let address = address(name);
        if claims.keys().next().is_none() {
            return unless_forbidden(
                self.0
                    .find::<Json>(&address.call("delete", Method::DELETE))
                    .await,
            )
            .map(drop);
        }
        let scope = scope(claims.keys()).unwrap_or_else(|| MANY_OBJECTS.to_owned());
        let map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": { "name": name, "labels": { LABEL: scope } },
            "data": { format!("v{VERSION}"): json!(claims).to_string() },
        });
        let call = address
            .call("apply", Method::PATCH)
            .body("application/apply-patch+yaml", &map);
        unless_forbidden(
            self.0
                .call::<Json>(&call.query("fieldManager", "kst").query("force", "true"))
                .await,
        )
        .map(drop)
    }
}
