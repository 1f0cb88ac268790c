//! Reading files with a handle in place of each private key.

use std::sync::Arc;

use kst_core::{AbsPath, ResourceRef, limits};
use kst_host::{Content, Digest, Expect, KeyRequest};

use super::files::{Origin, not_yet_written};
use super::{Failure, Fetched, Halt, HostConnection, Observation, Touched, View};

/// A field for other kinds: the text of a resource's key file, masked.
pub const KEY_HANDLE: &str = "key_handle";

type Text = Arc<[u8]>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct MaskedOf(AbsPath);

impl Observation for MaskedOf {
    /// The digest is that of the real file.
    type Output = (Arc<[u8]>, Digest);

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        connection
            .read_masked(batch.iter().map(|Self(path)| path.clone()).collect())
            .await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }
}

impl HostConnection {
    /// The text of each file with handles in place of keys, and its real digest.
    pub async fn read_masked(&self, paths: Vec<AbsPath>) -> Fetched<(Arc<[u8]>, Digest)> {
        let reads = paths.into_iter().map(|path| KeyRequest::Read {
            path,
            limit: limits::STRING_BYTES as u64,
        });
        let split = |answer: Vec<u8>| {
            let (digest, text) = answer
                .split_first_chunk()
                .ok_or_else(|| Failure::new("the host gave no digest"))?;
            Ok((text.into(), Digest(*digest)))
        };
        let answers = self.host.keys(reads.collect()).await?;
        Ok(answers.into_iter().map(|answer| split(answer?)).collect())
    }
}

impl View<'_> {
    /// As [`Self::read`], with a handle in place of each key that the host can keep to itself. Write such a text with
    /// [`Content::masked`].
    pub fn read_masked(&self, path: &AbsPath) -> Result<Option<Arc<[u8]>>, Halt> {
        Ok(self.masked(path)?.0)
    }

    /// What a write must find that replaces the text of [`Self::read_masked`].
    pub fn expectation(&self, path: &AbsPath) -> Result<Expect, Halt> {
        Ok(self.masked(path)?.1)
    }

    fn masked(&self, path: &AbsPath) -> Result<(Option<Text>, Expect), Halt> {
        match self.origin(path, |path| self.prefetch(MaskedOf(path)))? {
            Origin::Nothing => Ok((None, Expect::Nothing)),
            Origin::Host(path) => {
                let (text, digest) = self.look(MaskedOf(path))?;
                Ok((Some(text.clone()), Expect::Digest(*digest)))
            }
            Origin::Planned(
                content @ (Content::Bytes(text) | Content::Secret(text) | Content::Masked(text)),
            ) => Ok((
                Some(text.clone()),
                content.digest().map_or(Expect::Anything, Expect::Digest),
            )),
            Origin::Planned(_) => Err(not_yet_written(path)),
        }
    }

    /// Whether `--keys-stay` is in force.
    pub fn keeps_keys(&self) -> bool {
        self.world.keeps_keys
    }

    /// Fails if a private key must not leave its host. `what` says how it would.
    pub fn check_key_may_move(&self, what: impl std::fmt::Display) -> Result<(), Halt> {
        if self.keeps_keys() {
            return Err(Halt::failed(format!("{what}, which `--keys-stay` forbids")));
        }
        Ok(())
    }

    /// The same for writing the key of a resource that may be on another host.
    pub fn check_key_may_come_from(&self, source: &ResourceRef) -> Result<(), Halt> {
        if self.neighbours.is_near(source) {
            return Ok(());
        }
        self.check_key_may_move(format_args!(
            "the private key of {source} would be copied here"
        ))
    }
}
