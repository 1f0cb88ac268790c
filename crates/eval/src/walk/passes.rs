//! Evaluating one host. A field that is read above its resource's declaration takes another pass.

use std::mem::take;

use kst_core::catalog::Catalog;
use kst_core::{Diagnostic, HostName};

use super::context::{EvalContext, Target};
use super::reporter::Reported;
use super::statement::Interpreter;
use crate::host_data::HostData;
use crate::load::Definitions;
use crate::template::HostViews;

/// Each pass resolves one more link of a chain of such fields. What is left waits for the run, like any other field.
const MOST_PASSES: usize = 16;

#[derive(Debug, Clone)]
pub struct Evaluation {
    pub catalog: Catalog,
    /// Only what [`Program::load`](crate::Program::load) has not reported.
    pub diagnostics: Vec<Diagnostic>,
    /// The hosts whose facts were read but not given. With them, another evaluation may want more.
    pub facts_wanted: Vec<HostName>,
}

pub fn evaluate(
    definitions: &Definitions,
    reported: &Reported,
    data: HostData,
    views: &HostViews,
) -> Evaluation {
    let host = data.host.clone();
    let mut cx = EvalContext::new(definitions, reported, Some(Target { data, views }));
    for pass in 1.. {
        Interpreter::default().file(&mut cx, 0);
        if pass == MOST_PASSES || cx.reporter.is_halted() {
            break;
        }
        let lacks_facts = cx
            .target
            .as_ref()
            .is_some_and(|target| !target.data.facts_wanted.is_empty());
        let may_be_omitted = cx.catalog.incomplete && (lacks_facts || !reported.errors.is_empty());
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
    Evaluation {
        catalog: cx.catalog.finish(host),
        diagnostics: cx.reporter.into_diagnostics(),
        facts_wanted: cx
            .target
            .into_iter()
            .flat_map(|target| target.data.facts_wanted)
            .collect(),
    }
}
