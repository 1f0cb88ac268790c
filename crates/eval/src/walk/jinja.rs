//! Evaluating the Jinja of a template, or of a value when it is read.

use std::sync::Arc;

use kst_core::value::{Reason, Type, Value};
use kst_core::{HostName, Span};

use super::context::EvalContext;
use super::reporter::placeholder;
use crate::compute::Fault;
use crate::jinja::{Request, Task};
use crate::operation::{Later, Missing, Operation};

/// Whose Jinja it is.
pub enum Owner<'v> {
    /// These variables go before those of the current host.
    Variables(&'v Value),
    Host(HostName),
}

pub fn evaluate(
    cx: &mut EvalContext,
    task: Task,
    owner: Owner,
    span: Span,
    missing: Missing,
) -> Value {
    let unknown = Value::unknown(if matches!(task, Task::File(_)) {
        Type::String
    } else {
        Type::Any
    });
    let Some(target) = &cx.target else {
        return unknown;
    };
    let (site, own) = (target.site.clone(), target.data.host.clone());
    let request = match owner {
        Owner::Variables(variables) => Request {
            site,
            host: own.clone(),
            task,
            variables: variables.clone(),
            package: cx.package().clone(),
            given_paths: cx.given_paths.clone(),
        },
        Owner::Host(host) => Request::of_data(site, &host, task),
    };
    let (value, read, mut facts_wanted) = if request.variables.as_unknown().is_some() {
        (
            unknown.clone(),
            vec![request.variables.clone()],
            Default::default(),
        )
    } else {
        let (evaluated, facts_wanted) = request.run();
        cx.work(1 + evaluated.steps / 4, span);
        (evaluated.value, evaluated.unknown, facts_wanted)
    };
    let read = Value::from_iter(read);
    let awaited = read.awaited_fields();
    // What it reads once it can go on may be a fact, and facts are gathered before the run.
    if read.holds_unknown() && request.site.facts(&own).is_none() {
        facts_wanted.insert(own);
    }
    cx.target
        .iter_mut()
        .for_each(|target| target.data.facts_wanted.extend(facts_wanted.drain(..)));
    if !awaited.is_empty() && !Later::holds_placeholder(&read) {
        if !awaited
            .iter()
            .all(|field| cx.waits.unanswered.contains(field))
        {
            let operand = if request.variables.as_unknown().is_some() {
                request.variables.clone()
            } else {
                request.unknown_variables()
            };
            return cx.apply(&Operation::Jinja(Arc::new(request)), &[operand], span, &[]);
        }
        cx.wait_for(awaited, span, false);
    }
    match value.exposed() {
        Value::Unknown(_) => unknown,
        Value::Unusable(it) if it.reason == Reason::Undefined && missing == Missing::IsNull => {
            Value::Null
        }
        Value::Unusable(it) => {
            cx.reporter
                .fail_at(Fault::elsewhere(it.error.clone()), span, &Value::Null)
        }
        _ => {
            let summary = cx.meter.summary(&value);
            let charged = summary
                .check()
                .and_then(|()| cx.meter.allocate(summary.bytes));
            cx.reporter
                .attempt(charged, span, &Value::Null)
                .map_or_else(placeholder, |()| value)
        }
    }
}

/// The value of a key of a map, if there is Jinja in it.
pub fn entry(
    cx: &mut EvalContext,
    map: &Value,
    key: &Value,
    span: Span,
    missing: Missing,
) -> Option<Value> {
    let value = map.as_map()?.get(key.as_text()?)?;
    if !cx.meter.summary(value).unusable || !value.holds_jinja() {
        return None;
    }
    let owner = cx
        .target
        .as_ref()?
        .data
        .owner_of(map)
        .map_or(Owner::Variables(map), Owner::Host);
    let task = Task::Value(value.clone().with_secrecy_of(map).with_secrecy_of(key));
    Some(evaluate(cx, task, owner, span, missing))
}

/// A host's `vars` with all their Jinja evaluated. Any other value stays as it is.
pub fn whole(cx: &mut EvalContext, value: Value, span: Span) -> Value {
    match cx
        .target
        .as_ref()
        .and_then(|target| target.data.owner_of(&value))
    {
        Some(host) => evaluate(
            cx,
            Task::Value(value),
            Owner::Host(host),
            span,
            Missing::Fails,
        ),
        None => value,
    }
}
