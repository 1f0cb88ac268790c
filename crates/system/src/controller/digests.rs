//! The digests of large source files, remembered between runs. Nothing about a host is ever remembered.
//!
//! A record counts only while the file's inode, size, modification time and change time are what they were. No program
//! can set a change time back.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use kst_host::{Content, Digest};

use super::cache::{KEPT_UNUSED, private_directory};
use super::disk::copy_hashed;

/// A file that changed more recently could change again within one tick of a coarse clock, and keep its times.
const LEAST_AGE: Duration = Duration::from_secs(2);
/// Smaller files are hashed in under a millisecond. Keys and passwords are among them, and so leave no record.
const LEAST_BYTES: u64 = 1 << 20;

/// The number is the version of the layout. Deleting the directory loses nothing.
static DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let directory = private_directory("kst/digests-1")?;
    _ = remove_old_records(&directory);
    Some(directory)
});

/// A file as content that is streamed when it is written.
pub fn upload_source(path: &Path, file: File) -> io::Result<Content> {
    let began = SystemTime::now();
    let found = file.metadata()?;
    let upload = |digest, size| Content::Upload {
        file: path.to_owned(),
        digest,
        size,
    };
    let record = record_path(&found);
    if let Some(digest) = record.as_ref().and_then(|record| load(record, &found)) {
        return Ok(upload(digest, found.len()));
    }
    let (digest, size) = copy_hashed(&file, io::sink())?;
    if let Some(record) = record
        && changed_before(&found, began - LEAST_AGE)
        && stamp(&found) == stamp(&file.metadata()?)
    {
        // A record that cannot be written only costs the next run some time.
        _ = save(&record, &found, digest);
    }
    Ok(upload(digest, size))
}

/// None for a file that gets no record.
fn record_path(file: &Metadata) -> Option<PathBuf> {
    // A file system that keeps no change times reports zero.
    if file.len() < LEAST_BYTES || file.ctime() <= 0 {
        return None;
    }
    Some(
        DIRECTORY
            .as_ref()?
            .join(format!("{}-{}", file.dev(), file.ino())),
    )
}

fn load(record: &Path, file: &Metadata) -> Option<Digest> {
    let (text, mut digest) = (fs::read(record).ok()?, [0; 32]);
    hex::decode_to_slice(text.strip_prefix(stamp(file).as_bytes())?, &mut digest).ok()?;
    Some(Digest(digest))
}

fn save(record: &Path, file: &Metadata, digest: Digest) -> io::Result<()> {
    let mut draft =
        tempfile::NamedTempFile::new_in(record.parent().ok_or(io::ErrorKind::NotFound)?)?;
    draft.write_all(format!("{}{digest}", stamp(file)).as_bytes())?;
    draft.persist(record)?;
    Ok(())
}

fn remove_old_records(directory: &Path) -> io::Result<()> {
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

fn stamp(file: &Metadata) -> String {
    format!(
        "{} {}.{:09} {}.{:09} ",
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec()
    )
}

fn changed_before(file: &Metadata, moment: SystemTime) -> bool {
    let changed = Duration::new(
        file.ctime().unsigned_abs(),
        file.ctime_nsec().try_into().unwrap_or(0),
    );
    moment
        .duration_since(SystemTime::UNIX_EPOCH)
        .is_ok_and(|moment| changed < moment)
}
