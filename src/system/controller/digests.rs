//! The digests of large source files, remembered between runs. Nothing about a host is ever remembered.
//!
//! An entry counts only while the file's inode, size, modification time and change time are what they were. No program
//! can set a change time back.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use super::{cache, copy_hashed};
use crate::host::{Content, Digest};

/// Smaller files are hashed in under a millisecond. Keys and passwords are among them, and so leave no digest behind.
const SMALLEST: u64 = 1 << 20;
/// A file that changed more recently could change again within one tick of a coarse clock, and keep its times.
const SETTLED: Duration = Duration::from_secs(2);

/// The number is the version of the layout.
static DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| cache::private_directory("kst/digests-1"));

/// A file as content that is streamed when it is written.
pub fn upload_source(path: &Path) -> io::Result<Content> {
    let (file, began) = (File::open(path)?, SystemTime::now());
    let found = file.metadata()?;
    let entry = Entry::of(&found);
    let (digest, size) = match entry.as_ref().and_then(Entry::recall) {
        Some(digest) => (digest, found.len()),
        None => {
            let (digest, size) = copy_hashed(&file, io::sink())?;
            if let Some(entry) = entry
                && changed_before(&found, began - SETTLED)
                && entry.stamp == stamp(&file.metadata()?)
            {
                // Without it the next run only hashes again.
                _ = entry.remember(digest);
            }
            (digest, size)
        }
    };
    Ok(Content::Upload { file: path.to_owned(), digest, size })
}

struct Entry {
    directory: &'static Path,
    name: String,
    stamp: String,
}

impl Entry {
    fn of(file: &Metadata) -> Option<Self> {
        // A file system that keeps no change times reports zero.
        if file.len() < SMALLEST || file.ctime() <= 0 {
            return None;
        }
        Some(Self {
            directory: DIRECTORY.as_ref()?,
            name: format!("{}-{}", file.dev(), file.ino()),
            stamp: stamp(file),
        })
    }

    fn recall(&self) -> Option<Digest> {
        let (text, mut digest) = (fs::read_to_string(self.directory.join(&self.name)).ok()?, [0; 32]);
        hex::decode_to_slice(text.strip_prefix(&self.stamp)?, &mut digest).ok()?;
        Some(Digest(digest))
    }

    fn remember(&self, digest: Digest) -> io::Result<()> {
        static TIDIED: std::sync::Once = std::sync::Once::new();
        TIDIED.call_once(|| _ = forget_old(self.directory));
        let mut draft = tempfile::NamedTempFile::new_in(self.directory)?;
        draft.write_all(format!("{}{digest}", self.stamp).as_bytes())?;
        draft.persist(self.directory.join(&self.name))?;
        Ok(())
    }
}

fn stamp(file: &Metadata) -> String {
    format!("{} {}.{:09} {}.{:09} ", file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec())
}

fn changed_before(file: &Metadata, moment: SystemTime) -> bool {
    let changed = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec().try_into().unwrap_or(0));
    moment.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|moment| changed < moment)
}

fn forget_old(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > cache::KEPT_UNUSED) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
