//! The attributes in a resource's body and the defaults of parameters: their checked values, and the edges they give.

use foldhash::HashMap;
use kst_core::Diagnostic;
use kst_core::catalog::{DeclaredEdge, Relation};
use kst_core::value::conform::Step;
use kst_core::value::{Shapes, Type, Value};
use kst_syntax::ast::{Attribute, Expr, ExprKind, Parameter};

use super::context::EvalContext;
use super::dependencies::Dependency;
use super::expression::evaluate;
use super::frame::Binding;
use super::typecheck::{conformed, narrowed};
use crate::compute::Cause;
use crate::operation::{Later, refuse_unusable};

/// The checked value of an attribute. None if it is null, which means "not given".
pub fn argument(
    cx: &mut EvalContext,
    attribute: &Attribute,
    ty: &Type,
    explain: impl FnOnce(Diagnostic, &Value) -> Diagnostic,
) -> Option<Binding> {
    let expr = &attribute.value;
    let (value, dependencies) = cx.tracking(|cx| evaluate(cx, expr));
    let ty = match value.exposed() {
        Value::Null => return None,
        Value::Unknown(unknown)
            if unknown.ty.shapes().meets(Shapes::NULL) && !ty.shapes().meets(Shapes::NULL) =>
        {
            &ty.clone().optional()
        }
        _ => ty,
    };
    let value = conformed(cx, &value, ty, &attribute.name.text, expr)
        .unwrap_or_else(|(cause, error)| cx.reporter.raise(cause, explain(error, &value)));
    Some(Binding {
        value,
        dependencies,
        given: Some(expr.span),
    })
}

/// The checked value of `expr`, which is the default of `parameter`.
pub fn default(cx: &mut EvalContext, parameter: &Parameter, expr: &Expr, ty: &Type) -> Binding {
    let (value, dependencies) = cx.tracking(|cx| evaluate(cx, expr));
    let value =
        conformed(cx, &value, ty, &parameter.name.text, expr).unwrap_or_else(|(cause, error)| {
            if matches!(expr.kind, ExprKind::Null) {
                let help = format!(
                    "to allow null, write the type as `{}`",
                    ty.clone().optional()
                );
                return cx.reporter.report(error.help(help));
            }
            cx.reporter.raise(cause, error)
        });
    Binding {
        value,
        dependencies,
        given: None,
    }
}

/// Reports attributes that are written twice, and returns the others.
pub fn distinct<'r>(
    cx: &mut EvalContext,
    attributes: &'r [Attribute],
) -> impl Iterator<Item = &'r Attribute> + use<'r> {
    let mut repeated = Vec::new();
    if !cx.passed_check() && !are_few_and_distinct(attributes) {
        let mut seen = HashMap::default();
        for Attribute { name, value } in attributes {
            let first = *seen.entry(&name.text).or_insert(name.span);
            if first != name.span {
                let error = Diagnostic::error(format!("`{}` is given twice", name.text))
                    .label(name.span, "again here")
                    .label(first, "first here");
                cx.reporter.report(error.help("keep one of them"));
                cx.tracking(|cx| evaluate(cx, value));
                repeated.push(name.span);
            }
        }
    }
    attributes
        .iter()
        .filter(move |attribute| repeated.binary_search(&attribute.name.span).is_err())
}

/// The usual case, which is found sooner by comparing than by hashing.
fn are_few_and_distinct(attributes: &[Attribute]) -> bool {
    let is_new = |(index, attribute): (usize, &Attribute)| {
        attributes[..index]
            .iter()
            .all(|earlier| earlier.name.text != attribute.name.text)
    };
    attributes.len() <= 16 && attributes.iter().enumerate().all(is_new)
}

/// Adds an edge for each resource that an argument names, waits for or has read, and gives its value.
pub fn add_edges(
    cx: &mut EvalContext,
    argument: Binding,
    expr: &Expr,
    edges: &mut Vec<DeclaredEdge>,
) -> Value {
    let value = argument.value;
    edges.extend(argument.dependencies.into_iter().map(Dependency::into_edge));
    let summary = cx.meter.summary(&value);
    if summary.unusable {
        cx.reporter
            .attempt(refuse_unusable(&value), expr.span, &Value::Null);
    }
    if summary.unknown && Later::holds_placeholder(&value) {
        edges.extend(cx.wait_edge(expr.span));
    }
    if summary.reference || summary.unknown {
        cx.meter.count(summary.items);
        for (index, part) in value
            .as_list()
            .unwrap_or(std::slice::from_ref(&value))
            .iter()
            .enumerate()
        {
            let span = narrowed(expr, &[Step::Index(index)]).span;
            Later::resources_in(part, &mut |other| {
                edges.push(DeclaredEdge {
                    relation: Relation::Reference,
                    other: other.clone(),
                    span,
                });
            });
        }
    }
    value
}

/// Walks the value of an attribute that is itself a mistake. A bare word there is part of that mistake.
pub fn discard(cx: &mut EvalContext, expr: &Expr) {
    if !matches!(&expr.kind, ExprKind::Name(word) if !cx.scope.is_bound(word)) {
        cx.tracking(|cx| evaluate(cx, expr));
    }
}

/// Reports that an attribute is missing. Without a host, only what is not written at all seems missing. With one, a
/// value may be null in a branch that turns out not to be taken.
pub fn report_missing(cx: &mut EvalContext, error: Diagnostic) {
    let cause = if cx.is_checking() {
        Cause::Type
    } else {
        Cause::Content
    };
    cx.reporter.raise(cause, error);
}
