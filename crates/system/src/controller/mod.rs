//! Files on the controller that are sent to hosts. Each is read once in a run, however many hosts get it.

pub mod cache;
mod decryption;
mod digests;
mod fingerprints;
mod likeness;
mod notes;
mod source_file;
mod source_tree;

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest as _, Sha256};
use tokio::sync::OnceCell;

pub use decryption::{Encrypted, decrypted_texts, set_keyring};
pub use likeness::{DigestOfCopy, Original};
pub use source_file::SourceFile;
pub use source_tree::SourceTree;

use kst_core::locked;
use kst_host::{Content, Digest};
use kst_world::{Failure, HostConnection};

/// One entry of a tree of files. In a list of them, a directory comes before what is in it.
#[derive(Debug, Clone)]
pub struct Member {
    /// Relative, with no `.` or `..`.
    pub path: PathBuf,
    pub mode: u32,
    pub body: Body,
}

impl Member {
    /// Its content, if that was decrypted.
    pub fn secret(&self) -> Option<&Content> {
        if let Body::File(content @ Content::Secret(_)) = &self.body {
            Some(content)
        } else {
            None
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    Directory,
    File(Content),
    Symlink(String),
}

struct Answers<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Where the run keeps its one answer to a question that no host has a say in.
pub fn answer_for<K, V>(connection: &HostConnection, question: K) -> Arc<OnceCell<V>>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    let answers = connection.per_run.get::<Answers<K, V>>();
    locked(&answers.0).entry(question).or_default().clone()
}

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
    let (digest, size) = fingerprints::hash_and_note(&std::fs::File::open(file)?)?;
    Ok(Content::Upload {
        file: file.to_owned(),
        digest,
        size,
    })
}
