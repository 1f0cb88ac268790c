//! The part of building the graph that needs only one host's catalog.

use std::sync::Arc;

use kst_core::catalog::{Applicability, Catalog};
use kst_core::{Diagnostic, HostName};
use kst_resource::{Attributes, Invalid, Kinds};

use super::claims::Claims;
use super::{Node, conflict};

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
            let Some(kind) = kinds.of(declaration) else {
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
            if declaration.applicability == Applicability::Certain {
                let links = kinds.links(&attributes);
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
            undecided: Default::default(),
            answers: Arc::default(),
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
