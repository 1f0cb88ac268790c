//! Edits that are refused.

use super::lines::line_number;
use super::{Format, KeyPath};

/// Why a file was left alone. It never quotes the file's values, which may be secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("it is in UTF-32 or in damaged UTF-16; convert it to UTF-8")]
    UnknownEncoding,
    #[error("it is in an 8-bit encoding that cannot hold the new text; convert it to UTF-8")]
    Unencodable,
    #[error("line {line} {problem}; correct the markers by hand")]
    Markers { line: usize, problem: &'static str },
    #[error("no line fits `after`, so `only` has no region to work in")]
    NoRegion,
    #[error("`match` would change the new text again on every run; make it fit only the old text")]
    Repeats,
    #[error("it is not valid {format}: line {line}: {problem}")]
    Syntax {
        format: Format,
        line: usize,
        problem: String,
    },
    #[error("`{key}` is {found} there, not {needed}")]
    Shape {
        key: KeyPath,
        found: &'static str,
        needed: &'static str,
    },
    #[error("{0}; use `line` or `block`, or manage the whole file")]
    Unsafe(&'static str),
}

impl EditError {
    pub(crate) fn syntax(format: Format, text: &str, offset: usize, problem: &str) -> Self {
        Self::Syntax {
            format,
            line: line_number(text, offset),
            problem: problem.to_owned(),
        }
    }
}
