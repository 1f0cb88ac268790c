//! What evaluation yields for one host: a flat list of declarations, with no trace of syntax but their places.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use crate::schema::{FieldSchema, Role, Schema};
use crate::value::{FieldRef, Map, Value};
use crate::{Diagnostic, HostName, ResourceId, ResourceRef, Span};

#[derive(Debug, Clone)]
pub struct Catalog {
    pub host: HostName,
    pub project: Option<Arc<str>>,
    /// In source order. Ids are unique: declarations that agree have been merged.
    pub declarations: Vec<Arc<Declaration>>,
    pub instances: IndexMap<ResourceId, Instance>,
    /// Declarations may be missing, because of a mistake or of a fact that was not gathered. A reference that
    /// leads nowhere then proves nothing.
    pub incomplete: bool,
    pub undecided: Undecided,
    /// What it was evaluated with.
    pub answers: Arc<Answers>,
}

/// What the probes of a run have said, and how its resources have fared.
pub type Answers = HashMap<FieldRef, Value>;

/// What may yet be declared, each with the declarations of [`Role::Waiting`] that stand for it.
#[derive(Debug, Clone, Default)]
pub struct Undecided {
    pub named: HashMap<ResourceId, Vec<ResourceId>>,
    /// Of these names only the start is known.
    pub unnamed: Vec<(ResourceId, ResourceId)>,
}

impl Undecided {
    /// None if nothing may declare this id. Empty if that rests on a fact, and not on a probe.
    pub fn waiting_for(&self, id: &ResourceId) -> Option<Vec<&ResourceId>> {
        if let Some(waiting) = self.named.get(id) {
            return Some(waiting.iter().collect());
        }
        let fitting = self
            .unnamed
            .iter()
            .filter(|(start, _)| start.kind == id.kind && id.name.starts_with(&*start.name));
        Some(Vec::from_iter(fitting.map(|(_, waiting)| waiting)))
            .filter(|waiting| !waiting.is_empty())
    }

    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        let unnamed = self.unnamed.iter().map(|(start, _)| start);
        self.named.keys().chain(unnamed).map(|id| &*id.kind)
    }
}

/// One use of a typed state. A reference to it means all its resources.
#[derive(Debug, Clone)]
pub struct Instance {
    /// Its resources, those of nested states included.
    pub members: Vec<ResourceId>,
    pub outputs: Map,
}

/// One resource, checked against the kind's schema.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub id: ResourceId,
    pub schema: Arc<Schema>,
    /// The kind and the name, as written.
    pub span: Span,
    /// The kind's own attributes that were given and are not null. They may hold unknown values.
    pub attributes: Vec<Attribute>,
    pub ensure: Ensure,
    /// A bool, or a value known later.
    pub when: Value,
    pub at_once: Option<u32>,
    pub timeout: Option<Duration>,
    /// `on_failure = "continue"`.
    pub may_fail: bool,
    /// Every edge written on it or on the states around it, and one for each reference in an attribute or in `when`.
    pub edges: Vec<DeclaredEdge>,
    /// The uses of states that led here, outermost first.
    pub calls: Arc<[Call]>,
    pub applicability: Applicability,
}

#[derive(Debug, Clone)]
pub struct Attribute {
    pub name: &'static str,
    pub value: Value,
    /// Of the value.
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ensure {
    Present,
    Absent,
}

impl Ensure {
    /// As the language writes it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Present => "present",
            Self::Absent => "absent",
        }
    }
}

/// Whether a declaration is sure to apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Applicability {
    Certain,
    /// It stands in a branch on a fact or a probe that is not known: it is checked by itself, never against the others.
    Possible,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: ResourceId,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct DeclaredEdge {
    pub relation: Relation,
    /// A resource or a use of a state. It may not exist; the graph checks that.
    pub other: ResourceRef,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Relation {
    /// The other, or one of its fields, is named in an attribute.
    Reference,
    Requires,
    Before,
    RunBefore,
    /// The other is the step before, in a state that is used in order.
    Follows,
}

impl Declaration {
    /// One that stands in no file: present, with no attributes and no edges.
    pub fn bare(schema: &Arc<Schema>, name: &str, span: Span) -> Self {
        Self {
            id: ResourceId::new(schema.kind, name),
            schema: schema.clone(),
            span,
            attributes: Vec::new(),
            ensure: Ensure::Present,
            when: Value::Bool(true),
            at_once: None,
            timeout: None,
            may_fail: false,
            edges: Vec::new(),
            calls: Arc::default(),
            applicability: Applicability::Certain,
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }

    pub fn has_field(&self, field: &FieldSchema) -> bool {
        field.needs.is_empty()
            || field
                .needs
                .iter()
                .any(|name| self.attribute(name).is_some())
    }

    pub fn is_waiting(&self) -> bool {
        self.schema.role == Role::Waiting
    }

    pub fn holds_secret(&self) -> bool {
        self.attributes
            .iter()
            .any(|attribute| attribute.value.holds_secret())
    }

    /// Adds the uses of states that led to this declaration.
    pub fn traced(&self, diagnostic: Diagnostic) -> Diagnostic {
        let calls = self.calls.iter().rev();
        calls.fold(diagnostic, |diagnostic, call| {
            diagnostic.label(call.span, format!("in this use of {}", call.id))
        })
    }
}
