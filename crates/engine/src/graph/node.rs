//! The part of building the graph that needs only one host's catalog.

use std::sync::Arc;

use kst_core::catalog::{Attribute, Catalog, Declaration, Footing};
use kst_core::value::{FieldRef, Type};
use kst_core::{AbsPath, Diagnostic, HostName, ResourceId, ResourceRef, Span};
use kst_resource::{Attributes, Invalid, Kind, Kinds, Link, Links, Resource, Thing};

use super::claims::Claims;
use super::conflict;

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

    /// Whether the two would be refused if they spelt their paths alike.
    pub fn would_conflict(&self, own: &AbsPath, other: &Self, theirs: &AbsPath) -> bool {
        conflict::on_paths((self, own), (other, theirs))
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

/// One host's resources, each checked by its kind and against the claims of the others.
pub struct Prepared {
    pub(super) catalog: Catalog,
    pub(super) nodes: Vec<Node>,
    pub(super) claims: Claims,
    pub(super) is_ready_made: bool,
}

impl Prepared {
    pub fn new(catalog: Catalog, kinds: &Kinds, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut nodes = Vec::with_capacity(catalog.declarations.len());
        for declaration in &catalog.declarations {
            let Some(kind) = kinds.get(&declaration.id.kind) else {
                continue;
            };
            let attributes = Attributes::new(declaration, &catalog.host);
            let resource = match (kind.build)(&attributes) {
                Ok(resource) => Some(resource.into()),
                Err(Invalid::Later) => None,
                Err(Invalid::Error(error)) => {
                    diagnostics.push(declaration.traced(error));
                    None
                }
            };
            if declaration.footing == Footing::Firm {
                let mut links = Links::default();
                (kind.links)(&attributes, &mut links);
                let awaited = declaration
                    .attributes
                    .iter()
                    .flat_map(|attribute| attribute.value.awaited_fields())
                    .collect();
                nodes.push(Node {
                    host: catalog.host.clone(),
                    declaration: declaration.clone(),
                    kind,
                    links,
                    resource,
                    awaited,
                });
            }
        }
        let claims = Claims::gather(&nodes);
        diagnostics.extend(conflict::report(&nodes, &claims));
        Self {
            catalog,
            nodes,
            claims,
            is_ready_made: false,
        }
    }

    /// Of resources that come from a host's own records, ready-made. They converge in the order given.
    pub fn ready_made(host: HostName, project: Option<Arc<str>>, nodes: Vec<Node>) -> Self {
        let declarations = nodes.iter().map(|node| node.declaration.clone()).collect();
        let catalog = Catalog {
            host,
            project,
            declarations,
            instances: Default::default(),
            incomplete: false,
        };
        Self {
            catalog,
            claims: Claims::gather(&nodes),
            nodes,
            is_ready_made: true,
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }
}
