//! Edits of text files that keep every byte they are not about. Does no I/O, and knows neither hosts nor resources.

mod block;
mod encoding;
mod line;
mod lines;
mod setting;

pub use block::BlockEdit;
pub use encoding::Encoding;
pub use line::{LineEdit, Placement};
pub use setting::{Datum, Format, KeyPath, Segment, SettingEdit};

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
    #[error("it is not valid {format}: line {line}: {problem}")]
    Syntax { format: Format, line: usize, problem: String },
    #[error("`{key}` is {found} there, not {needed}")]
    Shape { key: KeyPath, found: &'static str, needed: &'static str },
    #[error("{0}; use `line` or `block`, or manage the whole file")]
    Unsafe(&'static str),
}

impl Edit {
    /// The file after the edit, or None if it is already as wanted.
    pub fn apply(&self, file: &[u8]) -> Result<Option<Vec<u8>>, EditError> {
        let (encoding, text) = Encoding::decode(file)?;
        let edited = match self {
            Self::Line(edit) => edit.apply(&text),
            Self::Block(edit) => edit.apply(&text)?,
            Self::Setting(edit) => edit.apply(&text)?,
        };
        edited.map(|text| encoding.encode(&text)).transpose()
    }

    /// Whether the file has no such line, block or key yet, in any version.
    pub fn displaces_nothing(&self, file: &[u8]) -> bool {
        let removal = match self.clone() {
            Self::Line(LineEdit::Present { line, replaces, .. }) => {
                Self::Line(LineEdit::Absent { line: Some(line), pattern: replaces })
            }
            Self::Block(edit) => Self::Block(edit.removal()),
            Self::Setting(edit) => Self::Setting(SettingEdit { value: None, ..edit }),
            removal @ Self::Line(LineEdit::Absent { .. }) => removal,
        };
        removal.apply(file) == Ok(None)
    }
}
