//! Reporting each mistake once, and stopping at a limit.

use std::sync::Arc;

use foldhash::HashSet;
use kst_core::catalog::Call;
use kst_core::value::{Type, Value};
use kst_core::{Diagnostic, Span};

use crate::compute::{Cause, Fault, Location, Outcome};

const MOST_ERRORS: usize = 200;
/// Of a long chain of uses of states, this many at either end are shown.
const CALLS_SHOWN: usize = 4;

/// The value of a mistake. It fits every type, and so causes no further error.
pub fn placeholder() -> Value {
    Value::unknown(Type::Any)
}

/// What loading has reported, and no host's evaluation reports again.
#[derive(Default)]
pub struct Reported {
    pub errors: HashSet<Span>,
    pub warnings: HashSet<Span>,
    /// A limit was passed, which every host would pass again.
    pub halted: bool,
}

pub struct Reporter<'a> {
    pub earlier: &'a Reported,
    /// The uses of states that led to the current code, outermost first.
    pub calls: Arc<[Call]>,
    /// Whether the current code may not run with these values, so that only mistakes of type count.
    pub speculative: bool,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    /// The place of each diagnostic, with the outermost use of a state that led there.
    places: HashSet<(Span, Option<Span>)>,
    halted: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(earlier: &'a Reported, speculative: bool) -> Self {
        Self {
            earlier,
            calls: Arc::default(),
            speculative,
            diagnostics: Vec::new(),
            errors: 0,
            places: HashSet::default(),
            halted: earlier.halted,
        }
    }

    /// Whether a limit was passed. Everything then returns at once.
    pub fn is_halted(&self) -> bool {
        self.halted
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0 || !self.earlier.errors.is_empty()
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    /// Gives the [`placeholder`], as the other ways to report do.
    pub fn report(&mut self, mut diagnostic: Diagnostic) -> Value {
        let place = diagnostic.labels.first().map(|label| label.span);
        if self.halted || place.is_some_and(|place| !self.is_first_at(place)) {
            return placeholder();
        }
        for (index, call) in self.calls.iter().enumerate().rev() {
            if index < CALLS_SHOWN || self.calls.len() - index <= CALLS_SHOWN {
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
        placeholder()
    }

    /// Reports once for each `key`, even where another diagnostic points at the same place.
    pub fn report_once_for(&mut self, key: Span, diagnostic: Diagnostic) {
        if self.places.insert(self.with_caller(key)) {
            self.places
                .remove(&self.with_caller(diagnostic.labels[0].span));
            self.report(diagnostic);
        }
    }

    /// Reports a mistake unless it matters only in code that runs, and this code may not.
    pub fn raise(&mut self, cause: Cause, diagnostic: Diagnostic) -> Value {
        if cause != Cause::Content || !self.speculative {
            self.report(diagnostic);
        }
        self.halted |= cause == Cause::Limit;
        placeholder()
    }

    #[cold]
    pub fn fail(&mut self, fault: Fault, location: &Location, operands: &[Value]) -> Value {
        self.raise(fault.cause, fault.placed(location, operands))
    }

    /// Reports a fault at `span`. `value` is the operand that it may blame.
    #[cold]
    pub fn fail_at(&mut self, fault: Box<Fault>, span: Span, value: &Value) -> Value {
        let fault = if value.is_secret() {
            fault.concealed("this expression")
        } else {
            fault
        };
        self.fail(
            *fault,
            &Location {
                whole: span,
                operand: &|_| Some(span),
            },
            std::slice::from_ref(value),
        )
    }

    /// The result, or `None` after [`Self::fail_at`].
    pub fn attempt<T>(&mut self, outcome: Outcome<T>, span: Span, value: &Value) -> Option<T> {
        outcome
            .map_err(|fault| self.fail_at(fault, span, value))
            .ok()
    }

    fn is_first_at(&mut self, place: Span) -> bool {
        !self.earlier.errors.contains(&place) && self.places.insert(self.with_caller(place))
    }

    fn with_caller(&self, place: Span) -> (Span, Option<Span>) {
        (place, self.calls.first().map(|call| call.span))
    }
}
