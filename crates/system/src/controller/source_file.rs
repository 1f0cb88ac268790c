//! One file beside the states.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use kst_data::Keyring;
use kst_host::Content;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use tokio::sync::OnceCell;

use super::answers::answer_for;
use super::decryption::{self, Encrypted};
use super::digests::upload_source;
use super::disk::{blocking, unreadable};

/// Below this size a file is held in memory, so that a plan can show its diff.
const SMALL: u64 = 256 * 1024;

/// The answer for a file that was decrypted is a [`Content::Secret`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: PathBuf,
    pub encrypted: Encrypted,
}

impl SourceFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            encrypted: Encrypted::Decrypt,
        }
    }

    fn load(&self, keyring: &Keyring) -> Result<Content, Failure> {
        if self.path.is_dir() {
            return Err(unreadable(&self.path)(std::io::Error::other(
                "it is a directory; copy it with a `tree`",
            )));
        }
        decryption::load(&self.path, self.encrypted, keyring, |mut file| {
            if file.metadata()?.len() >= SMALL {
                return upload_source(&self.path, file);
            }
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Ok(Content::bytes(bytes))
        })
    }
}

impl Observation for SourceFile {
    type Output = Content;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Content> {
        let slots: Vec<_> = batch
            .iter()
            .map(|source| (source.clone(), answer_for(connection, source.clone())))
            .collect();
        let (runtime, keyring) = (
            tokio::runtime::Handle::current(),
            decryption::keyring(connection),
        );
        let load_once = move |(source, slot): (Self, Arc<OnceCell<Result<_, Failure>>>)| {
            runtime
                .block_on(slot.get_or_init(async || source.load(&keyring)))
                .clone()
        };
        // One trip to another thread for the whole batch.
        let answers: Vec<_> =
            blocking(move || Ok(slots.into_iter().map(load_once).collect())).await?;
        decryption::note_decrypted(connection, answers.iter().flatten());
        Ok(answers)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}
