//! The certificate and the key that are embedded in a kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_core::value::Map;

use super::document::{CURRENT, Document, Sort, text};
use super::pem::Slot;

pub struct Credentials {
    document: Document,
    user: String,
    body: Map,
    pub cert: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

impl Credentials {
    /// Those of this user, or else of the current context's or the only one. None if the text has no such user.
    pub fn read(bytes: &[u8], user: Option<&str>) -> Option<Self> {
        let document = Document::parse(bytes)?;
        let context =
            text(&document.0, CURRENT).and_then(|name| document.body(Sort::Context, name));
        let named = user.or_else(|| text(context.as_ref()?, Sort::User.key()));
        let user = match (named, document.names(Sort::User).as_slice()) {
            (Some(name), _) => name.to_owned(),
            (None, [only]) => only.clone(),
            (None, _) => return None,
        };
        let body = document.body(Sort::User, &user)?;
        Some(Self {
            cert: Slot::Certificate.embedded_in(&body),
            key: Slot::Key.embedded_in(&body),
            document,
            user,
            body,
        })
    }

    /// Whether the user's entry names a file for either.
    pub(super) fn names_files(&self) -> bool {
        [Slot::Certificate, Slot::Key]
            .iter()
            .any(|slot| text(&self.body, slot.path_key()).is_some())
    }

    pub(super) fn set(&mut self, slot: Slot, pem: Option<String>) {
        match pem {
            Some(pem) => {
                _ = self
                    .body
                    .insert(slot.data_key().into(), BASE64_STANDARD.encode(pem).into())
            }
            None => _ = self.body.shift_remove(slot.data_key()),
        }
    }

    /// The whole kubeconfig.
    pub(super) fn into_yaml(mut self) -> Option<String> {
        self.document.set(Sort::User, &self.user, self.body);
        self.document.to_yaml().ok()
    }
}
