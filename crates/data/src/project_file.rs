//! The one way to read a file of the project. It decrypts, and refuses what is no regular file.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use kst_core::{LoadError, limits, read_at_most};

use super::{Cipher, CryptError, Keyring, Secrecy};

/// Enough to find the header of an encrypted file behind blank space.
const HEAD_BYTES: usize = 1024;

pub enum ProjectFile {
    /// Not read yet, so that a file of any size can be streamed.
    Plain(File),
    Decrypted(Vec<u8>),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Crypt(#[from] CryptError),
}

impl ProjectFile {
    pub fn open(path: &Path, keyring: &Keyring) -> Result<Self, ReadError> {
        let (file, mut head) = (
            Self::open_as_stored(path).map_err(LoadError::Io)?,
            [0; HEAD_BYTES],
        );
        let length = file.read_at(&mut head, 0).map_err(LoadError::Io)?;
        if Cipher::detect(&head[..length]).is_none() {
            return Ok(Self::Plain(file));
        }
        let stored = read_whole(file, limits::STRING_BYTES)?;
        Ok(Self::Decrypted(
            keyring.open(&stored)?.ok_or(CryptError::Damaged)?,
        ))
    }

    /// Without decrypting.
    pub fn open_as_stored(path: &Path) -> io::Result<File> {
        // Opening a pipe would otherwise wait for a writer.
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(path)?;
        match file.metadata()? {
            found if found.is_file() => Ok(file),
            found if found.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    /// The whole content, of at most `limit` bytes.
    pub fn read(
        path: &Path,
        keyring: &Keyring,
        limit: usize,
    ) -> Result<(Vec<u8>, Secrecy), ReadError> {
        match Self::open(path, keyring)? {
            Self::Plain(file) => Ok((read_whole(file, limit)?, Secrecy::Plain)),
            Self::Decrypted(bytes) if bytes.len() > limit => {
                Err(LoadError::TooLarge { limit }.into())
            }
            Self::Decrypted(bytes) => Ok((bytes, Secrecy::Decrypted)),
        }
    }
}

fn read_whole(file: File, limit: usize) -> Result<Vec<u8>, LoadError> {
    if file.metadata()?.len() > limit as u64 {
        return Err(LoadError::TooLarge { limit });
    }
    read_at_most(file, limit)
}
