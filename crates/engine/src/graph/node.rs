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

    pub fn is_waiting(&self) -> bool {
        self.declaration.is_waiting()
    }

    /// Whether it stands for an `assert` that waits for a probe.
    pub fn is_assertion(&self) -> bool {
        self.is_waiting()
            && self
                .declaration
                .attribute("is_assertion")
                .is_some_and(|it| it.value == true.into())
    }

    /// Those that its attributes and its `when` wait for.
    pub fn fields_read(&self) -> impl Iterator<Item = FieldRef> {
        self.awaited
            .iter()
            .cloned()
            .chain(self.declaration.when.awaited_fields())
    }

    /// Whether it acts only after a change to what `run_on` names. An `exec` counts that among its own guards.
    pub fn has_common_run_on(&self) -> bool {
        self.declaration.attribute("run_on").is_some()
            && self.declaration.schema.attribute("run_on").is_none()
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
