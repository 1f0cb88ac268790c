//! The files that resources edit, each read once for all of its edits.

#[derive(Default)]
pub struct Documents {}
