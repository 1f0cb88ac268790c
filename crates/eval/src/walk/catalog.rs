//! The catalog in the making: declarations and uses of states, merged where they repeat.

use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};
use kst_core::catalog::{Applicability, Catalog, Declaration, DeclaredEdge, Instance, Relation};
use kst_core::value::{FieldRef, Value};
use kst_core::{Diagnostic, HostName, ResourceId, ResourceRef, Span};
use kst_syntax::ast::Parameter;

use super::reporter::placeholder;
use super::sequence::{Sequence, Tags};
use crate::compute::Meter;
use crate::operation::{Later, agree};

/// The value of each parameter of a state, and where it was given.
pub type Arguments = Vec<(Span, Value)>;

struct Use {
    instance: Instance,
    applicability: Applicability,
    arguments: Arguments,
}

pub struct CatalogBuilder {
    pub project: Option<Arc<str>>,
    /// Whether what is declared now is sure to apply.
    pub applicability: Applicability,
    /// Resources of built-in kinds so far, repeated ones included.
    pub count: usize,
    /// Declarations may be missing.
    pub incomplete: bool,
    pub sequence: Sequence,
    pub tags: Tags,
    declarations: IndexMap<ResourceId, Arc<Declaration>, RandomState>,
    uses: IndexMap<ResourceId, Use, RandomState>,
    /// For each use of a state that is under way, outermost first: its resources so far.
    members: Vec<IndexSet<ResourceId, RandomState>>,
}

impl CatalogBuilder {
    pub fn new() -> Self {
        Self {
            project: None,
            applicability: Applicability::Certain,
            count: 0,
            incomplete: false,
            sequence: Sequence::default(),
            tags: Tags::default(),
            declarations: IndexMap::default(),
            uses: IndexMap::default(),
            members: Vec::new(),
        }
    }

    /// Fails if it disagrees with an earlier declaration of the same resource.
    pub fn declare(
        &mut self,
        mut new: Declaration,
        host: &HostName,
        meter: &mut Meter,
    ) -> Result<(), Diagnostic> {
        if let Some(members) = self.members.last_mut() {
            members.insert(new.id.clone());
        }
        remove_edges_to_itself(&mut new, host);
        let is_certain = |it: &Declaration| it.applicability == Applicability::Certain;
        if self.sequence.is_active
            && is_certain(&new)
            && !self
                .declarations
                .get(&new.id)
                .is_some_and(|old| is_certain(old))
        {
            meter.count(self.sequence.add(&mut new, host));
        }
        let old = match self.declarations.entry(new.id.clone()) {
            Entry::Vacant(slot) => {
                slot.insert(Arc::new(new));
                return Ok(());
            }
            Entry::Occupied(slot) => Arc::make_mut(slot.into_mut()),
        };
        match (old.applicability, new.applicability) {
            (_, Applicability::Possible) => {}
            (Applicability::Possible, Applicability::Certain) => *old = new,
            (Applicability::Certain, Applicability::Certain) => {
                for attribute in &new.attributes {
                    let summary = meter.summary(&attribute.value);
                    meter.count(summary.items + summary.bytes / 256);
                }
                check_agreement(old, &new)?;
                old.edges.append(&mut new.edges);
            }
        }
        Ok(())
    }

    /// Fails if the state was used under this id before, with other arguments.
    pub fn check_use(
        &self,
        id: &ResourceId,
        parameters: &[Parameter],
        arguments: &Arguments,
    ) -> Result<(), Diagnostic> {
        let Some(earlier) = self.uses.get(id) else {
            return Ok(());
        };
        if earlier.applicability == Applicability::Possible
            || self.applicability == Applicability::Possible
        {
            return Ok(());
        }
        for (parameter, (new, old)) in parameters
            .iter()
            .zip(arguments.iter().zip(&earlier.arguments))
        {
            if !agree(&new.1, &old.1) {
                return Err(disagreement(
                    id,
                    &parameter.name.text,
                    (new.0, Some(&new.1)),
                    (old.0, Some(&old.1)),
                ));
            }
        }
        Ok(())
    }

    /// Starts to collect the resources of a use of a state.
    pub fn open_use(&mut self) {
        self.members.push(IndexSet::default());
    }

    /// The resources since [`Self::open_use`]. They also belong to the use around it.
    pub fn close_use(&mut self) -> Vec<ResourceId> {
        let members = self.members.pop().unwrap_or_default();
        if let Some(outer) = self.members.last_mut() {
            outer.extend(members.iter().cloned());
        }
        members.into_iter().collect()
    }

    /// The first use that is sure to apply counts.
    pub fn add_use(&mut self, id: ResourceId, instance: Instance, arguments: Arguments) {
        if self
            .uses
            .get(&id)
            .is_none_or(|earlier| earlier.applicability == Applicability::Possible)
        {
            self.uses.insert(
                id,
                Use {
                    instance,
                    applicability: self.applicability,
                    arguments,
                },
            );
        }
    }

    /// An attribute or an output of what has been declared so far.
    pub fn field(&self, FieldRef { resource, field }: &FieldRef) -> Option<Value> {
        let (value, applicability) = if let Some(declared) = self.declarations.get(&resource.id) {
            let value = match &**field {
                "ensure" => Some(declared.ensure.as_str().into()),
                _ => declared
                    .attribute(field)
                    .map(|attribute| attribute.value.clone()),
            };
            (value, declared.applicability)
        } else {
            let used = self.uses.get(&resource.id)?;
            (
                used.instance.outputs.get(field).cloned(),
                used.applicability,
            )
        };
        Some(match applicability {
            Applicability::Certain => value.unwrap_or(Value::Null),
            Applicability::Possible => placeholder(),
        })
    }

    pub fn clear(&mut self) {
        self.declarations.clear();
        self.uses.clear();
        self.incomplete = true;
    }

    pub fn finish(self, host: HostName) -> Catalog {
        let mut declarations: Vec<_> = self.declarations.into_values().collect();
        for declaration in declarations.iter_mut().filter(|it| it.edges.len() > 1) {
            let mut seen = HashSet::default();
            Arc::make_mut(declaration)
                .edges
                .retain(|edge| seen.insert((edge.relation, edge.other.clone())));
        }
        Catalog {
            host,
            project: self.project,
            declarations,
            instances: self
                .uses
                .into_iter()
                .map(|(id, used)| (id, used.instance))
                .collect(),
            incomplete: self.incomplete,
            undecided: Default::default(),
            answers: Arc::default(),
        }
    }
}

/// A resource may build one of its attributes on another. That is no cycle, unless it still waits for itself.
fn remove_edges_to_itself(declaration: &mut Declaration, host: &HostName) {
    let Declaration {
        id,
        attributes,
        when,
        edges,
        ..
    } = declaration;
    let is_itself = |other: &ResourceRef| other.id == *id && other.host == *host;
    let reads_itself =
        |edge: &DeclaredEdge| edge.relation == Relation::Reference && is_itself(&edge.other);
    if !edges.iter().any(reads_itself) {
        return;
    }
    let mut waits = false;
    for value in attributes
        .iter()
        .map(|attribute| &attribute.value)
        .chain([&*when])
    {
        Later::resources_in(value, &mut |other| waits |= is_itself(other));
    }
    edges.retain(|edge| waits || !reads_itself(edge));
}

/// One side of a disagreement: where, and what is said there.
type Side<'v> = (Span, Option<&'v Value>);

fn disagreement(id: &ResourceId, attribute: &str, new: Side, old: Side) -> Diagnostic {
    let said = |value: Option<&Value>| match value {
        Some(value) => format!("`{attribute}` is {}", value.describe()),
        None => format!("`{attribute}` is not given"),
    };
    let error = Diagnostic::error(format!(
        "{id} is declared twice, and the two disagree on `{attribute}`"
    ));
    if new.0 == old.0 {
        let text = format!("first {}, then {}", said(old.1), said(new.1));
        return error
            .label(new.0, text)
            .help("this runs more than once: give each its own name, as in \"…-${name}\"");
    }
    error
        .label(new.0, format!("here {}", said(new.1)))
        .label(old.0, format!("here {}", said(old.1)))
        .help("make them agree, or keep one of them")
}

fn check_agreement(old: &Declaration, new: &Declaration) -> Result<(), Diagnostic> {
    fn side<'d>(declaration: &'d Declaration, name: &str) -> Side<'d> {
        declaration
            .attribute(name)
            .map_or((declaration.span, None), |given| {
                (given.span, Some(&given.value))
            })
    }
    let differ = |one: Option<&Value>, other: Option<&Value>| match (one, other) {
        (Some(one), Some(other)) => !agree(one, other),
        (Some(only), None) | (None, Some(only)) => !agree(only, &Value::Null),
        (None, None) => false,
    };
    let common = |it: &Declaration| {
        [
            ("ensure", Some(Value::from(it.ensure.as_str()))),
            ("when", Some(it.when.clone())),
            ("at_once", it.at_once.map(|count| Value::Int(count.into()))),
            ("timeout", it.timeout.map(Value::Duration)),
            ("on_failure", it.may_fail.then(|| "continue".into())),
        ]
    };
    let (new_common, old_common) = (common(new), common(old));
    let shared = new_common.iter().zip(&old_common);
    let shared = shared.map(|((name, ours), (_, theirs))| {
        (
            *name,
            (new.span, ours.as_ref()),
            (old.span, theirs.as_ref()),
        )
    });
    let own = new
        .attributes
        .iter()
        .chain(&old.attributes)
        .map(|it| (it.name, side(new, it.name), side(old, it.name)));
    let Some((name, ours, theirs)) = shared
        .chain(own)
        .find(|(_, ours, theirs)| differ(ours.1, theirs.1))
    else {
        return Ok(());
    };
    let error = disagreement(&new.id, name, ours, theirs);
    Err(match old.calls.first() {
        Some(call) if new.calls.first().is_none_or(|ours| ours.span != call.span) => {
            error.label(call.span, format!("first in this use of {}", call.id))
        }
        _ => error,
    })
}
