//! Noticing that files which others write have changed, so that a resource can pass that on to its services.

use kst_core::AbsPath;
use kst_host::Digest;
use kst_resource::Decision;
use kst_world::{Halt, Record, View};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Seen {
    digest: String,
    /// Whether the text had no private key. Older records lack this, and those of kubeconfigs covered the key.
    #[serde(default)]
    is_public: bool,
}

pub struct DigestRecord {
    record: Record<Seen>,
    earlier: Option<Seen>,
}

impl DigestRecord {
    /// For the resource that manages `own`.
    pub fn load(view: &View, own: &AbsPath) -> Result<Self, Halt> {
        let record = Record::new(view.state_dir(), "watch", own.as_bytes());
        Ok(Self {
            earlier: record.read(view)?,
            record,
        })
    }

    /// Takes a digest that may cover a key for none, since it would differ whatever the files hold.
    pub fn without_key(self) -> Self {
        Self {
            earlier: self.earlier.filter(|seen| seen.is_public),
            ..self
        }
    }

    /// Notes the present text, if a plan knows it, and returns whether it is new. None at the first look.
    pub fn note(&self, text: Option<&str>, decision: &mut Decision) -> Option<bool> {
        let digest = text.map(|text| Digest::of(text).to_string());
        let is_new = self
            .earlier
            .as_ref()
            .map(|earlier| Some(&earlier.digest) != digest.as_ref());
        if is_new != Some(false)
            && let Some(digest) = digest
        {
            decision.op(self.record.write(&Seen {
                digest,
                is_public: true,
            }));
        }
        is_new
    }
}
