//! The entries of a zip archive.

use std::io::{self, Read, Seek};

use zip::{System, ZipArchive};

use super::error::ArchiveError;
use super::store::{EntryKind, Store};

/// More than any link can hold.
const LONGEST_TARGET: u64 = 4096;

pub fn read(source: impl Read + Seek, store: &mut Store) -> Result<(), ArchiveError> {
    let mut archive = ZipArchive::new(source).map_err(io::Error::other)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(io::Error::other)?;
        let from_unix = entry.system() == System::Unix;
        // On Unix a name is any bytes, and a backslash is one of them. Some packers on Windows put it for the slash.
        let name = if from_unix {
            entry.name_raw().to_vec()
        } else {
            entry
                .name()
                .map_err(io::Error::other)?
                .replace('\\', "/")
                .into_bytes()
        };
        let mode = entry
            .unix_mode()
            .filter(|mode| from_unix && mode & 0o777 != 0);
        if name.ends_with(b"/") {
            store.add(name, mode.unwrap_or(0o755), EntryKind::Directory)?;
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            store.spend(entry.take(LONGEST_TARGET).read_to_end(&mut target)? as u64)?;
            store.add(name, 0o777, EntryKind::Symlink(target))?;
        } else {
            store.add_file(name, mode.unwrap_or(0o644), entry.size(), entry)?;
        }
    }
    Ok(())
}
