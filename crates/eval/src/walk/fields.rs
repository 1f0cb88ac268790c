//! Fields and indexes of values, the built-in names, and `at`: what needs the inventory or the catalog.

use std::sync::Arc;

use kst_core::schema::FieldOrigin;
use kst_core::value::{FieldRef, Shapes, Type, Value};
use kst_core::{HostName, ResourceRef, Span};

use super::context::EvalContext;
use super::dependencies::Dependency;
use super::jinja;
use super::kinds::Kind;
use super::reporter::placeholder;
use crate::compute::{Cause, Fault, Outcome};
use crate::host_data::host_field_type;
use crate::operation::{Later, Missing, Operation};

/// `host`, `hosts`, `groups`, `vars` or `facts`.
pub fn builtin(cx: &mut EvalContext, name: &str, span: Span) -> Value {
    let value = match (&mut cx.target, name) {
        (Some(target), _) => target.data.builtin(name),
        (None, "host") => Ok(Value::unknown(Type::Host)),
        (None, "hosts") => Ok(placeholder()),
        (None, "groups") => Ok(Value::unknown(Type::map(Type::list(Type::Host)))),
        (None, _) => host_field_type(name).map(Value::unknown),
    };
    value.unwrap_or_else(|fault| cx.reporter.fail_at(fault, span, &Value::Null))
}

/// A field or an item. The operands are a container and a key.
pub fn access(
    cx: &mut EvalContext,
    operands: [Value; 2],
    spans: [Span; 2],
    span: Span,
    missing: Missing,
) -> Value {
    let [container, key] = &operands;
    if let Some(value) = jinja::entry(cx, container, key, span, missing) {
        return value;
    }
    let shapes = container
        .as_unknown()
        .map_or(container.shapes(), |unknown| unknown.ty.required().shapes());
    let outcome = match (shapes, key.as_text(), cx.host_lists()) {
        (Shapes::HOST, Some(field), _) => host_field(cx, container, field, spans[0]),
        (Shapes::REF, Some(field), _) => resource_field(cx, container, field, span),
        (Shapes::LIST, Some(name), Some(lists)) if lists.is_all_hosts(container) => {
            match lists.host_named(name) {
                Err(_) if missing == Missing::IsNull => Ok(Value::Null),
                found => found.map(Value::Host),
            }
        }
        _ => return cx.apply(&Operation::Access(missing), &operands, span, &spans),
    };
    let value = outcome.unwrap_or_else(|fault| {
        // The error quotes the key, so it must be of the sort that is concealed.
        let fault = if key.is_secret() {
            fault.caused_by(Cause::Content)
        } else {
            fault
        };
        cx.reporter.fail_at(fault, spans[1], key)
    });
    value.with_secrecy_of(container).with_secrecy_of(key)
}

fn host_field(cx: &mut EvalContext, host: &Value, field: &str, span: Span) -> Outcome {
    if let (Value::Host(host), Some(target)) = (host.exposed(), &mut cx.target) {
        return target.data.field(host, field);
    }
    cx.require_now(host.clone(), span, "the choice of a host");
    host_field_type(field).map(Value::unknown)
}

fn resource_field(cx: &mut EvalContext, reference: &Value, field: &str, span: Span) -> Outcome {
    let Type::Ref(Some(kind)) = reference.outline().required().clone() else {
        cx.require_now(reference.clone(), span, "the choice of a resource");
        return Ok(placeholder());
    };
    let Some(kind) = Kind::of_id(cx.definitions, &kind) else {
        return Ok(placeholder());
    };
    let (ty, origin) = match kind
        .attribute_type(field)
        .filter(|_| cx.is_in_test_itself() && !kind.is_answer(field))
    {
        Some(ty) => (ty, FieldOrigin::Attribute),
        None => kind.field(field)?,
    };
    let (Value::Ref(resource), Some(target)) = (reference.exposed(), &cx.target) else {
        cx.require_now(reference.clone(), span, "the choice of a resource");
        return Ok(Value::unknown(ty));
    };
    let field = FieldRef {
        resource: (**resource).clone(),
        field: field.into(),
    };
    let is_answer = kind.is_answer(&field.field);
    let known = if is_answer {
        target.answers.get(&field).cloned()
    } else if kind.is_defined_kind() && &*field.field == "name" {
        Some(Value::String(resource.id.name.clone()))
    } else if origin == FieldOrigin::Attribute && resource.host == *target.data.host {
        cx.forward.read(&field, &cx.catalog)
    } else {
        None
    };
    if let Some(value) = known {
        cx.dependencies.resources.push(Dependency {
            resource: resource.clone(),
            span,
            is_answer,
        });
        return Ok(value);
    }
    if is_answer {
        cx.waits.unanswered.insert(field.clone());
    }
    Ok(Later::field(field, ty, span))
}

/// Whether `item` is in `list`, if that is one of the inventory's lists of hosts.
pub fn is_member(cx: &EvalContext, item: &Value, list: &Value) -> Option<bool> {
    let members = cx.host_lists()?.members_of(list)?;
    match item {
        Value::Host(host) => Some(members.contains(host)),
        Value::String(name) => Some(members.contains(&HostName::new(name.clone()))),
        _ => None,
    }
}

/// `reference at hosts`.
pub fn at(cx: &mut EvalContext, [reference, hosts]: &[Value; 2], spans: [Span; 2]) -> Value {
    if !reference.shapes().meets(Shapes::REF) {
        let fault = Fault::mistyped("`at` takes a reference on its left", reference).blame(0);
        let help = "a field of another host's resource is written `(ca[\"x\"] at master).pem`";
        return cx.reporter.fail_at(fault.help(help), spans[0], reference);
    }
    cx.require_now(reference.clone(), spans[0], "the choice of a resource");
    on_hosts(cx, reference, hosts, spans[1])
}

fn on_hosts(cx: &mut EvalContext, reference: &Value, hosts: &Value, span: Span) -> Value {
    let host = match (hosts, cx.host_lists()) {
        (Value::List(items), _) if cx.work(items.len(), span) => {
            return items
                .iter()
                .map(|item| on_hosts(cx, reference, item, span))
                .collect();
        }
        (Value::Host(host), _) => Ok(host.clone()),
        (Value::String(name), Some(lists)) => lists.host_named(name),
        (Value::String(_) | Value::Unknown(_), _)
            if hosts.shapes().meets(Shapes::TEXT.or(Shapes::LIST)) =>
        {
            cx.require_now(hosts.clone(), span, "the choice of a host");
            let may_be_list = hosts.shapes().meets(Shapes::LIST);
            return if may_be_list {
                placeholder()
            } else {
                Value::unknown(reference.outline())
            };
        }
        _ => Err(Fault::mistyped("`at` takes a host, its name or a list of hosts", hosts).blame(0)),
    };
    match (
        cx.reporter.attempt(host, span, hosts),
        reference.as_reference(),
    ) {
        (Some(host), Some(ResourceRef { id, .. })) => Value::Ref(Arc::new(ResourceRef {
            id: id.clone(),
            host,
        })),
        _ => placeholder(),
    }
}
