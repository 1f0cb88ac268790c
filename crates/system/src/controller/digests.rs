//! The digests of large source files, remembered between runs. Nothing about a host is ever remembered.
//!
//! A note counts only while the file's inode, size, modification time and change time are what they were. No program
//! can set a change time back.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use kst_host::{Content, Digest};

use super::fingerprints;
use super::notes::{Notes, SMALLEST_NOTED};

/// A file that changed more recently could change again within one tick of a coarse clock, and keep its times.
const SETTLED: Duration = Duration::from_secs(2);

static NOTES: Notes = Notes::new("kst/digests-1");

/// A file as content that is streamed when it is written.
pub fn upload_source(path: &Path, file: File) -> io::Result<Content> {
    let began = SystemTime::now();
    let found = file.metadata()?;
    let (digest, size) = match is_noted(&found).then(|| recall(&found)).flatten() {
        Some(digest) => (digest, found.len()),
        None => {
            let (digest, size) = fingerprints::hash_and_note(&file)?;
            if is_noted(&found)
                && changed_before(&found, began - SETTLED)
                && stamp(&found) == stamp(&file.metadata()?)
            {
                NOTES.write(
                    &subject(&found),
                    format!("{}{digest}", stamp(&found)).as_bytes(),
                );
            }
            (digest, size)
        }
    };
    Ok(Content::Upload {
        file: path.to_owned(),
        digest,
        size,
    })
}

/// A file system that keeps no change times reports zero.
fn is_noted(file: &Metadata) -> bool {
    file.len() >= SMALLEST_NOTED && file.ctime() > 0
}

/// None without a fingerprint too, so that the file is read and gets one.
fn recall(file: &Metadata) -> Option<Digest> {
    let (note, mut digest) = (NOTES.read(&subject(file))?, [0; 32]);
    hex::decode_to_slice(note.strip_prefix(stamp(file).as_bytes())?, &mut digest).ok()?;
    fingerprints::recall(Digest(digest)).map(|fingerprint| fingerprint.digest)
}

fn subject(file: &Metadata) -> String {
    format!("{}-{}", file.dev(), file.ino())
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
