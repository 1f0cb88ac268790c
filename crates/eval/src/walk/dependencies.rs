//! The resources whose fields an expression has read. Its value no longer shows them, but each needs an edge.

use std::sync::Arc;

use foldhash::HashSet;
use kst_core::catalog::{DeclaredEdge, Relation};
use kst_core::{ResourceRef, Span};

#[derive(Debug, Clone)]
pub struct Dependency {
    pub resource: Arc<ResourceRef>,
    /// Where the field was read.
    pub span: Span,
    /// Whether the field is a probe's, or says how the resource has fared.
    pub is_answer: bool,
}

impl Dependency {
    pub fn into_edge(self) -> DeclaredEdge {
        DeclaredEdge {
            relation: Relation::Reference,
            other: Arc::unwrap_or_clone(self.resource),
            span: self.span,
        }
    }
}

/// What the expressions under way have read.
#[derive(Default)]
pub struct Dependencies {
    pub resources: Vec<Dependency>,
    /// While an assertion is tested: where the arguments that it reads were given.
    pub arguments: Option<Vec<Span>>,
}

impl Dependencies {
    /// Takes the resources from the index `start` on, each once.
    pub fn take_from(&mut self, start: usize) -> Vec<Dependency> {
        if self.resources.len() == start {
            return Vec::new();
        }
        let mut taken = self.resources.split_off(start);
        if taken.len() > 1 {
            let mut seen = HashSet::default();
            taken.retain(|dependency| seen.insert(dependency.resource.clone()));
        }
        taken
    }
}
