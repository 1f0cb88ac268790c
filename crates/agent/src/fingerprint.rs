//! Recognising a large file several times faster than SHA-256 can. The agent compiles this file too.
//!
//! Every byte is still read. HighwayHash resists forgery only while its key is unknown, so the controller draws the key
//! at random, and no host stores it.

use highway::{HighwayHash, HighwayHasher, Key};
use serde::{Deserialize, Serialize};

use super::Digest;

/// Says that content of this size and keyed hash has this digest.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub digest: Digest,
    pub size: u64,
    key: [u64; 4],
    hash: [u64; 4],
}

/// A fingerprint in the making.
pub struct Impression {
    key: [u64; 4],
    hasher: HighwayHasher,
    size: u64,
}

impl Impression {
    pub fn new(key: [u64; 4]) -> Self {
        Self {
            key,
            hasher: HighwayHasher::new(Key(key)),
            size: 0,
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.hasher.append(bytes);
        self.size += bytes.len() as u64;
    }

    /// `digest` is that of all the bytes given.
    pub fn finish(self, digest: Digest) -> Fingerprint {
        Fingerprint {
            digest,
            size: self.size,
            key: self.key,
            hash: self.hasher.finalize256(),
        }
    }
}

impl Fingerprint {
    /// Whether the bytes that `read` passes on are the content that this was taken from.
    pub fn fits<E>(&self, read: impl FnOnce(&mut Impression) -> Result<(), E>) -> Result<bool, E> {
        let mut impression = Impression::new(self.key);
        read(&mut impression)?;
        Ok(impression.finish(self.digest) == *self)
    }
}

/// Never the key.
impl std::fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Fingerprint({})", self.digest)
    }
}
