//! Why an archive is refused.

use std::io;

use kst_world::Failure;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("it is not a tar (plain, gzip, bzip2, xz or zstd) or zip archive")]
    UnknownFormat,
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("its entry {name:?} {problem}")]
    Entry { name: String, problem: &'static str },
    #[error("it has more than {0} entries")]
    TooManyEntries(usize),
    #[error(
        "it unpacks to more than {0} bytes, the limit for an archive of its size; a hard link counts as a copy, a \
         sparse file in full, and a directory or a small file as 4 KiB"
    )]
    TooLarge(u64),
    #[error("it holds nothing")]
    Empty,
    #[error("`strip = {0}` leaves nothing of it")]
    AllStripped(usize),
}

impl ArchiveError {
    pub fn entry(name: &[u8], problem: &'static str) -> Self {
        Self::Entry {
            name: String::from_utf8_lossy(name).chars().take(200).collect(),
            problem,
        }
    }
}

impl From<ArchiveError> for Failure {
    fn from(error: ArchiveError) -> Self {
        Self::new(format!("cannot unpack the archive: {error}"))
    }
}
