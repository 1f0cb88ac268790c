//! Expressions. Every function that evaluates one inside another is in this file.

use std::sync::Arc;

use kst_core::value::{Type, Value};
use kst_core::{Diagnostic, ResourceId, ResourceRef, Span};
use kst_syntax::ast::{BinaryOperator, Each, Expr, ExprKind, Name, Piece};

use super::collections::{self, CollectionBuilder};
use super::context::EvalContext;
use super::frame::Binding;
use super::kinds::{self, Kind};
use super::reporter::placeholder;
use super::scope::{Lazy, Lookup};
use super::{calls, fields, files, jinja, lints, special, typecheck, unknown};
use crate::compute::{Cause, Location};
use crate::functions::{self, Body};
use crate::hints;
use crate::host_data::is_builtin;
use crate::load::{Global, ModuleId};
use crate::operation::{Collection, Later, Missing, Operation, is_later, iterations};

pub fn evaluate(cx: &mut EvalContext, expr: &Expr) -> Value {
    let value = lookup(cx, expr, Missing::Fails);
    jinja::whole(cx, value, expr.span)
}

/// A bool, which may be secret or unknown.
pub fn condition(cx: &mut EvalContext, expr: &Expr) -> Value {
    let value = evaluate(cx, expr);
    match cx
        .reporter
        .attempt(Operation::check_condition(&value), expr.span, &value)
    {
        Some(()) if !cx.is_checking() => value,
        _ => Value::unknown(Type::Bool),
    }
}

/// Evaluates an expression whose value is kept under a name.
pub fn binding(cx: &mut EvalContext, expr: &Expr) -> Binding {
    let (value, dependencies) = cx.tracking(|cx| evaluate(cx, expr));
    // Without a host only the type is kept: code may test a binding first, and use it only where that is safe.
    let value = if cx.is_checking() {
        Value::unknown(value.outline())
    } else {
        value
    };
    Binding {
        value,
        dependencies,
        given: None,
    }
}

/// Evaluates a `let` outside any block, once. None while that is under way.
pub fn global(cx: &mut EvalContext, module: ModuleId, global: &Global) -> Option<Binding> {
    match cx.scope.globals.get(&global.name.span) {
        Some(Lazy::Done(binding)) => return Some(binding.clone()),
        Some(Lazy::InProgress) => return None,
        None => cx.scope.globals.insert(global.name.span, Lazy::InProgress),
    };
    let binding = cx.at_top_of(module, |cx| binding(cx, &global.value));
    cx.scope
        .globals
        .insert(global.name.span, Lazy::Done(binding.clone()));
    Some(binding)
}

/// `missing` applies to the chain of fields and indexes that `expr` ends in.
fn lookup(cx: &mut EvalContext, expr: &Expr, missing: Missing) -> Value {
    if !cx.work(1, expr.span) {
        return placeholder();
    }
    cx.nested(|cx| dispatch(cx, expr, missing))
}

fn dispatch(cx: &mut EvalContext, expr: &Expr, missing: Missing) -> Value {
    let span = expr.span;
    match &expr.kind {
        ExprKind::Null => Value::Null,
        ExprKind::Bool(value) => Value::Bool(*value),
        ExprKind::Int(number) => Value::Int(*number),
        ExprKind::Duration(length) => Value::Duration(*length),
        ExprKind::String(written) => text(cx, written, span),
        ExprKind::Interpolation(pieces) => interpolation(cx, pieces, span),
        ExprKind::Name(word) => name(cx, word, span),
        ExprKind::List(items) => {
            let list = items.iter().map(|item| evaluate(cx, item)).collect();
            collections::within_limits(cx, list, span)
        }
        ExprKind::Map(entries) => map(cx, entries, span),
        ExprKind::ListFor { item, each, filter } => {
            let element = Element {
                key: None,
                value: item,
            };
            comprehension(cx, each, filter.as_deref(), element, span)
        }
        ExprKind::MapFor {
            key,
            value,
            each,
            filter,
        } => {
            let element = Element {
                key: Some(key),
                value,
            };
            comprehension(cx, each, filter.as_deref(), element, span)
        }
        ExprKind::Field { of, name } => field(cx, of, name, span, missing),
        ExprKind::Index { of, index: key } => index(cx, of, key, span, missing),
        ExprKind::Call {
            module,
            function,
            arguments,
        } => call(cx, module.as_ref(), function, arguments, span),
        ExprKind::At { reference, host } => {
            let operands = [evaluate(cx, reference), evaluate(cx, host)];
            fields::at(cx, &operands, [reference.span, host.span])
        }
        ExprKind::Unary { operator, operand } => {
            let value = evaluate(cx, operand);
            cx.apply(
                &Operation::Unary(*operator),
                &[value],
                span,
                &[operand.span],
            )
        }
        ExprKind::Binary {
            operator,
            left,
            right,
        } => binary(cx, *operator, [left, right], span, missing),
        ExprKind::If {
            condition: test,
            then,
            otherwise,
        } => {
            let value = condition(cx, test);
            choose(
                cx,
                value,
                test.span,
                |cx| evaluate(cx, then),
                |cx| evaluate(cx, otherwise),
            )
        }
        ExprKind::Parenthesised(inner) => lookup(cx, inner, missing),
        ExprKind::Broken => placeholder(),
    }
}

fn text(cx: &mut EvalContext, text: &Arc<str>, string: Span) -> Value {
    if lints::is_jinja(cx, text, string) {
        return placeholder();
    }
    Value::String(text.clone())
}

fn interpolation(cx: &mut EvalContext, pieces: &[Piece], span: Span) -> Value {
    let value = |piece: &Piece| match piece {
        Piece::Text(written) => text(cx, written, span),
        Piece::Expr(expr) => evaluate(cx, expr),
    };
    let values: Vec<_> = pieces.iter().map(value).collect();
    let place = |index: usize| match pieces.get(index)? {
        Piece::Text(_) => Some(span),
        Piece::Expr(expr) => Some(expr.span),
    };
    cx.apply_at(
        &Operation::Interpolate,
        &values,
        &Location {
            whole: span,
            operand: &place,
        },
    )
}

fn name(cx: &mut EvalContext, name: &str, span: Span) -> Value {
    if let Some(local) = cx.scope.frame.get(name) {
        if local.binding.is_plain() && !cx.is_checking() {
            return local.binding.value.clone();
        }
        return cx.use_binding(local.span, local.binding.clone());
    }
    if let Lookup::Found(module, global) = cx.scope.find::<Global>(name, span, &mut cx.reporter) {
        // `let vars = merge(defaults, vars)` means the built-in one on its right.
        let is_in_progress = || {
            matches!(
                cx.scope.globals.get(&global.name.span),
                Some(Lazy::InProgress)
            )
        };
        if !(is_builtin(name) && is_in_progress()) {
            return use_global(cx, module, global, span);
        }
    }
    if is_builtin(name) {
        fields::builtin(cx, name, span)
    } else {
        unknown::name(cx, name, span)
    }
}

fn use_global(cx: &mut EvalContext, module: ModuleId, defined: &Global, span: Span) -> Value {
    match global(cx, module, defined) {
        Some(binding) => cx.use_binding(defined.name.span, binding),
        None => cx.reporter.report(
            Diagnostic::error(format!(
                "`{}` is defined in terms of itself",
                defined.name.text
            ))
            .label(span, "used here")
            .label(defined.name.span, "while this is computed")
            .help("a name has one value: give the new value a new name"),
        ),
    }
}

fn field(cx: &mut EvalContext, of: &Expr, name: &Name, span: Span, missing: Missing) -> Value {
    if let Some(import) = cx.scope.as_import(of) {
        return match cx.scope.find_in(import, &name.text) {
            Lookup::Found(module, global) => use_global(cx, module, global, name.span),
            Lookup::Missing => unknown::imported_name(cx, import, name),
            Lookup::Unloaded => placeholder(),
        };
    }
    let operands = [lookup(cx, of, missing), Value::String(name.text.clone())];
    fields::access(cx, operands, [of.span, name.span], span, missing)
}

fn index(cx: &mut EvalContext, of: &Expr, key: &Expr, span: Span, missing: Missing) -> Value {
    if let Some(kind) = kinds::named_by(cx, of) {
        return reference(cx, kind, of, key);
    }
    if let ExprKind::Name(name) = &of.kind
        && matches!(key.kind, ExprKind::String(_) | ExprKind::Interpolation(_))
        && !cx.scope.is_bound(name)
        && !is_builtin(name)
        && hints::name(name).is_none()
    {
        unknown::kind(cx, name, of.span);
        evaluate(cx, key);
        return placeholder();
    }
    let operands = [lookup(cx, of, missing), evaluate(cx, key)];
    fields::access(cx, operands, [of.span, key.span], span, missing)
}

fn reference(cx: &mut EvalContext, kind: Kind, of: &Expr, name: &Expr) -> Value {
    if lints::indexes_hidden_binding(cx, of, name) {
        return placeholder();
    }
    let value = evaluate(cx, name);
    match (typecheck::resource_name(cx, kind, &value, name), &cx.target) {
        (Some(name), Some(target)) => {
            let id = ResourceId {
                kind: kind.name(),
                name,
            };
            Value::Ref(Arc::new(ResourceRef {
                id,
                host: target.data.host.clone(),
            }))
        }
        _ => Value::unknown(Type::Ref(Some(kind.name()))),
    }
}

fn call(
    cx: &mut EvalContext,
    module: Option<&Name>,
    name: &Name,
    arguments: &[Arc<Expr>],
    span: Span,
) -> Value {
    let found = calls::find(cx, module, name);
    let keeps_jinja = matches!(found, Lookup::Missing) && &*name.text == "overlay";
    let mut values: Vec<_> = arguments
        .iter()
        .map(|argument| {
            if keeps_jinja {
                lookup(cx, argument, Missing::Fails)
            } else {
                evaluate(cx, argument)
            }
        })
        .collect();
    match found {
        Lookup::Found(module, function) => {
            let arguments: Vec<_> = values
                .into_iter()
                .zip(arguments.iter().map(|it| &**it))
                .collect();
            return calls::call(cx, (module, function), &arguments, span, evaluate);
        }
        Lookup::Unloaded => return placeholder(),
        Lookup::Missing => {}
    }
    let spans: Vec<_> = arguments.iter().map(|argument| argument.span).collect();
    let Some(function) = functions::named(&name.text) else {
        return unknown::function(cx, name);
    };
    if let ("contains", [list, item]) = (function.name, values.as_slice())
        && let Some(found) = fields::is_member(cx, item, list)
    {
        return found.into();
    }
    // Its keys are needed now, and a chain of maps that are all known later would grow without end.
    let mut layers = values
        .iter()
        .flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
    if let Some(unknown) =
        layers.find(|it| keeps_jinja && !cx.is_checking() && it.as_unknown().is_some())
    {
        cx.require_now(unknown.clone(), span, "`overlay`");
        return Value::unknown(function.result());
    }
    match function.body {
        Body::Environment(_) if cx.package().root.is_some() => {
            let error =
                Diagnostic::error("a module cannot read the environment").label(span, "here");
            return cx
                .reporter
                .report(error.help("pass the value to it in a parameter"));
        }
        Body::PerHost(_) if function.result_type(&values).is_ok() => {
            let seed = values.drain(1..).next().unwrap_or("".into());
            let parts = [fields::builtin(cx, "host", span), "\n".into(), seed];
            values.push(cx.apply(&Operation::Interpolate, &parts, span, &[]));
        }
        Body::Pure(_) | Body::Environment(_) | Body::PerHost(_) => {}
        Body::Special(which) => {
            return special::call(
                cx,
                function,
                which,
                &values,
                arguments.first().map(|it| &**it),
                span,
            );
        }
        Body::Read | Body::ReadVars | Body::Exists | Body::Glob | Body::Template | Body::Jinja => {
            return files::call(cx, function, &values, span, &spans);
        }
    }
    cx.apply(&Operation::Call(function), &values, span, &spans)
}

fn binary(
    cx: &mut EvalContext,
    operator: BinaryOperator,
    [left, right]: [&Expr; 2],
    span: Span,
    missing: Missing,
) -> Value {
    match operator {
        BinaryOperator::And => {
            let test = condition(cx, left);
            choose(
                cx,
                test,
                left.span,
                |cx| condition(cx, right),
                |_| false.into(),
            )
        }
        BinaryOperator::Or => {
            let test = condition(cx, left);
            choose(
                cx,
                test,
                left.span,
                |_| true.into(),
                |cx| condition(cx, right),
            )
        }
        BinaryOperator::Default => {
            let value = lookup(cx, left, Missing::IsNull);
            // In `a ?? b ?? c`, `b` is on the left of a `??` too.
            let fallback = match value.exposed() {
                _ if cx.is_checking() => lookup(cx, right, missing),
                Value::Null => return lookup(cx, right, missing),
                Value::Unknown(_) => cx.depending_on(&value, |cx| lookup(cx, right, missing)),
                _ => return value,
            };
            cx.apply(
                &Operation::Default,
                &[value, fallback],
                span,
                &[left.span, right.span],
            )
        }
        BinaryOperator::Subtract if lints::is_dashed_name(cx, left, right) => placeholder(),
        _ => {
            // Whether `vars` has a key does not depend on their Jinja.
            let operands = match operator {
                BinaryOperator::In => [evaluate(cx, left), lookup(cx, right, Missing::Fails)],
                _ => [evaluate(cx, left), evaluate(cx, right)],
            };
            if matches!(operator, BinaryOperator::Equal | BinaryOperator::NotEqual) {
                lints::warn_if_never_equal(cx, &operands, span);
            }
            if operator == BinaryOperator::In
                && let Some(found) = fields::is_member(cx, &operands[0], &operands[1])
            {
                return found.into();
            }
            cx.apply(
                &Operation::Binary(operator),
                &operands,
                span,
                &[left.span, right.span],
            )
        }
    }
}

/// Walks only the side that is taken, if the condition is known.
pub fn choose<'a>(
    cx: &mut EvalContext<'a>,
    condition: Value,
    span: Span,
    then: impl FnOnce(&mut EvalContext<'a>) -> Value,
    otherwise: impl FnOnce(&mut EvalContext<'a>) -> Value,
) -> Value {
    let (then, otherwise) = match condition.as_bool() {
        Some(true) => return then(cx).with_secrecy_of(&condition),
        Some(false) => return otherwise(cx).with_secrecy_of(&condition),
        None => cx.depending_on(&condition, |cx| (then(cx), otherwise(cx))),
    };
    if matches!(then, Value::Bool(_)) && then == otherwise && !is_later(&condition) {
        return then;
    }
    let is_secret = then.is_secret() || otherwise.is_secret();
    let chosen = cx.apply(
        &Operation::Choose,
        &[condition, then, otherwise],
        span,
        &[span],
    );
    if is_secret {
        chosen.into_secret()
    } else {
        chosen
    }
}

/// An item of a list, or with a key an entry of a map.
#[derive(Clone, Copy)]
struct Element<'e> {
    key: Option<&'e Expr>,
    value: &'e Expr,
}

fn map(cx: &mut EvalContext, entries: &[(Arc<Expr>, Arc<Expr>)], span: Span) -> Value {
    let mut builder = CollectionBuilder::new(Collection::Map);
    for (key, value) in entries {
        add(
            cx,
            &mut builder,
            Element {
                key: Some(key),
                value,
            },
            Cause::Type,
        );
    }
    builder.finish(cx, span)
}

/// `repetition` is the sort of mistake that a repeated key is.
fn add(cx: &mut EvalContext, builder: &mut CollectionBuilder, element: Element, repetition: Cause) {
    let Some(key) = element.key else {
        return builder.push(evaluate(cx, element.value));
    };
    let entry = [evaluate(cx, key), evaluate(cx, element.value)];
    builder.insert(cx, entry, key.span, repetition);
}

fn comprehension(
    cx: &mut EvalContext,
    each: &Each,
    filter: Option<&Expr>,
    element: Element,
    span: Span,
) -> Value {
    let over = evaluate(cx, &each.over);
    let over = collections::iterable(cx, each, over);
    let collection = if element.key.is_some() {
        Collection::Map
    } else {
        Collection::List
    };
    let mut builder = CollectionBuilder::new(collection);
    let mut iteration = |cx: &mut EvalContext, pair| {
        collections::iteration(cx, each, pair, &[], |cx| {
            add_if(cx, &mut builder, filter, element)
        });
    };
    if over.as_unknown().is_none() {
        for pair in iterations(&over).into_iter().flatten() {
            if !cx.work(1, span) {
                return placeholder();
            }
            iteration(cx, pair);
        }
        return builder.finish(cx, span).with_secrecy_of(&over);
    }
    let level = cx.scope.comprehensions;
    let pair = collections::unknown_pair(cx, &over, span);
    cx.scope.comprehensions = level + 1;
    cx.depending_on(&over, |cx| iteration(cx, pair));
    cx.scope.comprehensions = level;
    let operands = [over.clone(), builder.finish(cx, span)];
    Later::each(level, collection, operands, span, &mut cx.meter)
        .unwrap_or_else(|fault| cx.reporter.fail_at(fault, span, &Value::Null))
        .with_secrecy_of(&over)
}

fn add_if(
    cx: &mut EvalContext,
    builder: &mut CollectionBuilder,
    filter: Option<&Expr>,
    element: Element,
) {
    match filter.map(|filter| (condition(cx, filter), filter.span)) {
        None | Some((Value::Bool(true), _)) => add(cx, builder, element, Cause::Content),
        Some((Value::Bool(false), _)) => {}
        Some((test, span)) => {
            let empty = || CollectionBuilder::new(builder.collection);
            let one = |cx: &mut EvalContext| {
                let mut one = empty();
                add(cx, &mut one, element, Cause::Content);
                one.finish(cx, span)
            };
            let part = choose(cx, test, span, one, |_| empty().take_plain());
            builder.add_part(part);
        }
    }
}
