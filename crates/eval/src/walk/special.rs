//! The functions that need to know how far the walk has come, or the text of their arguments.

use kst_core::catalog::Applicability;
use kst_core::value::{Map, Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Expr, ExprKind};

use super::context::{EvalContext, Now};
use super::jinja::{self, Owner};
use super::reporter::placeholder;
use crate::compute::{Fault, Location, printed};
use crate::functions::{Function, Special};
use crate::jinja::Task;
use crate::operation::Missing;

/// Starts the message of each error of `todo`.
pub const UNSETTLED: &str = "not settled yet: ";

pub fn call(
    cx: &mut EvalContext,
    function: &Function,
    which: Special,
    values: &[Value],
    first: Option<&Expr>,
    span: Span,
) -> Value {
    let result = match function.result_type(values) {
        Ok(result) => Value::unknown(result),
        Err(fault) => return cx.reporter.fail(*fault, &Location::at(span), values),
    };
    match (which, first, values) {
        (Special::Lazy, Some(first), _) => written_jinja(cx, first),
        (Special::JinjaValue, Some(first), _) => {
            let task = Task::Value(written_jinja(cx, first));
            jinja::evaluate(
                cx,
                task,
                Owner::Variables(values.get(1).unwrap_or(&Value::Null)),
                span,
                Missing::Fails,
            )
        }
        (Special::Defaults | Special::Arguments, ..) => parameters(cx, which).unwrap_or(result),
        (Special::SecretFrom, _, [command]) => secret_from(cx, command, span)
            .unwrap_or(result)
            .into_secret(),
        _ if cx.is_checking() => result,
        (Special::Tagged, _, [tag]) => {
            match (cx.require_now(tag.clone(), span, "a tag"), &cx.target) {
                (Now::Known(tag), Some(target)) => {
                    cx.catalog.tags.members(&cx.tag(&tag), target.data.host)
                }
                _ => result,
            }
        }
        (Special::Todo, _, [message]) => todo(cx, message, span),
        _ => result,
    }
}

/// Only text that stands in a file is ever evaluated, so that none from a host can be.
fn written_jinja(cx: &mut EvalContext, expr: &Expr) -> Value {
    let ExprKind::String(text) = &expr.kind else {
        let fault = Fault::mistyped(
            "Jinja must be written out here, in single quotes",
            &Value::unknown(Type::String),
        );
        return cx.reporter.fail_at(
            fault.help("pass computed values to it as variables"),
            expr.span,
            &Value::Null,
        );
    };
    match cx
        .definitions
        .files
        .jinja
        .engine
        .templates()
        .check_value(text, expr.span)
    {
        Some(error) => cx.reporter.report(error),
        None => Value::jinja(text, expr.span),
    }
}

fn secret_from(cx: &mut EvalContext, command: &Value, span: Span) -> Option<Value> {
    let refusal = if cx.package().root.is_some() {
        Some((
            "a module cannot run a command on the controller",
            "pass the secret to it in a parameter",
        ))
    } else if command.holds_secret() {
        Some((
            "the command holds a secret, which other users could see",
            "let the program read it from its environment",
        ))
    } else {
        None
    };
    if let Some((message, help)) = refusal {
        return Some(
            cx.reporter
                .report(Diagnostic::error(message).label(span, "here").help(help)),
        );
    }
    let mut words = Vec::new();
    for word in command.as_list().unwrap_or(std::slice::from_ref(command)) {
        let Now::Known(word) = cx.require_now(word.clone(), span, "the command of `secret_from`")
        else {
            return None;
        };
        let text =
            printed(&word).ok_or_else(|| Fault::mistyped("a word of a command is a string", &word));
        words.push(cx.reporter.attempt(text, span, &word)?.into_owned());
    }
    if cx.reporter.speculative {
        return None;
    }
    let answer = cx
        .definitions
        .files
        .secret_commands
        .answer(cx.scope.module().directory.path(), words)?;
    cx.reporter.attempt(answer, span, &Value::Null)
}

fn parameters(cx: &mut EvalContext, which: Special) -> Option<Value> {
    let state = cx.definitions.state(&cx.reporter.calls.last()?.id.kind)?;
    let entries = state.definition.parameters.iter().filter_map(|parameter| {
        let binding = &cx.scope.frame.defined_at(parameter.name.span)?.binding;
        let is_wanted = match which {
            Special::Arguments => binding.given.is_some(),
            _ => binding.given.is_none() && parameter.default.is_some(),
        };
        is_wanted.then(|| (parameter.name.text.clone(), binding.value.clone()))
    });
    Some(Map::from_iter(entries).into())
}

/// It counts even where it is not known whether the code runs, unless facts may yet rule that out.
fn todo(cx: &mut EvalContext, message: &Value, span: Span) -> Value {
    let message = message
        .as_text()
        .filter(|_| !message.is_secret())
        .unwrap_or_default();
    let error = Diagnostic::error(format!("{UNSETTLED}{message}"))
        .label(span, "here")
        .help("write what belongs here, or remove it");
    if cx.catalog.applicability == Applicability::Certain && !cx.reporter.speculative {
        return cx.reporter.report(error);
    }
    cx.unsettled.insert(error);
    placeholder()
}
