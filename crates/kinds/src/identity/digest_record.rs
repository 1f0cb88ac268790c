//! Noticing that files which others write have changed, so that a resource can pass that on to its services.

use kst_core::AbsPath;
use kst_host::Digest;
use kst_resource::Decision;
use kst_world::{Halt, Record, View};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Seen {
    digest: String,
}

pub struct DigestRecord {
    record: Record<Seen>,
    earlier: Option<Seen>,
}

impl DigestRecord {
    /// For the resource that manages `own`.
    pub fn load(view: &View, own: &AbsPath) -> Result<Self, Halt> {
        Self::named(view, own.as_bytes())
    }

    /// For a text without its private key. A record under the plain name may cover the key, and would differ.
    pub fn load_public(view: &View, own: &AbsPath) -> Result<Self, Halt> {
        Self::named(view, &[own.as_bytes(), b"\0public"].concat())
    }

    fn named(view: &View, name: &[u8]) -> Result<Self, Halt> {
        let record = Record::new(view.state_dir(), "watch", name);
        Ok(Self {
            earlier: record.read(view)?,
            record,
        })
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
            decision.op(self.record.write(&Seen { digest }));
        }
        is_new
    }
}
