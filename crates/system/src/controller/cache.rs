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

/// The number is the version of the layout.
const DIRECTORY: &str = "kst/content-1";
pub(super) const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const LOCK: &str = "lock";

/// One for each run.
#[derive(Default)]
pub struct Cache {
    lasting: OnceLock<Option<PathBuf>>,
    passing: OnceLock<Result<TempDir, Failure>>,
}

/// The directory of one checksum. No other kst works in it while this lives.
pub struct Shelf {
    pub path: PathBuf,
    _lock: File,
}

impl Cache {
    /// Blocks while another kst has the shelf.
    pub fn shelf(&self, digest: Digest) -> Result<Shelf, Failure> {
        let root = match self.lasting.get_or_init(open_lasting) {
            Some(root) => root,
            None => self.passing()?,
        };
        let path = root.join(digest.to_string());
        let lock = lock(&path).map_err(unwritable(&path))?;
        Ok(Shelf { path, _lock: lock })
    }

    /// A directory that ends with the run: for what has no checksum, and for a controller without a usable home.
    pub fn passing(&self) -> Result<&Path, Failure> {
        let private = fs::Permissions::from_mode(0o700);
        let create = || {
            tempfile::Builder::new()
                .prefix("kst-")
                .permissions(private)
                .tempdir()
        };
        let directory = self
            .passing
            .get_or_init(|| create().map_err(unwritable(&std::env::temp_dir())));
        directory
            .as_ref()
            .map(TempDir::path)
            .map_err(Failure::clone)
    }
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| {
        Failure::new(format!(
            "cannot write to {} on the controller: {error}",
            path.display()
        ))
    }
}

fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn lock(shelf: &Path) -> io::Result<File> {
    make_private(shelf)?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(shelf.join(LOCK))?;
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

fn open_lasting() -> Option<PathBuf> {
    let root = private_directory(DIRECTORY)?;
    for shelf in fs::read_dir(&root)
        .ok()?
        .flatten()
        .map(|entry| entry.path())
    {
        let unused = fs::metadata(shelf.join(LOCK))
            .and_then(|lock| lock.modified())
            .ok()
            .and_then(|used| used.elapsed().ok());
        if unused.is_some_and(|unused| unused > KEPT_UNUSED) {
            // What cannot be removed costs only space.
            _ = fs::remove_dir_all(&shelf);
        }
    }
    Some(root)
}
