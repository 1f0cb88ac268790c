//! The controller's private cache of downloads and unpacked archives, by checksum. Deleting it loses nothing.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use kst_host::Digest;
use kst_world::Failure;
use tempfile::TempDir;

use super::disk::unwritable;

/// The number is the version of the layout.
const DIRECTORY: &str = "kst/content-1";
pub(super) const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const LOCK: &str = "lock";

/// One for each run.
#[derive(Default)]
pub struct Cache {
    persistent: OnceLock<Option<PathBuf>>,
    temporary: OnceLock<Result<TempDir, Failure>>,
}

/// The directory of one checksum. No other kst works in it while this lives.
pub struct CacheEntry {
    pub path: PathBuf,
    _lock: File,
}

impl Cache {
    /// Blocks while another kst works in that directory.
    pub fn entry(&self, digest: Digest) -> Result<CacheEntry, Failure> {
        let root = match self.persistent.get_or_init(open_persistent) {
            Some(root) => root,
            None => self.temporary()?,
        };
        let path = root.join(digest.to_string());
        let lock = lock(&path).map_err(unwritable(&path))?;
        Ok(CacheEntry { path, _lock: lock })
    }

    /// A directory that ends with the run: for what has no checksum, and for a controller without a usable home.
    pub fn temporary(&self) -> Result<&Path, Failure> {
        let private = fs::Permissions::from_mode(0o700);
        let create = || {
            tempfile::Builder::new()
                .prefix("kst-")
                .permissions(private)
                .tempdir()
        };
        let directory = self
            .temporary
            .get_or_init(|| create().map_err(unwritable(&std::env::temp_dir())));
        directory
            .as_ref()
            .map(TempDir::path)
            .map_err(Failure::clone)
    }
}

fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn lock(entry: &Path) -> io::Result<File> {
    make_private(entry)?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(entry.join(LOCK))?;
    file.lock()?;
    file.set_modified(SystemTime::now())?;
    Ok(file)
}

/// Below the user's cache directory. None if it cannot be the user's alone.
pub(super) fn private_directory(name: &str) -> Option<PathBuf> {
    let root = kst_core::cache_home()?.join(name);
    make_private(&root).ok()?;
    let found = fs::metadata(&root).ok()?;
    if found.uid() != rustix::process::geteuid().as_raw() {
        return None;
    }
    // Also fails on a read-only file system.
    fs::set_permissions(&root, fs::Permissions::from_mode(0o700)).ok()?;
    Some(root)
}

fn open_persistent() -> Option<PathBuf> {
    let root = private_directory(DIRECTORY)?;
    for directory in fs::read_dir(&root)
        .ok()?
        .flatten()
        .map(|entry| entry.path())
    {
        let unused = fs::metadata(directory.join(LOCK))
            .and_then(|lock| lock.modified())
            .ok()
            .and_then(|used| used.elapsed().ok());
        if unused.is_some_and(|unused| unused > KEPT_UNUSED) {
            // What cannot be removed costs only space.
            _ = fs::remove_dir_all(&directory);
        }
    }
    Some(root)
}
