//! A kubeconfig as data. Whatever kst does not set stays as it was read.

use std::sync::Arc;

use kst_core::value::{Map, Value};
use kst_data::Dialect;

pub const CURRENT: &str = "current-context";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Cluster,
    User,
    Context,
}

impl Sort {
    pub const ALL: [Self; 3] = [Self::Cluster, Self::User, Self::Context];

    /// The key of an entry's body; also the attribute that names the entry.
    pub fn key(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::User => "user",
            Self::Context => "context",
        }
    }

    pub fn list(self) -> &'static str {
        match self {
            Self::Cluster => "clusters",
            Self::User => "users",
            Self::Context => "contexts",
        }
    }
}

pub struct Document(pub Map);

/// Kubernetes reads an empty string as no value.
pub fn text<'a>(map: &'a Map, key: &str) -> Option<&'a str> {
    map.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn name_of(entry: &Value) -> &str {
    entry
        .as_map()
        .and_then(|entry| text(entry, "name"))
        .unwrap_or_default()
}

impl Default for Document {
    fn default() -> Self {
        Self(Map::from_iter([
            ("apiVersion".into(), "v1".into()),
            ("kind".into(), "Config".into()),
        ]))
    }
}

impl Document {
    /// None if it is no kubeconfig. The parser's reason is dropped, since it could quote a credential.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let documents =
            kst_data::from_yaml_documents(str::from_utf8(bytes).ok()?, Dialect::Kubernetes).ok()?;
        let root = match documents.as_slice() {
            [] | [Value::Null] => return Some(Self::default()),
            [root] => root.as_map()?,
            _ => return None,
        };
        let is_list = |sort: &Sort| {
            matches!(
                root.get(sort.list()),
                None | Some(Value::Null | Value::List(_))
            )
        };
        let mut document = Self::default();
        document.0.extend(root.clone());
        (Sort::ALL.iter().all(is_list) && text(&document.0, "kind") == Some("Config"))
            .then_some(document)
    }

    pub fn to_yaml(&self) -> Result<String, kst_data::DataError> {
        kst_data::to_yaml(&self.0.clone().into())
    }

    fn entries(&self, sort: Sort) -> &[Value] {
        self.0
            .get(sort.list())
            .and_then(Value::as_list)
            .unwrap_or_default()
    }

    pub fn names(&self, sort: Sort) -> Vec<String> {
        self.entries(sort)
            .iter()
            .map(|entry| name_of(entry).to_owned())
            .collect()
    }

    pub fn body(&self, sort: Sort, name: &str) -> Option<Map> {
        let entry = self
            .entries(sort)
            .iter()
            .find(|entry| name_of(entry) == name)?;
        Some(
            entry
                .as_map()
                .and_then(|entry| entry.get(sort.key())?.as_map())
                .cloned()
                .unwrap_or_default(),
        )
    }

    /// Replaces the body of the entry with that name, or adds one.
    pub fn set(&mut self, sort: Sort, name: &str, body: Map) {
        let mut entries = self.entries(sort).to_vec();
        let place = entries.iter().position(|entry| name_of(entry) == name);
        let mut entry = place
            .and_then(|place| entries.get(place)?.as_map())
            .cloned()
            .unwrap_or_default();
        entry.extend([
            ("name".into(), name.into()),
            (sort.key().into(), body.into()),
        ]);
        match place.and_then(|place| entries.get_mut(place)) {
            Some(old) => *old = entry.into(),
            None => entries.push(entry.into()),
        }
        self.0
            .insert(sort.list().into(), Value::List(Arc::new(entries)));
    }

    /// Keeps the first entry of each name that passes, and returns the names of the rest.
    pub fn retain(&mut self, sort: Sort, keep: impl Fn(&str) -> bool) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let (kept, dropped): (Vec<_>, Vec<_>) = self
            .entries(sort)
            .iter()
            .cloned()
            .partition(|entry| keep(name_of(entry)) && seen.insert(name_of(entry).to_owned()));
        if !dropped.is_empty() {
            self.0
                .insert(sort.list().into(), Value::List(Arc::new(kept)));
        }
        dropped
            .iter()
            .map(|entry| name_of(entry).to_owned())
            .collect()
    }

    /// Whether some context names this cluster or user.
    pub fn is_used(&self, sort: Sort, name: &str) -> bool {
        let mut contexts = self
            .names(Sort::Context)
            .into_iter()
            .filter_map(|context| self.body(Sort::Context, &context));
        contexts.any(|context| text(&context, sort.key()) == Some(name))
    }
}
