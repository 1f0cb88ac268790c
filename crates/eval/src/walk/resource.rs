//! The start and the end of any resource, and the attributes of one of a built-in kind.

use std::sync::Arc;

use kst_core::catalog::{Applicability, Attribute, Declaration, Ensure};
use kst_core::schema::{Presence, Role, Schema};
use kst_core::value::{Shapes, Value};
use kst_core::{Diagnostic, ResourceId, Span, limits};
use kst_syntax::ast::{Expr, ExprKind, Piece, Resource};

use super::arguments::{self, add_edges, argument};
use super::common::Common;
use super::context::EvalContext;
use super::dependencies::Dependency;
use super::expression::evaluate;
use super::kinds::{self, Kind};
use super::{lints, typecheck};
use crate::compute::Cause;
use crate::hints;

/// Declaring one resource, in steps.
const DECLARATION_COST: usize = 4;

/// What a declaration or a use of a state starts with.
pub struct Header {
    /// None if the name is not known.
    pub id: Option<ResourceId>,
    /// The kind and the name.
    pub span: Span,
    pub common: Common,
}

/// Evaluates what stands before the body. None if the body is not to be walked.
pub fn header<'a>(
    cx: &mut EvalContext<'a>,
    resource: &Resource,
    inherited: &Common,
) -> Option<(Kind<'a>, Header)> {
    let first_word = resource.kind.module.as_ref().unwrap_or(&resource.kind.name);
    let span = first_word.span.to(resource.name.span);
    let Some(kind) = kinds::resolve(cx, &resource.kind) else {
        cx.catalog.incomplete = true;
        cx.tracking(|cx| evaluate(cx, &resource.name));
        for attribute in &resource.attributes {
            arguments::discard(cx, &attribute.value);
        }
        return None;
    };
    if !has_room_for(cx, 1, span) || !cx.work(DECLARATION_COST + inherited.edges.len(), span) {
        return None;
    }
    let (name, dependencies) = cx.tracking(|cx| evaluate(cx, &resource.name));
    let id = typecheck::resource_name(cx, kind, &name, &resource.name).map(|name| {
        let kind = match kind {
            Kind::Builtin(_) => resource.kind.name.text.clone(),
            Kind::State(state) => state.kind.clone(),
        };
        ResourceId { kind, name }
    });
    if id.is_none() {
        cx.catalog.incomplete = true;
        cx.waits
            .note_unnamed(ResourceId::new(kind.name(), start_of(&resource.name)));
    }
    let mut common = inherited.clone();
    common
        .edges
        .extend(dependencies.into_iter().map(Dependency::into_edge));
    Some((kind, Header { id, span, common }))
}

/// The text that a name starts with for certain, also once it is normalised as a path.
fn start_of(name: &Expr) -> &str {
    match &name.kind {
        ExprKind::Interpolation(pieces) => match pieces.first() {
            Some(Piece::Text(text)) if !text.contains("//") && !text.contains("/.") => {
                text.trim_end_matches('/')
            }
            _ => "",
        },
        _ => "",
    }
}

/// Whether `more` declarations stay within the limit.
pub fn has_room_for(cx: &mut EvalContext, more: usize, span: Span) -> bool {
    if cx.catalog.count.saturating_add(more) > limits::RESOURCES {
        let error = Diagnostic::error(format!(
            "a host has more than the limit of {} resources",
            limits::RESOURCES
        ));
        cx.reporter.raise(
            Cause::Limit,
            error
                .label(span, "here")
                .help("manage many files at once with `tree`"),
        );
    }
    !cx.reporter.is_halted()
}

pub fn declare(cx: &mut EvalContext, schema: &Arc<Schema>, resource: &Resource, header: Header) {
    let Header {
        id,
        span,
        mut common,
    } = header;
    cx.catalog.count += 1;
    let mut attributes = Vec::with_capacity(resource.attributes.len());
    let mut is_whole = resource.broken.is_empty();
    for written in arguments::distinct(cx, &resource.attributes) {
        let Some(own) = schema.attribute(&written.name.text) else {
            is_whole &= common.take(
                cx,
                written,
                schema.kind,
                schema.attributes.iter().map(|it| it.name),
            );
            continue;
        };
        let explain =
            |error: Diagnostic, value: &Value| match hints::value(schema.kind, own.name, value) {
                Some(hint) => error.help(hint),
                None => error,
            };
        let Some(given) = argument(cx, written, &own.ty, explain) else {
            continue;
        };
        if hints::takes_command(schema.kind, own.name) {
            lints::warn_if_unsplit(cx, &given.value, &written.value);
        }
        let value = add_edges(cx, given, &written.value, &mut common.edges);
        attributes.push(Attribute {
            name: own.name,
            value,
            span: written.value.span,
        });
    }
    check_exclusive(cx, schema, &attributes);
    is_whole = is_whole && check_presence(cx, schema, &attributes, common.ensure, span);
    finish(
        cx,
        schema,
        Header { id, span, common },
        attributes,
        is_whole,
    );
}

/// Puts a resource into the catalog. `is_whole` says that no attribute is missing or misspelt.
pub fn finish(
    cx: &mut EvalContext,
    schema: &Arc<Schema>,
    Header { id, span, common }: Header,
    mut attributes: Vec<Attribute>,
    is_whole: bool,
) {
    let is_certain = cx.catalog.applicability == Applicability::Certain && common.ensure.is_some();
    cx.catalog
        .tags
        .add(&common.tags, id.as_ref().filter(|_| is_certain));
    let (Some(id), Some(target)) = (id, &cx.target) else {
        return cx.waits.note_before(&common.edges);
    };
    let Common {
        ensure,
        when,
        at_once,
        timeout,
        may_fail,
        run_on,
        edges,
        ..
    } = common;
    // A probe looks the same way at what is being removed, and whatever has changed.
    let (ensure, run_on) = if schema.role == Role::Probe {
        (Some(Ensure::Present), None)
    } else {
        (ensure, run_on)
    };
    if attributes
        .iter()
        .all(|attribute| attribute.name != "run_on")
    {
        attributes.extend(run_on);
    }
    // What lacks an attribute would only give the same error again, in other words, to whoever checks it next.
    if !is_whole
        || ensure.is_none()
            && cx.catalog.applicability == Applicability::Certain
            && cx.reporter.has_errors()
    {
        cx.catalog.incomplete = true;
        return;
    }
    let (ensure, applicability) = match ensure {
        Some(ensure) => (ensure, cx.catalog.applicability),
        None => (Ensure::Present, Applicability::Possible),
    };
    let at_once = match ensure {
        Ensure::Present if schema.is_turn => at_once.or(Some(1)),
        Ensure::Absent if schema.is_turn => None,
        _ => at_once,
    };
    if applicability == Applicability::Possible {
        cx.waits.note_possible(id.clone(), &edges);
    }
    let calls = cx.reporter.calls.clone();
    let declaration = Declaration {
        id,
        schema: schema.clone(),
        span,
        attributes,
        ensure,
        when,
        at_once,
        timeout,
        may_fail,
        edges,
        calls,
        applicability,
    };
    if let Err(error) = cx
        .catalog
        .declare(declaration, target.data.host, &mut cx.meter)
    {
        cx.reporter.report(error);
    }
}

fn check_exclusive(cx: &mut EvalContext, schema: &Schema, attributes: &[Attribute]) {
    let is_given =
        |it: &&Attribute| it.value.as_unknown().is_none() || !it.value.shapes().meets(Shapes::NULL);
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
                .label(second.span, format!("`{}` is given here", second.name))
                .label(first.span, format!("`{}` is given here", first.name));
            cx.reporter.report(error.help("remove one of them"));
        }
    }
}

/// Returns whether nothing is missing.
fn check_presence(
    cx: &mut EvalContext,
    schema: &Schema,
    given: &[Attribute],
    ensure: Option<Ensure>,
    span: Span,
) -> bool {
    let is_needed = |presence| match presence {
        Presence::Required => true,
        Presence::Needed => ensure == Some(Ensure::Present),
        Presence::Optional => false,
    };
    let needed = schema
        .attributes
        .iter()
        .filter(|attribute| is_needed(attribute.presence));
    let missing: Vec<_> = needed
        .filter(|needed| given.iter().all(|given| given.name != needed.name))
        .collect();
    let Some(first) = missing.first() else {
        return true;
    };
    let names: Vec<_> = missing
        .iter()
        .map(|attribute| format!("`{}`", attribute.name))
        .collect();
    let error = Diagnostic::error(format!(
        "this `{}` needs {}",
        schema.kind,
        names.join(" and ")
    ))
    .label(span, "not given here, or null")
    .help(format!("add `{} = …`: {}", first.name, first.doc));
    arguments::report_missing(cx, error);
    false
}
