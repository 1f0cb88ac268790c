//! Calling a function that is defined with `fn`. Its body is evaluated in place of the call, so secret and unknown
//! values pass through it as through any expression.

use std::mem::replace;

use kst_core::catalog::Call;
use kst_core::value::{Shapes, Type, Value};
use kst_core::{Diagnostic, ResourceId, Span, counted};
use kst_syntax::ast::{Expr, Function, Name, Parameter};

use super::context::EvalContext;
use super::frame::Frame;
use super::reporter::placeholder;
use super::scope::{Lookup, Signature};
use super::typecheck::{conformed, give_paths};
use super::unknown;
use crate::load::ModuleId;
use crate::operation::{Later, Operation, is_later};

/// One call, in steps.
const CALL_COST: usize = 8;

type Evaluate = fn(&mut EvalContext, &Expr) -> Value;

/// [`Lookup::Missing`] leaves the name to the built-in functions.
pub fn find<'a>(
    cx: &mut EvalContext<'a>,
    module: Option<&Name>,
    name: &Name,
) -> Lookup<'a, Function> {
    let Some(qualifier) = module else {
        return cx.scope.find(&name.text, name.span, &mut cx.reporter);
    };
    let import = cx.scope.import_named(&qualifier.text);
    match import.map_or(Lookup::Missing, |import| {
        cx.scope.find_in(import, &name.text)
    }) {
        Lookup::Missing => {
            unknown::qualified_function(cx, qualifier, name);
            Lookup::Unloaded
        }
        found => found,
    }
}

/// Each argument comes with the expression that gave it.
pub fn call(
    cx: &mut EvalContext,
    (module, function): (ModuleId, &Function),
    arguments: &[(Value, &Expr)],
    span: Span,
    evaluate: Evaluate,
) -> Value {
    let name = &function.name;
    let Some(signature) = cx.scope.signatures.get(&name.span).cloned() else {
        let error = Diagnostic::error(format!(
            "`{}` is called while the types of the functions are worked out",
            name.text
        ));
        return cx.reporter.report(
            error
                .label(span, "called here")
                .help("write this default without the function"),
        );
    };
    let Some(given) = check_arguments(cx, function, &signature, arguments, span) else {
        return Value::unknown(signature.result.clone());
    };
    if let Some(usage) = &mut cx.scope.usage {
        usage.note_call(name, span);
        return Value::unknown(signature.result.clone());
    }
    // Recursion has been reported by the check that needs no host.
    if cx.reporter.calls.iter().any(|call| call.span == span)
        || !cx.work(CALL_COST + cx.reporter.calls.len(), span)
    {
        return placeholder();
    }
    if cx.definitions.modules[module].package.root.is_some() {
        given
            .iter()
            .zip(&signature.parameters)
            .for_each(|(value, ty)| give_paths(cx, value, ty));
    }
    let call = Call {
        id: ResourceId::new("fn", name.text.clone()),
        span,
    };
    let calls = cx.reporter.calls.iter().cloned().chain([call]).collect();
    let outer = replace(&mut cx.reporter.calls, calls);
    let result = cx.in_frame(&mut Frame::new(module), |cx| {
        body(cx, function, &signature, given, evaluate)
    });
    cx.reporter.calls = outer;
    result
}

/// A value for each parameter: null where none is given.
fn check_arguments(
    cx: &mut EvalContext,
    function: &Function,
    signature: &Signature,
    arguments: &[(Value, &Expr)],
    span: Span,
) -> Option<Vec<Value>> {
    let parameters = || function.parameters.iter().zip(&signature.parameters);
    let is_needed = |(parameter, ty): (&Parameter, &Type)| {
        parameter.default.is_none() && !ty.shapes().meets(Shapes::NULL)
    };
    let least = parameters().rposition(is_needed).map_or(0, |last| last + 1);
    let most = function.parameters.len();
    if !(least..=most).contains(&arguments.len()) {
        let range = if least == most {
            String::new()
        } else {
            format!("{least} to ")
        };
        let message = format!(
            "`{}` takes {range}{}, not {}",
            function.name.text,
            counted(most, "argument"),
            arguments.len()
        );
        let names: Vec<_> = function
            .parameters
            .iter()
            .map(|it| &*it.name.text)
            .collect();
        let error = Diagnostic::error(message)
            .label(span, "called here")
            .label(function.name.span, "defined here");
        cx.reporter.report(error.help(format!(
            "call it as `{}({})`",
            function.name.text,
            names.join(", ")
        )));
        return None;
    }
    let mut given = Vec::new();
    for ((parameter, ty), (value, expr)) in parameters().zip(arguments) {
        let ty = if parameter.default.is_some() {
            &ty.required().clone().optional()
        } else {
            ty
        };
        let checked = conformed(cx, value, ty, &parameter.name.text, expr);
        let declared = parameter.name.span.to(parameter.ty.span);
        given.push(checked.unwrap_or_else(|(cause, error)| {
            cx.reporter
                .raise(cause, error.label(declared, "declared here"))
        }));
    }
    given.resize(most, Value::Null);
    Some(given)
}

/// In the function's own frame.
pub fn body(
    cx: &mut EvalContext,
    function: &Function,
    signature: &Signature,
    given: Vec<Value>,
    evaluate: Evaluate,
) -> Value {
    let checked = |cx: &mut EvalContext, expr: &Expr, ty: &Type, subject: &str| {
        let value = evaluate(cx, expr);
        conformed(cx, &value, ty, subject, expr)
            .unwrap_or_else(|(cause, error)| cx.reporter.raise(cause, error))
    };
    for ((parameter, ty), mut value) in function
        .parameters
        .iter()
        .zip(&signature.parameters)
        .zip(given)
    {
        let name = &parameter.name;
        match &parameter.default {
            Some(default) if cx.is_checking() => _ = checked(cx, default, ty, &name.text),
            Some(default) if value == Value::Null => value = checked(cx, default, ty, &name.text),
            Some(default) if is_later(&value) => {
                let operands = [value, checked(cx, default, ty, &name.text)];
                value = cx.apply(&Operation::Default, &operands, default.span, &[]);
            }
            _ => {}
        }
        // The body may test its type, and both branches are walked while that is unknown.
        if *ty == Type::Any && value.as_unknown().is_some() {
            value = Later::typed(&value, Type::Any);
        }
        cx.scope.frame.bind(&name.text, name.span, value.into());
    }
    checked(
        cx,
        &function.body,
        &signature.result,
        &format!("{}(…)", function.name.text),
    )
}
