//! The checks that need no host: every branch and every state, recursion, and what is never used.

use kst_core::Diagnostic;
use kst_core::value::Value;
use kst_syntax::ast::{Function, Parameter};

use super::common::Common;
use super::context::EvalContext;
use super::expression::evaluate;
use super::frame::Frame;
use super::reporter::Reported;
use super::statement::Interpreter;
use super::usage::User;
use super::{arguments, calls, defined, recursion, state, types};
use crate::load::{DefinedState, Definitions};

/// Attributes that a use of a state needs for itself.
const RESERVED: [&str; 6] = ["name", "ensure", "when", "requires", "before", "run_before"];

/// Adds its findings to those of loading, and sorts them all.
pub fn check(definitions: &Definitions, diagnostics: &mut Vec<Diagnostic>) -> Reported {
    let mut reported = Reported::default();
    let mut cx = EvalContext::new(definitions, &reported, None);
    check_modules(&mut cx);
    let usage = cx.scope.usage.take().unwrap_or_default();
    for error in recursion::errors(&usage.state_uses) {
        cx.reporter.report(error);
    }
    let halted = cx.reporter.is_halted();
    let mut found = cx.reporter.into_diagnostics();
    if !halted {
        found.extend(usage.warnings(&definitions.modules, &found));
    }
    let tests = Vec::from_iter(
        definitions
            .modules
            .iter()
            .flat_map(|module| module.tests.values()),
    );
    let test_of = |diagnostic: &Diagnostic| tests.iter().find(|test| test.holds(diagnostic));
    // The evaluation of a test that is meant to fail finds its mistake again.
    diagnostics.extend(
        found
            .into_iter()
            .filter(|it| !test_of(it).is_some_and(|test| test.is_meant_to_fail())),
    );

    let place = |diagnostic: &Diagnostic| diagnostic.labels.first().map(|label| label.span);
    diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, place(diagnostic)));
    reported.halted = halted;
    for diagnostic in diagnostics.iter().filter(|it| test_of(it).is_none()) {
        let places = if diagnostic.is_error() {
            &mut reported.errors
        } else {
            &mut reported.warnings
        };
        places.extend(place(diagnostic));
    }
    reported
}

fn check_modules(cx: &mut EvalContext) {
    let modules = &cx.definitions.modules;
    let mut interpreter = Interpreter::new(cx);
    for (id, module) in modules.iter().enumerate() {
        interpreter.file(cx, id);
        for alias in module.types.values() {
            interpreter.types.check_alias(cx, id, alias);
        }
    }
    for state in modules.iter().flat_map(|module| module.states.values()) {
        if let Some(usage) = &mut cx.scope.usage {
            usage.enter(User::State(state.kind.clone()));
        }
        cx.in_frame(&mut state::frame(state, None, None), |cx| {
            check_state(cx, &mut interpreter, state)
        });
    }
    for (id, module) in modules.iter().enumerate() {
        for function in module.functions.values() {
            cx.in_frame(&mut Frame::new(id), |cx| check_function(cx, function));
        }
    }
}

fn check_function(cx: &mut EvalContext, function: &Function) {
    let name = &function.name;
    if let Some(usage) = &mut cx.scope.usage {
        usage.enter(User::Function(name.text.clone(), name.span));
    }
    types::check_distinct(cx, &function.parameters);
    let Some(signature) = cx.scope.signatures.get(&name.span).cloned() else {
        return;
    };
    let unknown = signature
        .parameters
        .iter()
        .cloned()
        .map(Value::unknown)
        .collect();
    calls::body(cx, function, &signature, unknown, evaluate);
}

fn check_state(cx: &mut EvalContext, interpreter: &mut Interpreter, state: &DefinedState) {
    types::check_distinct(cx, &state.definition.parameters);
    for parameter @ Parameter { name, .. } in &state.definition.parameters {
        if RESERVED.contains(&&*name.text)
            || state.definition.is_kind && defined::is_reserved(cx, &name.text)
        {
            let error = Diagnostic::error(format!("a parameter cannot be called `{}`", name.text));
            let help = format!(
                "every use of a {} has its `{}` already: remove the parameter",
                state.definition.keyword(),
                name.text
            );
            cx.reporter
                .report(error.label(name.span, "here").help(help));
        }
        let ty = interpreter.types.resolve(cx, &parameter.ty);
        if let Some(default) = &parameter.default {
            arguments::default(cx, parameter, default, &ty);
        }
        cx.scope
            .frame
            .bind(&name.text, name.span, Value::unknown(ty).into());
    }
    if state.definition.is_kind {
        return defined::check(cx, state, |cx| {
            _ = interpreter.state_body(cx, state, Common::default())
        });
    }
    interpreter.state_body(
        cx,
        state,
        Common {
            ensure: None,
            ..Common::default()
        },
    );
}
