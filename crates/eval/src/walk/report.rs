//! Reporting each mistake once, and stopping at a limit.

use kst_core::value::Value;
use kst_core::{Diagnostic, Span};

use super::{Walker, blank};
use crate::compute::{Cause, Fault, Outcome, Site, is_later};

const MOST_ERRORS: usize = 200;
/// Of a long chain of uses of states, this many at either end are shown.
const CALLS_SHOWN: usize = 4;
/// Expressions, blocks, uses of states and bindings that wait for each other, all together.
const DEEPEST: usize = 2048;

/// A value where the shape of the graph depends on it.
pub enum Now {
    Known(Value),
    /// It rests on a fact that was not gathered, or on a mistake.
    Unknown(Value),
    /// It is known only later, which has been reported.
    TooLate,
}

impl Walker<'_> {
    pub(super) fn report(&mut self, mut diagnostic: Diagnostic) -> Value {
        let calls = &self.enclosing.calls;
        let place = diagnostic.labels.first().map(|label| label.span);
        let is_new = |place| {
            !self.program.faulty.contains(&place)
                && self
                    .reported
                    .insert((place, calls.first().map(|call| call.span)))
        };
        if self.halted || !place.is_none_or(is_new) {
            return blank();
        }
        for (index, call) in calls.iter().enumerate().rev() {
            if index < CALLS_SHOWN || calls.len() - index <= CALLS_SHOWN {
                diagnostic = diagnostic.label(call.span, format!("in this use of {}", call.id));
            }
        }
        self.errors += usize::from(diagnostic.is_error());
        self.diagnostics.push(diagnostic);
        if self.errors == MOST_ERRORS {
            self.diagnostics.push(Diagnostic::error(format!(
                "stopped after {MOST_ERRORS} errors"
            )));
            self.halted = true;
        }
        blank()
    }

    /// Reports a mistake unless it matters only in code that runs, and this code may not.
    pub(super) fn complain(&mut self, cause: Cause, diagnostic: Diagnostic) -> Value {
        if cause != Cause::Content || !self.doubtful {
            self.report(diagnostic);
        }
        self.halted |= cause == Cause::Limit;
        blank()
    }

    #[cold]
    pub(super) fn fail(&mut self, fault: Fault, site: &Site, operands: &[Value]) -> Value {
        self.complain(fault.cause, fault.placed(site, operands))
    }

    /// Reports a failure at `span`. `value` is the operand that it may blame.
    pub(super) fn attempt<T>(
        &mut self,
        outcome: Outcome<T>,
        span: Span,
        value: &Value,
    ) -> Option<T> {
        let site = Site {
            whole: span,
            operand: &|_| Some(span),
        };
        let hide = |fault: Box<Fault>| {
            if value.is_secret() {
                fault.concealed("this expression")
            } else {
                fault
            }
        };
        outcome
            .map_err(|fault| self.fail(*hide(fault), &site, std::slice::from_ref(value)))
            .ok()
    }

    /// Pays for some steps, and says whether to go on.
    #[inline]
    pub(super) fn work(&mut self, steps: usize, span: Span) -> bool {
        let paid = if self.depth > DEEPEST {
            Err(too_deep())
        } else {
            self.meter.work(steps)
        };
        if let Err(fault) = paid {
            self.fail(*fault, &Site::at(span), &[]);
        }
        !self.halted
    }

    /// `what` cannot wait for the run, as in "the name of a resource".
    pub(super) fn now(&mut self, value: Value, span: Span, what: &str) -> Now {
        if value.as_unknown().is_none() {
            return Now::Known(value);
        }
        let awaited = value.awaited_fields();
        let (true, Some(first), Some(surroundings)) =
            (is_later(&value), awaited.first(), &self.surroundings)
        else {
            return Now::Unknown(value);
        };
        let error = match awaited.iter().find(|field| self.missed.contains(*field)) {
            Some(missed) => {
                Diagnostic::error(format!("{what} needs a field of {}", missed.resource.id))
                    .label(span, "no value for it is declared on this host")
                    .help("declare that resource, in a way that does not depend on this one")
            }
            None => {
                let resource = first.resource.seen_from(surroundings.host);
                Diagnostic::error(format!("{what} cannot depend on a value that is known only later"))
                    .label(span, format!("`{}` of {resource} is known only during the run", first.field))
                    .help("the resources are fixed before the first change: use the value in an attribute, or in `when = …`")
            }
        };
        self.report(error);
        Now::TooLate
    }
}

#[cold]
fn too_deep() -> Box<Fault> {
    Fault::new(
        Cause::Limit,
        format!("evaluation is nested deeper than the limit of {DEEPEST}"),
    )
    .help("define each binding above those that use it")
}
