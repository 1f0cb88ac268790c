//! The entries of one archive in the cache.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kst_host::{Content, Digest};
use serde::{Deserialize, Serialize};

use super::error::ArchiveError;
use super::limit::{MOST_ENTRIES, SizeBudget};
use crate::controller::copy_hashed;

const INDEX: &str = "index";

/// An entry as the archive has it, with its name unchecked.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub name: Vec<u8>,
    pub mode: u32,
    pub kind: EntryKind,
}

#[derive(Serialize, Deserialize)]
pub enum EntryKind {
    Directory,
    File {
        number: usize,
        digest: Digest,
        size: u64,
    },
    Symlink(Vec<u8>),
    /// The name of an earlier entry.
    HardLink(Vec<u8>),
}

/// Where the content of each file is, by its number.
pub enum Contents {
    Directory(PathBuf),
    /// Of a decrypted archive, which must not reach the disk.
    Memory(HashMap<usize, Content>),
}

impl Contents {
    pub fn get(&self, number: usize, digest: Digest, size: u64) -> Content {
        match self {
            Self::Directory(directory) => Content::Upload {
                file: content_path(directory, number),
                digest,
                size,
            },
            Self::Memory(files) => files.get(&number).cloned().unwrap_or(Content::Unknown),
        }
    }

    fn add(&mut self, number: usize, content: impl Read) -> io::Result<(Digest, u64)> {
        match self {
            Self::Directory(directory) => {
                copy_hashed(content, File::create(content_path(directory, number))?)
            }
            Self::Memory(files) => {
                let mut bytes = Vec::new();
                let hashed = copy_hashed(content, &mut bytes)?;
                files.insert(number, Content::Secret(bytes.into()));
                Ok(hashed)
            }
        }
    }
}

fn content_path(directory: &Path, number: usize) -> PathBuf {
    directory.join(number.to_string())
}

/// What an earlier run stored, if all of it is still there.
pub fn load(directory: &Path) -> Option<Vec<Stored>> {
    let entries: Vec<Stored> = postcard::from_bytes(&fs::read(directory.join(INDEX)).ok()?).ok()?;
    let whole = |entry: &Stored| match entry.kind {
        EntryKind::File { number, size, .. } => {
            fs::metadata(content_path(directory, number)).is_ok_and(|file| file.len() == size)
        }
        _ => true,
    };
    entries.iter().all(whole).then_some(entries)
}

pub struct Store<'a> {
    contents: &'a mut Contents,
    entries: Vec<Stored>,
    budget: SizeBudget,
}

impl<'a> Store<'a> {
    pub fn new(contents: &'a mut Contents, archive_size: u64) -> Self {
        // Memory gets only what any archive may write.
        let counted = if matches!(contents, Contents::Memory(_)) {
            0
        } else {
            archive_size
        };
        Self {
            contents,
            entries: Vec::new(),
            budget: SizeBudget::new(counted),
        }
    }

    /// Counts bytes against the limit, before they are read.
    pub fn spend(&mut self, bytes: u64) -> Result<(), ArchiveError> {
        self.budget.spend(bytes)
    }

    pub fn add(&mut self, name: Vec<u8>, mode: u32, kind: EntryKind) -> Result<(), ArchiveError> {
        if self.entries.len() == MOST_ENTRIES {
            return Err(ArchiveError::TooManyEntries(MOST_ENTRIES));
        }
        self.entries.push(Stored { name, mode, kind });
        Ok(())
    }

    pub fn add_file(
        &mut self,
        name: Vec<u8>,
        mode: u32,
        stated_size: u64,
        content: impl Read,
    ) -> Result<(), ArchiveError> {
        self.budget.spend_blocks(stated_size)?;
        let number = self.entries.len();
        let (digest, size) = self.contents.add(number, content.take(stated_size + 1))?;
        if size != stated_size {
            return Err(ArchiveError::entry(
                &name,
                "is cut off, or is not of its stated size",
            ));
        }
        self.add(
            name,
            mode,
            EntryKind::File {
                number,
                digest,
                size,
            },
        )
    }

    /// The index comes last, and a partial one does not parse.
    pub fn finish(self) -> Result<Vec<Stored>, ArchiveError> {
        if let Contents::Directory(directory) = self.contents {
            fs::write(
                directory.join(INDEX),
                postcard::to_stdvec(&self.entries).map_err(io::Error::other)?,
            )?;
        }
        Ok(self.entries)
    }
}
