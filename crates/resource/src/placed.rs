//! The host's records of what a `tree` or an `archive` has put into its directory.

use std::collections::{BTreeMap, BTreeSet};

use kst_core::AbsPath;
use kst_host::{Listed, Op};
use kst_world::{Halt, Record, View};
use serde::{Deserialize, Serialize};

use crate::ContentId;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    /// Only those that kst made: one that was there before is someone else's.
    pub directories: BTreeSet<AbsPath>,
    /// Files and links.
    pub files: BTreeSet<AbsPath>,
    /// Where the directory's path led when they were placed. Early records do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub real: Option<AbsPath>,
}

impl Placed {
    pub fn record(state_dir: &AbsPath, kind: &str, directory: &AbsPath) -> Record<Self> {
        Record::new(state_dir, kind, directory.as_bytes())
    }

    /// Nothing counts as placed once the directory's path leads elsewhere: what is there is not what kst put there.
    pub fn load(view: &View, record: &Record<Self>, directory: &AbsPath) -> Result<Self, Halt> {
        let (placed, now) = (record.read(view), view.resolve(directory));
        let (placed, now) = (placed?.unwrap_or_default(), now?.target.path);
        if !placed.paths().all(|path| path.starts_with(directory)) {
            return Err(record.damaged().into());
        }
        Ok(if placed.real.as_ref().is_none_or(|then| *then == now) {
            placed
        } else {
            Self::default()
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &AbsPath> {
        self.files.iter().chain(&self.directories)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.directories.is_empty()
    }

    pub fn save(&self, record: &Record<Self>) -> Op {
        if self.is_empty() {
            record.remove()
        } else {
            record.write(self)
        }
    }
}

/// What each placed file was given. It is a record of its own, since only a removal reads it.
#[derive(Default, Serialize, Deserialize)]
pub struct PlacedContents {
    /// By the path as text.
    pub files: BTreeMap<String, ContentId>,
}

impl PlacedContents {
    /// A file that is not on record here was placed by an early kst, and counts as unchanged.
    pub fn has_changed(&self, found: &Listed) -> bool {
        let placed = self.files.get(&found.path.to_string());
        placed.is_some_and(|placed| {
            Some(placed) != ContentId::of(&found.stat.kind, found.digest).as_ref()
        })
    }
}
