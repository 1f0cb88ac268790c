//! The last certificates and key that were seen to belong together on a host.
//!
//! While both stay the same, the key need not be read to be checked. And a lost certificate can be put back.

use kst_core::AbsPath;
use kst_host::Digest;
use kst_pki::{Bundle, PublicKey};
use kst_resource::Decision;
use kst_world::{Halt, Record, View};
use serde::{Deserialize, Serialize};

use crate::identity::key_files::PemFile;
use crate::identity::parse;

#[derive(Serialize, Deserialize, PartialEq, Eq)]
pub struct Seen {
    certificates: String,
    key_digest: String,
}

pub fn record(state_dir: &AbsPath, cert: &AbsPath) -> Record<Seen> {
    Record::new(state_dir, "ca", cert.as_bytes())
}

pub struct KeyRecord {
    record: Record<Seen>,
    seen: Option<Seen>,
    /// Of the key file as it is now; none if there is no such file.
    pub key_digest: Option<Digest>,
    /// The certificates that the present key file was seen with.
    pub bundle: Option<Bundle>,
}

impl KeyRecord {
    pub fn load(view: &View, cert: &PemFile, key: &PemFile) -> Result<Self, Halt> {
        let record = record(view.state_dir(), cert.path());
        let (seen, key_digest) = (record.read(view), view.digest(key.path()));
        let (seen, key_digest) = (seen?, key_digest?);
        let bundle = match (&seen, key_digest) {
            (Some(seen), Some(now)) if now.to_string() == seen.key_digest => {
                parse::bundle(view, &seen.certificates).ok()
            }
            _ => None,
        };
        Ok(Self {
            record,
            seen,
            key_digest,
            bundle,
        })
    }

    pub fn confirms(&self, key: &PublicKey) -> bool {
        self.bundle
            .as_ref()
            .is_some_and(|seen| seen.first().public_key == *key)
    }

    /// The public half of the key file, which is read only if it has not been seen.
    pub fn public_key(&self, view: &View, key: &PemFile) -> Result<PublicKey, Halt> {
        match &self.bundle {
            Some(seen) => Ok(seen.first().public_key.clone()),
            None => Ok(key.key(view)?.public().clone()),
        }
    }

    /// Nothing is noted where a plan does not know the key.
    pub fn note(&self, bundle: &Bundle, key_digest: Option<Digest>, decision: &mut Decision) {
        let now = key_digest.map(|digest| Seen {
            certificates: bundle.to_pem(),
            key_digest: digest.to_string(),
        });
        if let Some(now) = now.filter(|now| self.seen.as_ref() != Some(now)) {
            decision.op(self.record.write(&now));
        }
    }
}
