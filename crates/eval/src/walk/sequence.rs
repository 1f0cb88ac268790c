//! What the order of declaration gives: the steps of the states that are used `in_order`, and tags.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use kst_core::catalog::{Declaration, DeclaredEdge, Relation};
use kst_core::value::{Type, Value};
use kst_core::{HostName, ResourceId, ResourceRef};

/// Each statement of a state that is used in order is a step, whose resources follow those of the step before.
#[derive(Default)]
pub struct Sequence {
    /// Whether any use of a state that is under way is in order.
    pub is_active: bool,
    /// Whether the innermost one is.
    pub has_steps: bool,
    previous: Vec<ResourceId>,
    current: Vec<ResourceId>,
}

impl Sequence {
    pub fn start_statement(&mut self) {
        if self.has_steps && !self.current.is_empty() {
            self.previous = std::mem::take(&mut self.current);
        }
    }

    /// For the first declaration of a resource. Gives the number of edges that it has added.
    pub fn add(&mut self, declaration: &mut Declaration, host: &HostName) -> usize {
        if !self.is_active {
            return 0;
        }
        let span = declaration.span;
        declaration
            .edges
            .extend(self.previous.iter().map(|id| DeclaredEdge {
                relation: Relation::Follows,
                other: ResourceRef {
                    id: id.clone(),
                    host: host.clone(),
                },
                span,
            }));
        self.current.push(declaration.id.clone());
        self.previous.len()
    }
}

/// A word, with the use of the state in which it is written.
pub type Tag = (Option<ResourceId>, Arc<str>);

/// The resources of each tag. None stands for those that are not sure to be declared.
#[derive(Default)]
pub struct Tags(HashMap<Tag, IndexSet<Option<ResourceId>>>);

impl Tags {
    pub fn add(&mut self, tags: &[Tag], id: Option<&ResourceId>) {
        for tag in tags {
            self.0.entry(tag.clone()).or_default().insert(id.cloned());
        }
    }

    pub fn members(&self, tag: &Tag, host: &HostName) -> Value {
        let member = |id: &Option<ResourceId>| match id {
            Some(id) => Value::Ref(Arc::new(ResourceRef {
                id: id.clone(),
                host: host.clone(),
            })),
            None => Value::unknown(Type::Ref(None)),
        };
        self.0.get(tag).into_iter().flatten().map(member).collect()
    }
}
