//! Opening the project's files for a host, with the keys of the run.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use kst_core::{LoadError, locked};
use kst_data::{Keyring, ProjectFile, ReadError};
use kst_host::Content;
use kst_world::{Failure, HostConnection, Shared};

use super::disk::unreadable;

/// A longer text is no password or configuration, and searching all output for its lines would be slow.
const LONGEST_SCRUBBED: usize = 64 << 10;

/// What a host gets of an encrypted file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Encrypted {
    Decrypt,
    SendAsStored,
}

#[derive(Default)]
struct RunKeyring(OnceLock<Arc<Keyring>>);

pub fn set_keyring(per_run: &Shared, keyring: Arc<Keyring>) {
    per_run.get::<RunKeyring>().0.get_or_init(|| keyring);
}

pub(super) fn keyring(connection: &HostConnection) -> Arc<Keyring> {
    connection
        .per_run
        .get::<RunKeyring>()
        .0
        .get_or_init(Arc::default)
        .clone()
}

/// `plain` makes the content of a file that is sent as it is.
pub(super) fn load(
    path: &Path,
    encrypted: Encrypted,
    keyring: &Keyring,
    plain: impl FnOnce(File) -> io::Result<Content>,
) -> Result<Content, Failure> {
    let opened = match encrypted {
        Encrypted::Decrypt => ProjectFile::open(path, keyring),
        Encrypted::SendAsStored => Ok(ProjectFile::Plain(
            ProjectFile::open_as_stored(path).map_err(unreadable(path))?,
        )),
    };
    match opened {
        Ok(ProjectFile::Plain(file)) => plain(file).map_err(unreadable(path)),
        Ok(ProjectFile::Decrypted(bytes)) => Ok(Content::Secret(bytes.into())),
        Err(ReadError::Load(LoadError::Io(error))) => Err(unreadable(path)(error)),
        Err(error) => Err(Failure::new(format!(
            "cannot decrypt {} on the controller: {error}",
            path.display()
        ))),
    }
}

#[derive(Default)]
struct DecryptedTexts(Mutex<HashSet<String>>);

pub(super) fn note_decrypted<'a>(
    connection: &HostConnection,
    contents: impl Iterator<Item = &'a Content>,
) {
    for content in contents {
        if let Content::Secret(bytes) = content
            && bytes.len() <= LONGEST_SCRUBBED
            && let Ok(text) = str::from_utf8(bytes)
        {
            locked(&connection.per_host.get::<DecryptedTexts>().0).insert(text.to_owned());
        }
    }
}

/// The texts that were decrypted for this host so far, which its output must not show.
pub fn decrypted_texts(connection: &HostConnection) -> Vec<String> {
    locked(&connection.per_host.get::<DecryptedTexts>().0)
        .iter()
        .cloned()
        .collect()
}
