//! Files, directories and edits of them.

mod file;

use super::Kind;

pub const KINDS: &[Kind] = &[file::KIND];
