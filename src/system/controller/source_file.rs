//! One file beside the states.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::digests::upload_source;
use super::{answer_for, blocking, unreadable};
use crate::host::Content;
use crate::world::{Failure, Fetched, Observation, Site, Touched};

/// Below this size a file is held in memory, so that a plan can show its diff.
const SMALL: u64 = 256 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceFile(pub PathBuf);

impl SourceFile {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }
}

impl Observation for SourceFile {
    type Output = Content;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Content> {
        let slots: Vec<_> = batch.iter().map(|source| (source.clone(), answer_for(site, source.clone()))).collect();
        let runtime = tokio::runtime::Handle::current();
        // One trip to another thread for the whole batch.
        blocking(move || {
            let load_once = |(Self(path), slot): (Self, std::sync::Arc<tokio::sync::OnceCell<Result<_, Failure>>>)| {
                runtime.block_on(slot.get_or_init(async || load(&path).map_err(unreadable(&path)))).clone()
            };
            Ok(slots.into_iter().map(load_once).collect())
        })
        .await
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

fn load(path: &Path) -> io::Result<Content> {
    match fs::metadata(path)? {
        found if found.is_dir() => Err(io::Error::other("it is a directory; copy it with a `tree`")),
        found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        found if found.len() < SMALL => fs::read(path).map(Content::bytes),
        _ => upload_source(path),
    }
}
