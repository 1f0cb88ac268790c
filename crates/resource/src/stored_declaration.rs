//! A declaration in the form in which a host keeps it, so that kst can act on it once the states no longer say it.

use std::collections::BTreeMap;

use kst_core::catalog::{Attribute, Declaration, Ensure};

use kst_core::{ResourceId, Span};
use kst_data::json;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Attributes, DEFINED, Kinds};

/// A stored format. It is written in the terms of the language, whose meaning never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredDeclaration {
    pub kind: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Json>,
}

impl StoredDeclaration {
    pub fn present(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            name: name.into(),
            absent: false,
            attributes: BTreeMap::new(),
        }
    }

    /// The same resource as absent, with the attributes that say which thing it is. None if one is secret or not known.
    pub fn removal(given: &Attributes, identifying: &[&str]) -> Option<Self> {
        let mut removal = Self {
            absent: true,
            ..Self::present(&given.id().kind, given.name())
        };
        for (name, value) in identifying
            .iter()
            .filter_map(|name| Some((*name, given.raw(name)?)))
        {
            let value = match value.as_reference() {
                _ if value.holds_secret() => return None,
                // Only a kubeconfig is named by a reference, and its name is its path.
                Some(reference) => Json::from(&*reference.id.name),
                None => json::to_serde(value).ok()?,
            };
            removal = removal.with(name, value);
        }
        Some(removal)
    }

    /// Null leaves the attribute out.
    pub fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.attributes
            .extend(Some((name.to_owned(), value.into())).filter(|(_, value)| !value.is_null()));
        self
    }

    pub fn id(&self) -> ResourceId {
        ResourceId::new(&*self.kind, &*self.name)
    }

    /// None if no kst would have written this.
    pub fn declaration(&self, kinds: &Kinds, span: Span) -> Option<Declaration> {
        let is_defined = self.attributes.contains_key("definition");
        let schema = kinds.schema(if is_defined { DEFINED } else { &self.kind })?;
        let attribute = |(name, value): (&String, &Json)| {
            let name = schema
                .attribute(name)
                .filter(|known| known.is_recordable)?
                .name;
            Some(Attribute {
                name,
                value: json::from_serde(value),
                span,
            })
        };
        let attributes = self
            .attributes
            .iter()
            .map(attribute)
            .collect::<Option<_>>()?;

        let ensure = if self.absent {
            Ensure::Absent
        } else {
            Ensure::Present
        };
        Some(Declaration {
            id: self.id(),
            attributes,
            ensure,
            ..Declaration::bare(schema, &self.name, span)
        })
    }
}
