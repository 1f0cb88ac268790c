//! Ending a command before it has touched anything.

use std::fmt::Display;
use std::path::Path;

use kst_core::{Diagnostic, SourceMap, counted, render};

use super::exit::Exit;
use crate::report::{palette, to_stderr};

/// Past this many, diagnostics are only counted.
const MOST_SHOWN: usize = 200;

#[derive(Debug)]
pub enum Refusal {
    Invalid(Vec<Diagnostic>),
    Interrupted,
}

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Refusal {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Invalid(diagnostics)
    }
}

impl Refusal {
    pub fn report(self, sources: &SourceMap) -> Exit {
        match self {
            Self::Invalid(diagnostics) => {
                show(&diagnostics, sources);
                Exit::Invalid
            }
            Self::Interrupted => {
                to_stderr("interrupted; nothing was changed\n");
                Exit::Interrupted
            }
        }
    }
}

pub fn cannot(verb: &str, path: &Path, reason: impl Display) -> Diagnostic {
    Diagnostic::error(format!("cannot {verb} {}: {reason}", path.display()))
}

/// Prints to stderr, errors first.
pub fn show(diagnostics: &[Diagnostic], sources: &SourceMap) {
    let mut sorted: Vec<_> = diagnostics.iter().collect();
    sorted.sort_by_key(|diagnostic| {
        (
            diagnostic.severity,
            diagnostic.labels.first().map(|label| label.span),
        )
    });
    let palette = palette(&std::io::stderr());
    for diagnostic in sorted.iter().take(MOST_SHOWN) {
        to_stderr(&(render(diagnostic, sources, palette) + "\n"));
    }
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .count();
    if diagnostics.len() > MOST_SHOWN {
        to_stderr(&format!(
            "{} more are not shown\n",
            diagnostics.len() - MOST_SHOWN
        ));
    }
    if errors > 1 {
        to_stderr(&format!("{}\n", counted(errors, "error")));
    }
}
