//! The content of a write in pieces, so that a file of any size takes the same memory.

use std::path::PathBuf;
use std::sync::Arc;

use kst_agent::wire::CHUNK_BYTES;
use kst_core::AbsPath;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, BufReader};

use super::{Content, ErrorKind, HostError};

pub enum Chunks {
    Memory {
        bytes: Arc<[u8]>,
        sent: usize,
    },
    File {
        file: BufReader<File>,
        name: PathBuf,
    },
}

impl Chunks {
    /// `None` if the content is on the host already.
    pub async fn of(path: &AbsPath, content: Content) -> Result<Option<Self>, HostError> {
        match content {
            Content::Bytes(bytes) | Content::Secret(bytes) | Content::Masked(bytes) => {
                Ok(Some(Self::Memory { bytes, sent: 0 }))
            }
            Content::Upload {
                file: name, size, ..
            } => {
                let file = File::open(&name)
                    .await
                    .map_err(|error| unreadable(&name, &error))?;
                // Each read is a trip to another thread, so large files are read in large steps.
                let step = size.clamp(1, 8 * CHUNK_BYTES as u64) as usize;
                Ok(Some(Self::File {
                    file: BufReader::with_capacity(step, file),
                    name,
                }))
            }
            Content::Copy { .. } => Ok(None),
            Content::Unknown => Err(HostError::cannot(
                ErrorKind::Other,
                "write",
                path,
                "its content is not known yet",
            )),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, HostError> {
        let mut chunk = Vec::new();
        match self {
            Self::Memory { bytes, sent } => {
                chunk.extend_from_slice(&bytes[*sent..bytes.len().min(*sent + CHUNK_BYTES)]);
                *sent += chunk.len();
            }
            Self::File { file, name } => {
                chunk.reserve_exact(CHUNK_BYTES);
                file.read_buf(&mut chunk)
                    .await
                    .map_err(|error| unreadable(name, &error))?;
            }
        }
        Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }
}

fn unreadable(file: &std::path::Path, error: &std::io::Error) -> HostError {
    HostError::cannot(
        ErrorKind::Other,
        "read",
        format_args!("{} on the controller", file.display()),
        error,
    )
}
