//! Declaring a resource of a built-in kind.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::map::Entry;
use kst_core::catalog::{Attribute, Declaration, DeclaredEdge, Ensure, Footing, Relation};
use kst_core::schema::{Presence, Schema};
use kst_core::value::{Shapes, Value};
use kst_core::{Diagnostic, HostName, ResourceId, ResourceRef, Span, limits};
use kst_syntax::ast::Resource;

use super::Walker;
use super::common::Common;
use super::kinds::Kind;
use super::report::Now;
use super::scope::Mention;
use crate::compute::{Cause, Later, agree};
use crate::hints;

/// Declaring one resource, in steps.
const DECLARATION_COST: usize = 4;

/// What a declaration or a use of a state starts with.
pub struct Head {
    /// None if the name is not known.
    pub id: Option<ResourceId>,
    /// The kind and the name.
    pub span: Span,
    pub common: Common,
}

impl<'a> Walker<'a> {
    pub(super) fn resource(&mut self, resource: &Resource) {
        let span = resource
            .kind
            .module
            .as_ref()
            .unwrap_or(&resource.kind.name)
            .span
            .to(resource.name.span);
        let Some(kind) = self.kind(&resource.kind) else {
            self.made.incomplete = true;
            self.mentioning(|walker| walker.expr(&resource.name));
            return resource
                .attributes
                .iter()
                .for_each(|attribute| self.unjudged(&attribute.value));
        };
        if !self.make_room(1, span)
            || !self.work(DECLARATION_COST + self.enclosing.common.edges.len(), span)
        {
            return;
        }
        let (name, mentions) = self.mentioning(|walker| walker.resource_name(kind, &resource.name));
        let id = match (name, kind) {
            (Now::Known(Value::String(name)), Kind::Builtin(_)) => Some(ResourceId {
                kind: resource.kind.name.text.clone(),
                name,
            }),
            (Now::Known(Value::String(name)), Kind::State(state)) => Some(ResourceId {
                kind: state.kind.clone(),
                name,
            }),
            _ => None,
        };
        self.made.incomplete |= id.is_none();
        let mut common = self.enclosing.common.clone();
        common
            .edges
            .extend(mentions.into_iter().map(Mention::into_edge));
        match kind {
            Kind::Builtin(schema) => {
                self.builtin_resource(schema, resource, Head { id, span, common })
            }
            Kind::State(state) => self.use_state(state, resource, Head { id, span, common }),
        }
    }

    /// Whether `more` declarations stay within the limit.
    pub(super) fn make_room(&mut self, more: usize, span: Span) -> bool {
        if self.made.count.saturating_add(more) > limits::RESOURCES {
            let error = Diagnostic::error(format!(
                "a host has more than the limit of {} resources",
                limits::RESOURCES
            ));
            self.complain(
                Cause::Limit,
                error
                    .label(span, "here")
                    .help("manage many files at once with `tree`"),
            );
        }
        !self.halted
    }

    fn builtin_resource(
        &mut self,
        schema: &Arc<Schema>,
        resource: &Resource,
        Head {
            id,
            span,
            mut common,
        }: Head,
    ) {
        self.made.count += 1;
        let mut attributes = Vec::with_capacity(resource.attributes.len());
        let mut is_whole = resource.broken.is_empty();
        for written in self.distinct(resource) {
            let Some(own) = schema.attribute(&written.name.text) else {
                is_whole &= self.common(
                    &mut common,
                    written,
                    schema.kind,
                    schema.attributes.iter().map(|it| it.name),
                );
                continue;
            };
            let explain =
                |error: Diagnostic, value: &Value| match hints::value(schema.kind, own.name, value)
                {
                    Some(hint) => error.help(hint),
                    None => error,
                };
            if let Some((value, mentions)) = self.argument(written, &own.ty, explain) {
                if hints::takes_command(schema.kind, own.name) {
                    self.warn_if_unsplit(&value, &written.value);
                }
                self.edges_of(&value, mentions, &written.value, &mut common.edges);
                attributes.push(Attribute {
                    name: own.name,
                    value,
                    span: written.value.span,
                });
            }
        }
        self.check_exclusive(schema, &attributes);
        if is_whole {
            is_whole = self.check_presence(schema, &attributes, common.ensure, span);
        }
        let (Some(id), false) = (id, self.is_checking()) else {
            return;
        };
        let Common {
            ensure,
            when,
            at_once,
            timeout,
            edges,
        } = common;
        // What lacks an attribute would only give the same error again, in other words, to whoever checks it next.
        if !is_whole || ensure.is_none() && self.footing == Footing::Firm && self.has_failed() {
            self.made.incomplete = true;
            return;
        }
        let footing = if ensure.is_some() {
            self.footing
        } else {
            Footing::Possible
        };
        let (ensure, calls) = (
            ensure.unwrap_or(Ensure::Present),
            self.enclosing.calls.clone(),
        );
        let schema = schema.clone();
        self.declare(Declaration {
            id,
            schema,
            span,
            attributes,
            ensure,
            when,
            at_once,
            timeout,
            edges,
            calls,
            footing,
        });
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.program.faulty.is_empty() || self.errors > 0
    }

    fn check_exclusive(&mut self, schema: &Schema, attributes: &[Attribute]) {
        let is_given = |it: &&Attribute| {
            it.value.as_unknown().is_none() || !it.value.shapes().meets(Shapes::NULL)
        };
        for set in &schema.exclusive {
            let mut given = attributes
                .iter()
                .filter(|attribute| set.contains(&attribute.name))
                .filter(is_given);
            if let (Some(first), Some(second)) = (given.next(), given.next()) {
                let message = format!(
                    "a `{}` takes `{}` or `{}`, not both",
                    schema.kind, first.name, second.name
                );
                let error = Diagnostic::error(message)
                    .label(second.span, format!("`{}` is given here", second.name));
                self.report(
                    error
                        .label(first.span, format!("`{}` is given here", first.name))
                        .help("remove one of them"),
                );
            }
        }
    }

    /// Returns whether nothing is missing.
    fn check_presence(
        &mut self,
        schema: &Schema,
        given: &[Attribute],
        ensure: Option<Ensure>,
        span: Span,
    ) -> bool {
        let is_needed = |presence| {
            presence == Presence::Required
                || presence == Presence::Needed && ensure == Some(Ensure::Present)
        };
        let needed = schema
            .attributes
            .iter()
            .filter(|attribute| is_needed(attribute.presence));
        let missing: Vec<_> = needed
            .filter(|needed| given.iter().all(|given| given.name != needed.name))
            .collect();
        if let Some(first) = missing.first() {
            let names: Vec<_> = missing
                .iter()
                .map(|attribute| format!("`{}`", attribute.name))
                .collect();
            let error = Diagnostic::error(format!(
                "this `{}` needs {}",
                schema.kind,
                names.join(" and ")
            ));
            let help = format!("add `{} = …`: {}", first.name, first.doc);
            self.complain(
                self.missing_cause(),
                error.label(span, "not given here, or null").help(help),
            );
        }
        missing.is_empty()
    }

    /// Without a host, only what is not written at all seems missing. With one, a value may be null in a branch that
    /// turns out not to be taken.
    pub(super) fn missing_cause(&self) -> Cause {
        if self.is_checking() {
            Cause::Type
        } else {
            Cause::Content
        }
    }

    fn declare(&mut self, mut new: Declaration) {
        if !self.enclosing.calls.is_empty() {
            self.made.members.push(new.id.clone());
        }
        if let Some(surroundings) = &self.surroundings {
            forget_own_fields(&mut new, surroundings.host);
        }
        let old = match self.made.declarations.entry(new.id.clone()) {
            Entry::Vacant(slot) => {
                slot.insert(Arc::new(new));
                return;
            }
            Entry::Occupied(slot) => Arc::make_mut(slot.into_mut()),
        };
        match (old.footing, new.footing) {
            (_, Footing::Possible) => {}
            (Footing::Possible, Footing::Firm) => *old = new,
            (Footing::Firm, Footing::Firm) => {
                let compared = new
                    .attributes
                    .iter()
                    .map(|attribute| self.meter.summary(&attribute.value));
                let steps = compared
                    .map(|summary| summary.items + summary.bytes / 256)
                    .sum();
                self.meter.count(steps);
                match conflict(old, &new) {
                    Some(error) => drop(self.report(error)),
                    None => old.edges.append(&mut new.edges),
                }
            }
        }
    }
}

/// A resource may build one of its attributes on another. That is no cycle, unless it still waits for itself.
fn forget_own_fields(declaration: &mut Declaration, host: &HostName) {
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

/// Keeps the first of each edge.
pub fn without_repeats(edges: &mut Vec<DeclaredEdge>) {
    if edges.len() > 1 {
        let mut seen = HashSet::new();
        edges.retain(|edge| seen.insert((edge.relation, edge.other.clone())));
    }
}

/// One side of a disagreement: where, and what is said there.
pub type Side<'v> = (Span, Option<&'v Value>);

pub fn disagreement(id: &ResourceId, attribute: &str, new: Side, old: Side) -> Diagnostic {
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

fn conflict(old: &Declaration, new: &Declaration) -> Option<Diagnostic> {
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
    let (name, ours, theirs) = shared
        .chain(own)
        .find(|(_, ours, theirs)| differ(ours.1, theirs.1))?;
    let error = disagreement(&new.id, name, ours, theirs);
    let first_use = old
        .calls
        .first()
        .filter(|call| new.calls.first().is_none_or(|ours| ours.span != call.span));
    Some(first_use.into_iter().fold(error, |error, call| {
        error.label(call.span, format!("first in this use of {}", call.id))
    }))
}
