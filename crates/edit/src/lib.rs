//! Edits of text files that keep every byte they are not about. Does no I/O, and knows neither hosts nor resources.

mod block;
mod buffer;
mod document;
mod encoding;
mod line;
mod lines;
mod setting;
mod trigrams;

use std::fmt;

pub use block::BlockEdit;
pub use document::{Document, Revision};
pub use encoding::Encoding;
pub use line::{LineEdit, Placement};
pub use setting::{Datum, Dialect, Format, KeyPath, Segment, SettingEdit};

#[derive(Debug, Clone)]
pub enum Edit {
    Line(LineEdit),
    Block(BlockEdit),
    Setting(SettingEdit),
}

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

/// How a file stands to an edit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub changes: bool,
    /// Whether the file has no such line, block or key yet, in any version.
    pub is_new: bool,
    /// Why the file's reader may not see what the edit means. It quotes nothing of the file.
    pub warning: Option<String>,
}

/// Whole lines and those that replace them. Each start is the number of lines above.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    pub old_start: usize,
    pub old: String,
    pub new_start: usize,
    pub new: String,
}

/// As in a unified diff without context.
impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = |start: usize, text: &str| match text.lines().count() {
            0 => format!("{start},0"),
            1 => format!("{}", start + 1),
            count => format!("{},{count}", start + 1),
        };
        writeln!(
            f,
            "@@ -{} +{} @@",
            range(self.old_start, &self.old),
            range(self.new_start, &self.new)
        )?;
        self.old
            .lines()
            .try_for_each(|line| writeln!(f, "-{line}"))?;
        self.new.lines().try_for_each(|line| writeln!(f, "+{line}"))
    }
}

impl Edit {
    /// The file after the edit, or None if it is already as wanted.
    pub fn apply(&self, file: &[u8]) -> Result<Option<Vec<u8>>, EditError> {
        let document = Document::decode(file)?;
        let revision = document.revise(&[self]);
        let changes = matches!(
            revision.results.into_iter().next().transpose()?,
            Some(Some(_))
        );
        changes.then(|| revision.document.encode()).transpose()
    }
}
