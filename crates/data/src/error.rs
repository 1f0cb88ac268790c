//! What went wrong with text that is no file of the project, so that there is nothing to quote.

use std::fmt;

use kst_core::{Diagnostic, Source};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DataError {
    pub message: String,
    /// Counted from 1. Only reading has one.
    pub line: Option<usize>,
}

impl DataError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            line: None,
        }
    }

    pub(super) fn located(diagnostic: &Diagnostic, source: &Source) -> Self {
        let message = match &diagnostic.help {
            Some(help) => format!("{}; {help}", diagnostic.message),
            None => diagnostic.message.clone(),
        };
        Self {
            message,
            line: diagnostic
                .labels
                .first()
                .map(|label| source.line(label.span.range().start)),
        }
    }
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for DataError {}
