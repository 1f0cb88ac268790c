//! One edit of a file, as its resource and the engine both see it.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_edit::{Document, Edit, EditError};
use kst_world::Halt;

use super::Diff;

const LARGEST_DIFFED: usize = 1 << 20;

#[derive(Clone)]
pub struct FileEdit {
    pub path: AbsPath,
    pub edit: Arc<Edit>,
    /// Whether it removes what the states no longer declare.
    pub is_leftover: bool,
}

impl FileEdit {
    pub fn refusal(&self, error: EditError) -> Halt {
        Halt::failed(format!("cannot edit {}: {error}", self.path))
    }

    pub fn diff(&self, old: &Document, new: &Document) -> Option<Diff> {
        let (old, new) = (old.text(), new.text());
        (old.len().max(new.len()) <= LARGEST_DIFFED).then(|| Diff {
            path: Some(self.path.clone()),
            old,
            new,
        })
    }
}
