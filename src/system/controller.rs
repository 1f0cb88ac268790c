//! Files on the controller that are sent to hosts.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sha2::{Digest as _, Sha256};

use crate::host::{Content, Digest};
use crate::world::{Failure, Fetched, Observation, Site, Touched};

/// Up to this size a file is held in memory, so that a plan can show its diff.
const SMALL: u64 = 256 * 1024;

/// A file beside the states, as content to write. It is read once in a run, however many hosts get it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceFile(pub PathBuf);

type Loaded = Arc<OnceLock<Result<Content, Failure>>>;

#[derive(Default)]
struct SourceCache(Mutex<HashMap<PathBuf, Loaded>>);

impl Observation for SourceFile {
    type Output = Content;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Content> {
        let (batch, cache) = (batch.to_vec(), site.per_run.get::<SourceCache>());
        let load_once = move |Self(path): Self| {
            let slot = cache.0.lock().unwrap_or_else(PoisonError::into_inner).entry(path.clone()).or_default().clone();
            let unreadable = |error| Failure::new(format!("cannot read {} on the controller: {error}", path.display()));
            slot.get_or_init(|| load(&path).map_err(unreadable)).clone()
        };
        let loading = tokio::task::spawn_blocking(move || batch.into_iter().map(load_once).collect());
        loading.await.map_err(|error| Failure::new(error.to_string()))
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

fn load(path: &Path) -> io::Result<Content> {
    let mut file = File::open(path)?;
    let mut chunk = Vec::new();
    if (file.by_ref().take(SMALL).read_to_end(&mut chunk)? as u64) < SMALL {
        return Ok(Content::bytes(chunk));
    }
    let (mut hasher, mut size) = (Sha256::new(), 0);
    while !chunk.is_empty() {
        hasher.update(&chunk);
        size += chunk.len() as u64;
        chunk.clear();
        file.by_ref().take(SMALL).read_to_end(&mut chunk)?;
    }
    Ok(Content::Upload { file: path.to_owned(), digest: Digest(hasher.finalize().into()), size })
}
