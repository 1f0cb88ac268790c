//! Reading regular files through one buffer.

use std::fs::{self, File};
use std::io::{self, Read};

use kst_base::AbsPath;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest as _, Sha256};

use super::failure::{Attempt, Outcome};
use crate::Digest;
use crate::wire::CHUNK_BYTES;

/// Some AMD processors copy several times slower to a place just past the start of a page, as `malloc` gives.
const ALIGNMENT: usize = 4096;

/// Harmless even if a pipe or a terminal has taken the file's place.
pub const READING: OFlags = OFlags::RDONLY
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

pub struct Reader(Vec<u8>);

impl Reader {
    /// Its chunks fit a frame.
    pub fn new() -> Self {
        Self(vec![0; CHUNK_BYTES + ALIGNMENT])
    }

    fn buffer(&mut self) -> &mut [u8] {
        let (start, length) = (
            self.0.as_ptr().addr().wrapping_neg() % ALIGNMENT,
            self.0.len() - ALIGNMENT,
        );
        &mut self.0[start..start + length]
    }

    pub fn chunks(&mut self, path: &AbsPath, each: impl FnMut(&[u8]) -> Outcome) -> Outcome {
        self.read(Opened::at(path)?, path, each)
    }

    pub fn digest(
        &mut self,
        path: &AbsPath,
        each: impl FnMut(&[u8]) -> Outcome,
    ) -> Outcome<Digest> {
        self.digest_opened(Opened::at(path)?, path, each)
    }

    /// `path` only names the file in an error.
    pub fn digest_opened(
        &mut self,
        file: Opened,
        path: &AbsPath,
        mut each: impl FnMut(&[u8]) -> Outcome,
    ) -> Outcome<Digest> {
        let mut hasher = Sha256::new();
        self.read(file, path, |chunk| {
            each(chunk).map(|()| hasher.update(chunk))
        })?;
        Ok(Digest(hasher.finalize().into()))
    }

    fn read(
        &mut self,
        opened: Opened,
        path: &AbsPath,
        mut each: impl FnMut(&[u8]) -> Outcome,
    ) -> Outcome {
        let Opened { mut file, size } = opened;
        let (buffer, mut is_first) = (self.buffer(), true);
        loop {
            match file.read(buffer).trying("read", path)? {
                0 => return Ok(()),
                // A short read of the whole size has met the end, which saves small files a second one.
                length if length as u64 == size && length < buffer.len() && is_first => {
                    return each(&buffer[..length]);
                }
                length => each(&buffer[..length])?,
            }
            is_first = false;
        }
    }
}

/// A regular file. It was looked at first, because opening a device can act on it.
pub struct Opened {
    pub file: File,
    pub size: u64,
}

impl Opened {
    fn at(path: &AbsPath) -> Outcome<Self> {
        let found = fs::metadata(path).trying("read", path)?;
        if !found.is_file() {
            return Err(io::Error::other("it is not a regular file")).trying("read", path);
        }
        let file = rustix::fs::open(path.as_path(), READING, Mode::empty())
            .trying("read", path)?
            .into();
        Ok(Self {
            file,
            size: found.len(),
        })
    }
}
