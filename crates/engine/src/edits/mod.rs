//! Edits of one file: making them as one write, and refusing those that undo each other.

mod conflicts;
mod editors;
mod trial;
mod writing;

pub use editors::{Editors, note_declared};
pub use writing::{complete, join_many};
