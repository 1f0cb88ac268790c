//! The members of an archive, from the cache or read anew.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::Arc;

use kst_host::Content;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::error::ArchiveError;
use super::limit::SizeBudget;
use super::store::{self, Contents, Store, Stored};
use super::{compression, layout, tar, zip};
use crate::controller::cache::Cache;
use crate::controller::{Member, answer_for, blocking, unwritable};

/// The members of an archive, less the first `strip` names of each path.
#[derive(Clone, PartialEq, Eq)]
pub struct Unpacked {
    pub archive: Content,
    pub strip: usize,
}

impl std::hash::Hash for Unpacked {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.archive.size(), self.strip).hash(state);
    }
}

impl Observation for Unpacked {
    type Output = Arc<[Member]>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Arc<[Member]>> {
        let mut answers = Vec::new();
        for question in batch {
            let (slot, question) = (answer_for(connection, question.clone()), question.clone());
            let cache = connection.per_run.get::<Cache>();
            answers.push(
                slot.get_or_init(|| blocking(move || question.members(&cache)))
                    .await
                    .clone(),
            );
        }
        Ok(answers)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

impl Unpacked {
    fn members(&self, cache: &Cache) -> Result<Arc<[Member]>, Failure> {
        let arrange = |entries: Vec<Stored>, contents: &Contents| {
            Ok(layout::arrange(
                &entries,
                self.strip,
                contents,
                SizeBudget::new(self.archive.size()),
            )?
            .into())
        };
        if let Content::Secret(_) = self.archive {
            let mut contents = Contents::Memory(HashMap::new());
            return arrange(self.store_in(&mut contents)?, &contents);
        }
        let digest = self.archive.digest().ok_or(ArchiveError::UnknownFormat)?;
        let cached = cache.entry(digest)?;
        let directory = cached.path.join("unpacked");
        let mut contents = Contents::Directory(directory.clone());
        let entries = match store::load(&directory) {
            Some(entries) => entries,
            None => {
                _ = fs::remove_dir_all(&directory);
                fs::create_dir(&directory).map_err(unwritable(&directory))?;
                self.store_in(&mut contents)
                    .inspect_err(|_| _ = fs::remove_dir_all(&directory))?
            }
        };
        arrange(entries, &contents)
    }

    fn store_in(&self, contents: &mut Contents) -> Result<Vec<Stored>, ArchiveError> {
        let mut store = Store::new(contents, self.archive.size());
        match &self.archive {
            Content::Bytes(bytes) | Content::Secret(bytes) => {
                read(io::Cursor::new(bytes), &mut store)?
            }
            Content::Upload { file, .. } => read(File::open(file)?, &mut store)?,
            _ => return Err(ArchiveError::UnknownFormat),
        }
        store.finish()
    }
}

/// The first bytes tell the format; a name may not, or may lie.
fn read(archive: impl Read + Seek, store: &mut Store) -> Result<(), ArchiveError> {
    let mut archive = BufReader::new(archive);
    if archive.fill_buf()?.starts_with(b"PK\x03\x04") {
        zip::read(archive, store)
    } else {
        tar::read(compression::decompressed(archive)?, store)
    }
}
