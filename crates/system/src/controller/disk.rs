//! Reading and writing the controller's disk.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use kst_host::{Content, Digest};
use kst_world::Failure;
use sha2::{Digest as _, Sha256};

/// Keeps work on the controller's disk off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Failure::new(error.to_string()))?
}

pub fn unreadable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| {
        Failure::new(format!(
            "cannot read {} on the controller: {error}",
            path.display()
        ))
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

/// Copies in constant memory, and returns the digest and the size of what passed.
pub fn copy_hashed(mut from: impl Read, to: impl Write) -> io::Result<(Digest, u64)> {
    struct Hashing<W>(Sha256, W);

    impl<W: Write> Write for Hashing<W> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            self.1.write_all(bytes).map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            self.1.flush()
        }
    }

    let mut hashing = io::BufWriter::with_capacity(64 * 1024, Hashing(Sha256::new(), to));
    let size = io::copy(&mut from, &mut hashing)?;
    Ok((Digest(hashing.into_inner()?.0.finalize().into()), size))
}

/// A file as content that is streamed when it is written.
pub fn upload(file: &Path) -> io::Result<Content> {
    let (digest, size) = copy_hashed(File::open(file)?, io::sink())?;
    Ok(Content::Upload {
        file: file.to_owned(),
        digest,
        size,
    })
}
