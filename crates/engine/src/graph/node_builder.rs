//! Nodes that stand in no `.kst` file: the steps of a rollback, and the removal of leftovers.

use std::sync::Arc;

use kst_core::catalog::{Attribute, Declaration};
use kst_core::value::Value;
use kst_core::{HostName, ResourceId, Span};
use kst_resource::{Attributes, Kinds, Links, Resource, StoredDeclaration};
use kst_world::Failure;

use super::Node;

pub struct NodeBuilder {
    pub kinds: Arc<Kinds>,
    pub host: HostName,
    /// Stands for the record that the nodes come from.
    pub span: Span,
}

impl NodeBuilder {
    pub fn bare(&self, id: ResourceId) -> Result<Declaration, Failure> {
        let schema = self.kinds.schema(&id.kind).ok_or_else(|| unusable(&id))?;
        Ok(Declaration::bare(schema, &id.name, self.span))
    }

    /// An attribute that has the engine guard its resource's output, and take this text out of all messages.
    pub fn secret(&self, name: &'static str, text: &str) -> Attribute {
        Attribute {
            name,
            value: Value::from(text).into_secret(),
            span: self.span,
        }
    }

    pub fn restate(&self, stored_declaration: &StoredDeclaration) -> Result<Declaration, Failure> {
        stored_declaration
            .declaration(&self.kinds, self.span)
            .ok_or_else(|| unusable(&stored_declaration.id()))
    }

    /// The resource that its kind makes of a declaration.
    pub fn build(&self, declaration: &Declaration) -> Result<Box<dyn Resource>, Failure> {
        let attributes = Attributes::new(declaration, &self.host);
        let built = self
            .kinds
            .of(declaration)
            .and_then(|kind| (kind.build)(&attributes).ok());
        built.ok_or_else(|| unusable(&declaration.id))
    }

    /// It has no links, so nothing moves it from its place in the order.
    pub fn node(
        &self,
        declaration: Declaration,
        resource: Box<dyn Resource>,
    ) -> Result<Node, Failure> {
        Ok(Node {
            host: self.host.clone(),
            kind: self
                .kinds
                .of(&declaration)
                .ok_or_else(|| unusable(&declaration.id))?,
            declaration: Arc::new(declaration),
            links: Links::default(),
            resource: Some(resource.into()),
            awaited: Vec::new(),
        })
    }

    pub fn restated(&self, stored_declaration: &StoredDeclaration) -> Result<Node, Failure> {
        let declaration = self.restate(stored_declaration)?;
        let resource = self.build(&declaration)?;
        self.node(declaration, resource)
    }
}

fn unusable(id: &ResourceId) -> Failure {
    Failure::new(format!(
        "what the host has on record about {id} is damaged, or from a newer kst"
    ))
}
