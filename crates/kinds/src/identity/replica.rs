//! Bringing the files of a copy to the certificates and the key of its original.

use kst_core::ResourceRef;
use kst_pki::{Bundle, PublicKey};
use kst_resource::{Change, Decision};
use kst_world::{Halt, View};

use super::exchange::{self, Pending, Planned};
use super::key_files::{KeyFiles, new_key, replacement};

pub struct Replica<'a> {
    original: &'a ResourceRef,
    pub wanted: Planned<Bundle>,
    /// None if the copy's file is missing or unreadable.
    pub found: Option<Bundle>,
    is_missing: bool,
    differs: bool,
}

impl<'a> Replica<'a> {
    /// `held` is the content of the copy's certificate file.
    pub fn new(
        original: &'a ResourceRef,
        wanted: Planned<Bundle>,
        held: Option<&[u8]>,
    ) -> Result<Self, Halt> {
        let found = held.and_then(|bytes| Bundle::from_pem(bytes).ok());
        let differs = found.is_none() || wanted.comparable()? != found.as_ref();
        Ok(Self {
            original,
            wanted,
            found,
            is_missing: held.is_none(),
            differs,
        })
    }

    /// The key that the original will have, unless a plan cannot know it.
    pub fn public_key(&self) -> Option<&PublicKey> {
        match (&self.wanted, &self.found) {
            (Planned::Known(bundle), _) | (Planned::Pending(Pending::Revised), Some(bundle)) => {
                Some(&bundle.first().public_key)
            }
            (Planned::Pending(_), _) => None,
        }
    }

    pub fn put(
        &self,
        view: &View,
        files: &KeyFiles,
        needs_key: bool,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let reason = format!("it is a copy of {}", self.original);
        if self.is_missing {
            decision.change(Change::created().because(reason));
        } else {
            if self.differs {
                decision.change(
                    replacement("cert", self.found.as_ref(), self.wanted.known()).because(&reason),
                );
            }
            decision.changes.extend(needs_key.then(|| new_key(reason)));
        }
        let key = needs_key
            .then(|| exchange::key_to_copy(view, self.original))
            .transpose()?;
        files.put(
            view,
            key,
            self.differs.then(|| self.wanted.content(Bundle::to_pem)),
            decision,
        )
    }
}
