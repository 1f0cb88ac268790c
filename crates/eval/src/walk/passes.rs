//! Evaluating one host. A field that is read above its resource's declaration takes another pass.

use std::mem::take;

use kst_core::catalog::Catalog;
use kst_core::value::Value;
use kst_core::{Diagnostic, HostName};
use kst_syntax::ast::Expr;

use super::context::{EvalContext, Target};
use super::reporter::Reported;
use super::statement::Interpreter;
use crate::load::Definitions;

/// Each pass resolves one more link of a chain of such fields. What is left waits for the run, like any other field.
const MOST_PASSES: usize = 16;

#[derive(Debug, Clone)]
pub struct Evaluation {
    pub catalog: Catalog,
    /// Only what [`Program::load`](crate::Program::load) has not reported.
    pub diagnostics: Vec<Diagnostic>,
    /// The hosts whose facts were read but not given. With them, another evaluation may want more.
    pub facts_wanted: Vec<HostName>,
    /// The errors of each `todo` that the facts which are wanted may rule out.
    pub unsettled: Vec<Diagnostic>,
    /// Those of a test that wait for a probe.
    pub open_assertions: usize,
}

/// The value of a test's `given`, which is written in the entry file.
pub fn given_value(
    definitions: &Definitions,
    target: Target,
    expr: &Expr,
) -> Result<Value, Vec<Diagnostic>> {
    // A test may be about a mistake, so that is reported again.
    let reported = Reported::default();
    let mut cx = EvalContext::new(definitions, &reported, Some(target));
    Interpreter::new(&mut cx);
    let value = cx.at_top_of(0, |cx| super::given::evaluate(cx, expr));
    if cx.reporter.has_errors() {
        Err(cx.reporter.into_diagnostics())
    } else {
        Ok(value)
    }
}

pub fn evaluate(definitions: &Definitions, reported: &Reported, target: Target) -> Evaluation {
    let (host, answers) = (target.data.host.clone(), target.answers.clone());
    let mut cx = EvalContext::new(definitions, reported, Some(target));
    for pass in 1.. {
        Interpreter::new(&mut cx).file(&mut cx, 0);
        if pass == MOST_PASSES || cx.reporter.is_halted() {
            break;
        }
        let lacks_facts = cx
            .target
            .as_ref()
            .is_some_and(|target| !target.data.facts_wanted.is_empty());
        let may_be_omitted = cx.catalog.incomplete
            && (lacks_facts || !reported.errors.is_empty() || !cx.waits.unanswered.is_empty());
        let Some(forward) = take(&mut cx.forward).next_pass(&cx.catalog, may_be_omitted) else {
            break;
        };
        cx = EvalContext::new(definitions, reported, cx.target.take());
        cx.forward = forward;
    }
    // After a limit was passed, what there is would only keep the later stages busy.
    if cx.reporter.is_halted() || definitions.modules.is_empty() {
        cx.catalog.clear();
    }
    let facts_wanted: Vec<_> = cx
        .target
        .into_iter()
        .flat_map(|target| target.data.facts_wanted)
        .collect();
    let mut catalog = Catalog {
        answers,
        ..cx.catalog.finish(host)
    };
    cx.waits.finish(
        &mut catalog,
        !facts_wanted.is_empty() || cx.reporter.has_errors(),
    );
    let mut unsettled = Vec::from_iter(cx.unsettled);
    if facts_wanted.is_empty() && !cx.reporter.has_errors() {
        unsettled
            .drain(..)
            .for_each(|error| _ = cx.reporter.report(error));
    }
    Evaluation {
        unsettled,
        catalog,
        diagnostics: cx.reporter.into_diagnostics(),
        facts_wanted,
        open_assertions: cx.open_assertions,
    }
}
