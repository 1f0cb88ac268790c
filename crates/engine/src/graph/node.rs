//! One resource in the graph.

use std::sync::Arc;

use kst_core::catalog::{Attribute, Declaration};
use kst_core::value::{FieldRef, Type};
use kst_core::{HostName, ResourceId, ResourceRef, Span};
use kst_resource::{Kind, Link, Links, Resource, Thing};

pub struct Node {
    pub host: HostName,
    pub declaration: Arc<Declaration>,
    pub kind: Kind,
    pub links: Links,
    /// As far as it can be built before the fields in `awaited` are known.
    pub resource: Option<Arc<dyn Resource>>,
    /// The fields that its attributes wait for.
    pub awaited: Vec<FieldRef>,
}

impl Node {
    pub fn id(&self) -> &ResourceId {
        &self.declaration.id
    }

    pub fn reference(&self) -> ResourceRef {
        ResourceRef {
            id: self.id().clone(),
            host: self.host.clone(),
        }
    }

    pub fn is_turn(&self) -> bool {
        self.declaration.schema.is_turn
    }

    /// Whether the name of one of its things may come from a secret, and so must not be shown.
    pub fn names_in_secret(&self, thing: &Thing) -> bool {
        let mut attributes = self
            .links
            .things
            .iter()
            .filter(|link| link.thing == *thing)
            .map(|link| self.naming(link));
        kst_resource::has_secret_names(&self.declaration)
            || attributes
                .any(|attribute| attribute.is_some_and(|attribute| attribute.value.holds_secret()))
    }

    /// Whether a path in its attributes is known only once another resource has converged.
    pub fn has_late_paths(&self) -> bool {
        let is_late_path = |attribute: &Attribute| {
            let described = self.declaration.schema.attribute(attribute.name);
            attribute.value.holds_unknown()
                && described.is_some_and(|described| described.ty == Type::Path)
        };
        !self.awaited.is_empty() && self.declaration.attributes.iter().any(is_late_path)
    }

    /// Where it names the thing of one of its links.
    pub(super) fn span_of(&self, link: &Link) -> Span {
        self.naming(link)
            .map_or(self.declaration.span, |attribute| attribute.span)
    }

    fn naming(&self, link: &Link) -> Option<&Attribute> {
        self.declaration.attribute(link.attribute?)
    }
}
