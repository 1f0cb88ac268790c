//! Making lists and maps, and going through them.

use std::mem::take;
use std::sync::Arc;

use kst_core::value::{Map, Shapes, Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::Each;

use super::context::EvalContext;
use super::dependencies::Dependency;
use super::frame::Binding;
use crate::compute::{Cause, Fault};
use crate::operation::{Collection, Later, Missing, Operation, item_type, iterations};

/// A list or a map in the making. What depends on a secret or an unknown value becomes a part of its own.
pub struct CollectionBuilder {
    pub collection: Collection,
    parts: Vec<Value>,
    items: Vec<Value>,
    entries: Map,
}

impl CollectionBuilder {
    pub fn new(collection: Collection) -> Self {
        Self {
            collection,
            parts: Vec::new(),
            items: Vec::new(),
            entries: Map::new(),
        }
    }

    pub fn push(&mut self, item: Value) {
        self.items.push(item);
    }

    /// `span` is that of the key. `repetition` is the sort of mistake that a repeated key is.
    pub fn insert(
        &mut self,
        cx: &mut EvalContext,
        entry: [Value; 2],
        span: Span,
        repetition: Cause,
    ) {
        let [Value::String(key), value] = entry else {
            return self.add_part(cx.apply(&Operation::Entry, &entry, span, &[span]));
        };
        if self.entries.insert(key.clone(), value).is_some() {
            let error = Diagnostic::error(format!("the key `{key}` appears twice in this map"));
            cx.reporter.raise(
                repetition,
                error.label(span, "again here").help("keep one of them"),
            );
        }
    }

    pub fn add_part(&mut self, part: Value) {
        if !self.items.is_empty() || !self.entries.is_empty() {
            let plain = self.take_plain();
            self.parts.push(plain);
        }
        self.parts.push(part);
    }

    /// What was added since the last part.
    pub fn take_plain(&mut self) -> Value {
        match self.collection {
            Collection::List => Value::List(Arc::new(take(&mut self.items))),
            Collection::Map => take(&mut self.entries).into(),
        }
    }

    pub fn finish(mut self, cx: &mut EvalContext, span: Span) -> Value {
        let plain = within_limits(cx, self.take_plain(), span);
        if self.parts.is_empty() {
            return plain;
        }
        self.parts.push(plain);
        cx.apply(&Operation::Collect(self.collection), &self.parts, span, &[])
    }
}

/// Charges for a new list or map.
pub fn within_limits(cx: &mut EvalContext, value: Value, span: Span) -> Value {
    let charged = match &value {
        Value::Map(entries) => cx.meter.map(entries.len()),
        _ => cx.meter.list(value.as_list().map_or(0, <[_]>::len)),
    };
    match charged.and_then(|()| cx.meter.summary(&value).check()) {
        Ok(()) => value,
        Err(fault) => cx.reporter.fail_at(fault, span, &Value::Null),
    }
}

/// What a loop goes through: a list, a map or an unknown value. Never a known one while checking.
pub fn iterable(cx: &mut EvalContext, each: &Each, over: Value) -> Value {
    let fault = match iterations(&over).err() {
        Some(fault) => fault,
        None if each.key.is_none() && over.shapes() == Shapes::MAP => {
            let help = format!(
                "write `for key, {} in …`, or go through `keys(…)` or `values(…)`",
                each.item.text
            );
            Fault::mistyped("a loop over a map names a key and a value", &over)
                .blame(0)
                .help(help)
        }
        None if cx.is_checking() => return Value::unknown(over.outline()),
        None => return over.clone(),
    };
    cx.reporter.fail_at(fault, each.over.span, &over)
}

/// Walks one iteration of a loop, with its names bound.
pub fn iteration<'a>(
    cx: &mut EvalContext<'a>,
    each: &Each,
    (key, item): (Value, Value),
    dependencies: &[Dependency],
    walk: impl FnOnce(&mut EvalContext<'a>),
) {
    let height = cx.scope.frame.height();
    let value = match item.exposed() {
        Value::Unusable(why) if item.as_jinja().is_none() => cx.reporter.fail_at(
            Fault::elsewhere(why.error.clone()),
            each.over.span,
            &Value::Null,
        ),
        _ => item,
    };
    if let Some(name) = &each.key {
        cx.scope.frame.bind(&name.text, name.span, key.into());
    }
    cx.meter.count(dependencies.len());
    let binding = Binding {
        value,
        dependencies: dependencies.to_vec(),
        given: None,
    };
    cx.scope
        .frame
        .bind(&each.item.text, each.item.span, binding);
    walk(cx);
    cx.scope.frame.unbind_to(height);
}

/// The key and the item of a loop over an unknown value.
pub fn unknown_pair(cx: &mut EvalContext, over: &Value, span: Span) -> (Value, Value) {
    let key_type = match over.shapes() {
        Shapes::LIST => Type::INT,
        Shapes::MAP => Type::String,
        _ => Type::Any,
    };
    let pair = Later::current(cx.scope.comprehensions, over, span).with_secrecy_of(over);
    let mut part = |index: i64, ty: Type| {
        let operands = [pair.clone(), index.into()];
        Later::typed(
            &cx.apply(&Operation::Access(Missing::Fails), &operands, span, &[]),
            ty,
        )
    };
    (part(0, key_type), part(1, item_type(over)))
}
