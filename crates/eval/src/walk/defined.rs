//! Kinds that are defined in the language.
//!
//! A kind's body is evaluated once for each host, with its parameters, `stdout` and `current` as values that are known
//! later. Each use is a declaration with the arguments as attributes, from which the parts are computed during the run.

use std::sync::Arc;

use kst_core::catalog::{Attribute, Ensure};
use kst_core::schema::{OUTCOMES, Role, Schema};
use kst_core::value::{FieldRef, Map, Type, Value};
use kst_core::{Diagnostic, ResourceId, ResourceRef, intern};
use kst_syntax::ast::{Name, Resource, StatementKind};

use super::arguments::add_edges;
use super::context::EvalContext;
use super::frame::Frame;
use super::reporter::placeholder;
use super::resource;
use super::state::{Outputs, StateCall};
use super::types::TypeResolver;
use crate::load::{DefinedState, defined_twice};
use crate::operation::Later;

const REQUIRED: [&str; 3] = ["observe", "current", "apply"];

/// Of the names that a state's parameter may have.
pub fn is_reserved(cx: &EvalContext, name: &str) -> bool {
    ["stdout", "current"].contains(&name)
        || OUTCOMES.contains(&name)
        || name != "tags" && cx.definitions.common.attribute(name).is_some()
}

/// None if a kind has no such part.
pub fn part_type(name: &str) -> Option<Type> {
    let text = || Type::String.optional();
    Some(match name {
        "observe" | "apply" | "remove" => Type::record([
            ("command", Type::list(Type::String).optional()),
            ("shell", text()),
            ("user", text()),
            (
                "env",
                Type::map(Type::union([Type::String, Type::INT])).optional(),
            ),
            ("stdin", text()),
            ("cwd", Type::Path.optional()),
        ]),
        "current" => Type::map(Type::Any).optional(),
        "touches" => Type::list(Type::Path).optional(),
        _ => return None,
    })
}

fn bind_observed(frame: &mut Frame, kind: &DefinedState, value: impl Fn(&str, Type) -> Value) {
    for (name, ty) in [
        ("stdout", Type::String),
        ("current", Type::map(Type::Any).optional()),
    ] {
        frame.bind(
            &name.into(),
            kind.definition.name.span,
            value(name, ty).into(),
        );
    }
}

/// What needs no host. The parameters are in scope, and `walk` goes through the body.
pub fn check(cx: &mut EvalContext, kind: &DefinedState, walk: impl FnOnce(&mut EvalContext)) {
    let mut parts: Vec<&Name> = Vec::new();
    let mut is_whole = true;
    for statement in &kind.definition.body.statements {
        match &statement.kind {
            StatementKind::Part { name, .. } => {
                match parts.iter().find(|first| first.text == name.text) {
                    Some(first) => {
                        _ = cx
                            .reporter
                            .report(defined_twice(name, first.span).help("keep one of them"))
                    }
                    None => parts.push(name),
                }
            }
            StatementKind::Let { .. } | StatementKind::Assert { .. } => {}
            StatementKind::Broken => is_whole = false,
            _ => {
                let error = Diagnostic::error("a kind holds only its parts, `let` and `assert`")
                    .label(statement.span, "here");
                cx.reporter.report(
                    error.help("choose between values with `if`; a `state` can hold resources"),
                );
            }
        }
    }
    let name = &kind.definition.name;
    if let Some(missing) = REQUIRED
        .iter()
        .find(|part| is_whole && parts.iter().all(|it| *it.text != ***part))
    {
        let error = Diagnostic::error(format!("the kind `{}` has no `{missing}`", name.text))
            .label(name.span, "defined here");
        cx.reporter
            .report(error.help("a kind needs `observe { … }`, `current = …` and `apply { … }`"));
    }
    bind_observed(&mut cx.scope.frame, kind, |_, ty| Value::unknown(ty));
    walk(cx);
}

/// The scope in which a kind's body gives its parts. None without a host.
pub fn later_frame(
    cx: &mut EvalContext,
    types: &mut TypeResolver,
    kind: &DefinedState,
) -> Option<Frame> {
    let host = cx.target.as_ref()?.data.host;
    let own = ResourceRef {
        id: ResourceId::new(kind.kind.clone(), ""),
        host: host.clone(),
    };
    let span = kind.definition.name.span;
    let later = |name: &str, ty| {
        Later::field(
            FieldRef {
                resource: own.clone(),
                field: name.into(),
            },
            ty,
            span,
        )
    };
    let mut frame = Frame::new(kind.module);
    for name in ["name", "ensure"] {
        frame.bind(&name.into(), span, later(name, Type::String).into());
    }
    bind_observed(&mut frame, kind, later);
    for parameter in &kind.definition.parameters {
        let ty = match cx.at_top_of(kind.module, |cx| types.resolve(cx, &parameter.ty)) {
            // Only what is computed from a secret that is really given becomes secret.
            ty if *ty.required() == Type::Secret => Type::String.optional(),
            ty => ty,
        };
        frame.bind(
            &parameter.name.text,
            parameter.name.span,
            later(&parameter.name.text, ty).into(),
        );
    }
    Some(frame)
}

/// From what the body has given in the frame of [`later_frame`].
pub fn schema_of(cx: &mut EvalContext, kind: &DefinedState, parts: Outputs) -> Arc<Schema> {
    for (part, (span, value)) in &parts {
        for FieldRef { resource, field } in value.awaited_fields() {
            let is_observed = |name: &str| *field == *name;
            let error = match &**part {
                _ if !resource.id.name.is_empty() => {
                    Diagnostic::error(format!("a kind cannot read a field of {}", resource.id))
                        .help("pass the field to it in a parameter")
                }
                "observe" if is_observed("stdout") || is_observed("current") => {
                    Diagnostic::error(format!("`{part}` cannot read `{field}`"))
                        .help("it comes before the observation: use the parameters")
                }
                "current" if is_observed("current") => {
                    Diagnostic::error("`current` is defined in terms of itself")
                        .help("compute it from `stdout`")
                }
                _ => continue,
            };
            cx.reporter.report(error.label(*span, "in this part"));
        }
    }
    let parts: Map = parts
        .into_iter()
        .map(|(name, (_, value))| (name, value))
        .collect();
    Arc::new(Schema {
        parts: Some(parts),
        ..Schema::new(intern(&kind.kind), "").in_role(Role::Defined)
    })
}

/// Puts a use into the catalog. `assert` goes through the kind's assertions, with the arguments in scope.
pub fn declare(
    cx: &mut EvalContext,
    schema: &Arc<Schema>,
    mut call: StateCall,
    resource: &Resource,
    assert: impl FnOnce(&mut EvalContext),
) {
    let Some(parts) = &schema.parts else { return };
    let kind = call.state;
    cx.catalog.count += 1;
    let mut attributes = Vec::new();
    for parameter in &kind.definition.parameters {
        let name = &parameter.name.text;
        let Some(local) = call.frame.get(name) else {
            continue;
        };
        if *local.binding.value.exposed() == Value::Null
            || call.left_out.iter().any(|it| it.name.text == *name)
        {
            continue;
        }
        let written = resource.attributes.iter().find(|it| it.name.text == *name);
        let expr = written.map_or(&resource.name, |it| &it.value);
        let value = add_edges(
            cx,
            local.binding.clone(),
            expr,
            &mut call.header.common.edges,
        );
        attributes.push(Attribute {
            name: intern(name),
            value,
            span: expr.span,
        });
    }
    let span = call.header.span;
    let secrets = Vec::from_iter(parts.values().flat_map(Later::secrets_in));
    // The engine knows of a resource's secrets from its attributes.
    attributes.extend((!secrets.is_empty()).then(|| Attribute {
        name: "(secrets)",
        value: Value::from_iter(secrets),
        span,
    }));
    if parts.values().any(Later::holds_placeholder) {
        call.header.common.edges.extend(cx.wait_edge(span));
    }
    if call.header.common.ensure == Some(Ensure::Absent) {
        check_removal(cx, parts, &call);
    }
    if call.left_out.is_empty() && call.is_whole {
        bind_observed(&mut call.frame, kind, |_, _| placeholder());
        call.inside(cx, assert);
    }
    let is_whole = call.is_whole && REQUIRED.iter().all(|part| parts.contains_key(*part));
    resource::finish(cx, schema, call.header, attributes, is_whole);
}

fn check_removal(cx: &mut EvalContext, parts: &Map, call: &StateCall) {
    if !parts.contains_key("remove") {
        let error = Diagnostic::error(format!("a `{}` cannot be absent", call.state.kind))
            .label(call.header.span, "declared absent here")
            .label(call.state.definition.name.span, "this kind has no `remove`");
        cx.reporter
            .report(error.help("add `remove { … }` to the kind"));
    }
    let needed = ["observe", "current", "remove"]
        .into_iter()
        .filter_map(|part| parts.get(part));
    let read: Vec<_> = needed
        .flat_map(Value::awaited_fields)
        .map(|it| it.field)
        .collect();
    let missing: Vec<_> = call
        .left_out
        .iter()
        .copied()
        .filter(|it| read.contains(&it.name.text))
        .collect();
    call.report_missing(cx, &missing);
}
