//! The checks that need no host: every branch and every state, recursion, and what is never used.

use kst_core::Diagnostic;
use kst_core::value::Value;
use kst_syntax::ast::Parameter;

use super::common::Common;
use super::context::EvalContext;
use super::reporter::Reported;
use super::statement::Interpreter;
use super::{arguments, recursion, state, types};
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
    diagnostics.extend(found);

    let place = |diagnostic: &Diagnostic| diagnostic.labels.first().map(|label| label.span);
    diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, place(diagnostic)));
    reported.halted = halted;
    for diagnostic in diagnostics {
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
    let mut interpreter = Interpreter::default();
    for (id, module) in modules.iter().enumerate() {
        interpreter.file(cx, id);
        for alias in module.types.values() {
            interpreter.types.check_alias(cx, id, alias);
        }
    }
    for state in modules.iter().flat_map(|module| module.states.values()) {
        if let Some(usage) = &mut cx.scope.usage {
            usage.enter_state(&state.kind);
        }
        cx.in_frame(&mut state::frame(state, None, None), |cx| {
            check_state(cx, &mut interpreter, state)
        });
    }
}

fn check_state(cx: &mut EvalContext, interpreter: &mut Interpreter, state: &DefinedState) {
    types::check_distinct(cx, &state.definition.parameters);
    for parameter @ Parameter { name, .. } in &state.definition.parameters {
        if RESERVED.contains(&&*name.text) {
            let error = Diagnostic::error(format!("a parameter cannot be called `{}`", name.text));
            let help = format!(
                "every use of a state has its `{}` already: remove the parameter",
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
    interpreter.state_body(
        cx,
        state,
        Common {
            ensure: None,
            ..Common::default()
        },
    );
}
