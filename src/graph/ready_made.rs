//! Nodes that stand in no `.kst` file: the steps of a rollback, and the removal of leftovers.

use std::sync::Arc;

use super::Node;
use crate::base::{HostName, ResourceId, Span};
use crate::catalog::{Attribute, Declaration};
use crate::resource::{self, Attributes, Links, Resource, Restatement};
use crate::value::Value;
use crate::world::Failure;

pub struct Workshop {
    pub host: HostName,
    /// Stands for the record that the nodes come from.
    pub span: Span,
}

impl Workshop {
    pub fn bare(&self, id: ResourceId) -> Declaration {
        Declaration::bare(id, self.span)
    }

    /// An attribute that has the engine guard its resource's output, and take this text out of all messages.
    pub fn secret(&self, name: &'static str, text: &str) -> Attribute {
        Attribute { name, value: Value::from(text).into_secret(), span: self.span }
    }

    pub fn restate(&self, restatement: &Restatement) -> Result<Declaration, Failure> {
        restatement.declaration(self.span).ok_or_else(|| unusable(&restatement.id()))
    }

    /// The resource that its kind makes of a declaration.
    pub fn build(&self, declaration: &Declaration) -> Result<Box<dyn Resource>, Failure> {
        let attributes = Attributes::new(declaration, &self.host);
        let built = resource::kind(&declaration.id.kind).and_then(|kind| (kind.build)(&attributes).ok());
        built.ok_or_else(|| unusable(&declaration.id))
    }

    /// It has no links, so nothing moves it from its place in the order.
    pub fn node(&self, declaration: Declaration, resource: Box<dyn Resource>) -> Result<Node, Failure> {
        Ok(Node {
            host: self.host.clone(),
            kind: resource::kind(&declaration.id.kind).ok_or_else(|| unusable(&declaration.id))?,
            declaration: Arc::new(declaration),
            links: Links::default(),
            resource: Some(resource.into()),
            awaited: Vec::new(),
        })
    }

    pub fn restated(&self, restatement: &Restatement) -> Result<Node, Failure> {
        let declaration = self.restate(restatement)?;
        let resource = self.build(&declaration)?;
        self.node(declaration, resource)
    }
}

fn unusable(id: &ResourceId) -> Failure {
    Failure::new(format!("what the host has on record about {id} is damaged, or from a newer kst"))
}
