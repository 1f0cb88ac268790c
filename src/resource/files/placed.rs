//! The host's record of what a `tree` or an `archive` has put into its directory.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::AbsPath;
use crate::host::Op;
use crate::world::{Halt, Record, View};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    /// Only those that kst made: one that was there before is someone else's.
    pub directories: BTreeSet<AbsPath>,
    /// Files and links.
    pub files: BTreeSet<AbsPath>,
}

impl Placed {
    pub fn load(view: &View, record: &Record<Self>, directory: &AbsPath) -> Result<Self, Halt> {
        let placed = record.read(view)?.unwrap_or_default();
        let inside = placed.directories.iter().chain(&placed.files).all(|path| path.starts_with(directory));
        if inside { Ok(placed) } else { Err(record.damaged().into()) }
    }

    pub fn save(&self, record: &Record<Self>) -> Op {
        if *self == Self::default() { record.remove() } else { record.write(self) }
    }
}
