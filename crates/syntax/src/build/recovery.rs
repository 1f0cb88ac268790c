//! One error for each mistake: what follows from an earlier mistake stays quiet.

use kst_core::Diagnostic;

use crate::mistake::Finding;

/// A file with more errors than this is probably not kst at all.
const MOST_ERRORS: usize = 50;

#[derive(Default)]
pub struct Recovery {
    errors: Vec<Diagnostic>,
    /// The current unit has a mistake, so later marks in it mean nothing.
    pub unit_failed: bool,
    /// Text before this offset belongs to a mistake that has been reported.
    quiet_until: usize,
    /// A mistake may have hidden a brace, so braces that do not pair up are not reported.
    pub braces_unreliable: bool,
}

impl Recovery {
    pub fn into_errors(mut self) -> Vec<Diagnostic> {
        if let Some(last) = self.errors.get_mut(MOST_ERRORS) {
            last.message = format!("more than {MOST_ERRORS} syntax errors; the rest are not shown");
            last.labels.truncate(1);
            last.labels
                .iter_mut()
                .for_each(|label| label.text = "the next one".to_owned());
            last.help = Some("fix the errors above, then check again".to_owned());
        }
        self.errors
            .sort_by_key(|error| error.labels.first().map(|label| label.span.start));
        self.errors
    }

    pub fn is_quiet(&self, offset: usize) -> bool {
        offset < self.quiet_until
    }

    /// Whether a mistake at `offset` is one of its own.
    pub fn accepts(&self, offset: usize) -> bool {
        !self.unit_failed && !self.is_quiet(offset) && self.errors.len() <= MOST_ERRORS
    }

    pub fn report(&mut self, error: Diagnostic) {
        self.errors.push(error);
    }

    /// Reports a mistake after which the rest of the unit cannot be trusted.
    pub fn fail(&mut self, finding: Finding) {
        if self.errors.last() != Some(&finding.diagnostic) {
            self.errors.push(finding.diagnostic);
        }
        self.quiet_until = self.quiet_until.max(finding.reach);
        self.braces_unreliable |= finding.unbalances_braces;
        self.unit_failed = true;
    }
}
