//! Consecutive writes that wait for the disk together: all are staged, then synced side by side, then renamed in order.
//!
//! The outcome must be that of making them one by one. So a write joins only if staging it looks at nothing that the
//! waiting ones will change.
//!
//! One `syncfs` would be quicker on an idle host. But it also waits for all that other programs have written, and
//! before Linux 5.8 it reports no errors.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::temporary::Temporary;
use super::write::{self, Staged, Write};
use crate::Stopped;
use crate::wire::Source;

/// Over all batches of the process, since each staged file holds a descriptor.
const MOST_STAGED_FILES: usize = 128;
/// A staged file takes room beside the one that it replaces.
const MOST_STAGED_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Group<'a> {
    /// The index in the batch of the first write.
    first: usize,
    staged: Vec<Staged<'a>>,
    targets: HashSet<DirectoryEntry>,
    bytes: u64,
}

/// A name in a directory, whichever links and mounts lead there.
#[derive(PartialEq, Eq, Hash)]
struct DirectoryEntry {
    device: u64,
    directory: u64,
    name: OsString,
}

impl DirectoryEntry {
    /// None unless the directory exists.
    fn of(path: &Path) -> Option<Self> {
        let directory = fs::metadata(path.parent()?)
            .ok()
            .filter(fs::Metadata::is_dir)?;
        Some(Self {
            device: directory.dev(),
            directory: directory.ino(),
            name: path.file_name()?.to_owned(),
        })
    }
}

impl<'a> Group<'a> {
    /// Whether a write can be staged before the waiting ones are renamed. If so, its directory exists.
    pub fn admits(&self, write: &Write, source: &Source) -> bool {
        let is_unaffected = |path: &Path| {
            DirectoryEntry::of(path).is_some_and(|entry| !self.targets.contains(&entry))
        };
        let source_is_unaffected = match source {
            Source::Sent(_) | Source::Masked => true,
            Source::Copy { from, .. } => {
                fs::canonicalize(from).is_ok_and(|from| is_unaffected(&from))
            }
        };
        // A validator can read any file.
        write.validate.is_none() && source_is_unaffected && is_unaffected(write.path.as_path())
    }

    /// Commits the group if nothing more can join it.
    pub fn add(&mut self, index: usize, staged: Staged<'a>) -> Result<(), Stopped> {
        if self.staged.is_empty() {
            self.first = index;
        }
        self.targets
            .extend(DirectoryEntry::of(staged.write.path.as_path()));
        self.bytes += staged.size;
        let is_last = staged.affects_other_paths()
            || self.bytes >= MOST_STAGED_BYTES
            || Temporary::count() >= MOST_STAGED_FILES;
        self.staged.push(staged);
        if is_last { self.commit() } else { Ok(()) }
    }

    /// Leaves the group empty. The writes behind one that fails are discarded.
    pub fn commit(&mut self) -> Result<(), Stopped> {
        let Self { first, staged, .. } = std::mem::take(self);
        for (index, synced) in (first..).zip(write::sync_all(staged)) {
            synced
                .and_then(|mut synced| synced.commit())
                .map_err(|error| Stopped { index, error })?;
        }
        Ok(())
    }
}
