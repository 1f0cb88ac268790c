//! Small notes that the controller keeps between runs to save itself work. Deleting them loses nothing.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use super::cache::{KEPT_UNUSED, private_directory};

/// Files below this size are hashed in under a millisecond. Keys and passwords are among them, and so leave no note.
pub const SMALLEST_NOTED: u64 = 1 << 20;

/// A private directory with one file for each note.
pub struct Notes {
    /// Below the user's cache. It ends in the version of its layout.
    name: &'static str,
    directory: OnceLock<Option<PathBuf>>,
    tidied: Once,
}

impl Notes {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            directory: OnceLock::new(),
            tidied: Once::new(),
        }
    }

    fn directory(&self) -> Option<&Path> {
        self.directory
            .get_or_init(|| private_directory(self.name))
            .as_deref()
    }

    pub fn read(&self, subject: &str) -> Option<Vec<u8>> {
        fs::read(self.directory()?.join(subject)).ok()
    }

    /// A note that cannot be written only costs the next run some time.
    pub fn write(&self, subject: &str, note: &[u8]) {
        let Some(directory) = self.directory() else {
            return;
        };
        self.tidied.call_once(|| _ = forget_old(directory));
        let Ok(mut draft) = tempfile::NamedTempFile::new_in(directory) else {
            return;
        };
        if draft.write_all(note).is_ok() {
            _ = draft.persist(directory.join(subject));
        }
    }
}

fn forget_old(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry
            .metadata()?
            .modified()?
            .elapsed()
            .is_ok_and(|age| age > KEPT_UNUSED)
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
