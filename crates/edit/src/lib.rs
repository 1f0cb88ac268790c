//! Edits of text files that keep every byte they are not about. Does no I/O, and knows neither hosts nor resources.

mod block;
mod buffer;
mod document;
mod encoding;
mod error;
mod line;
mod lines;
mod outcome;
mod replace;
mod setting;
mod trigrams;

pub use block::BlockEdit;
pub use document::{Document, Edit, Revision};
pub use error::EditError;
pub use line::{LineEdit, Placement};
pub use outcome::{Finding, Hunk};
pub use replace::ReplaceEdit;
pub use setting::{Datum, Dialect, Format, KeyPath, Segment, SettingEdit};
