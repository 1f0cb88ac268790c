//! What these kinds ask of each other, including what a plan cannot know yet.

use std::collections::BTreeSet;
use std::sync::Arc;

use kst_core::ResourceRef;
use kst_core::value::Value;
use kst_host::Content;
use kst_pki::{Bundle, Issuer, Serial};

use kst_world::{Halt, KEY_HANDLE, View};

use super::parse;

/// A field for plans: whether the resource gets a key that does not exist yet.
pub const HAS_NEW_KEY: &str = "has_new_key";
/// Fields for recovery: the text of a copy's own files, or null.
pub const HELD_PUBLIC: &str = "held_public";
pub const HELD_KEY: &str = "held_key";
/// A field of a CA: the serial numbers that it has revoked, one on each line.
pub const REVOKED: &str = "revoked_serials";

/// A value of another resource.
#[derive(Debug, Clone)]
pub enum Planned<T> {
    Known(T),
    Pending(Pending),
}

/// What a plan can say of a value that it does not have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pending {
    /// It belongs to a new key.
    Rekeyed,
    /// It will differ from what it is now.
    Revised,
    /// Nothing, for this reason.
    Unsure(String),
}

impl<T> Planned<T> {
    pub fn known(&self) -> Option<&T> {
        if let Self::Known(value) = self {
            Some(value)
        } else {
            None
        }
    }

    pub fn content(&self, text: impl FnOnce(&T) -> String) -> Content {
        self.known()
            .map_or(Content::Unknown, |value| Content::masked(text(value)))
    }

    pub fn try_map<U>(
        self,
        convert: impl FnOnce(T) -> Result<U, Halt>,
    ) -> Result<Planned<U>, Halt> {
        Ok(match self {
            Self::Known(value) => Planned::Known(convert(value)?),
            Self::Pending(pending) => Planned::Pending(pending),
        })
    }

    /// Halts unless the value is known, or known to differ from anything that exists.
    pub fn comparable(&self) -> Result<Option<&T>, Halt> {
        match self {
            Self::Pending(Pending::Unsure(reason)) => Err(Halt::Unknown(reason.clone())),
            _ => Ok(self.known()),
        }
    }
}

pub fn text(view: &View, resource: &ResourceRef, field: &str) -> Result<Planned<String>, Halt> {
    match view.field(resource, field) {
        Ok(value) => Ok(Planned::Known(
            value.as_str().unwrap_or_default().to_owned(),
        )),
        Err(Halt::Unknown(reason)) => {
            Ok(Planned::Pending(match view.field(resource, HAS_NEW_KEY) {
                Ok(Value::Bool(true)) => Pending::Rekeyed,
                Ok(_) => Pending::Revised,
                Err(Halt::Need) => return Err(Halt::Need),
                Err(_) => Pending::Unsure(reason),
            }))
        }
        Err(halt) => Err(halt),
    }
}

pub fn bundle(view: &View, resource: &ResourceRef, field: &str) -> Result<Planned<Bundle>, Halt> {
    text(view, resource, field)?
        .try_map(|text| parse::bundle(view, text).map_err(|error| unusable(resource, &error)))
}

/// The private key of another resource, as its file has it. Only a run that will write it fetches its handle.
pub fn key_to_copy(view: &View, resource: &ResourceRef) -> Result<Content, Halt> {
    view.check_key_may_come_from(resource)?;
    if view.entropy().is_none() {
        return Ok(Content::Unknown);
    }
    Ok(text(view, resource, KEY_HANDLE)?.content(String::clone))
}

/// Fetches the handle of a CA's key, so call it only to sign.
pub fn issuer(view: &View, ca: &ResourceRef) -> Result<Issuer, Halt> {
    let [bundle, key] = ["ca_pem", KEY_HANDLE].map(|field| view.field(ca, field));
    let bundle = parse::bundle(view, bundle?.as_str().unwrap_or_default());
    let key = parse::key(view, key?.as_str().unwrap_or_default());
    let issuer = bundle.and_then(|bundle| Issuer::new(bundle, key?));
    issuer.map_err(|error| unusable(ca, &error))
}

pub fn revoked(view: &View, ca: &ResourceRef) -> Result<Arc<BTreeSet<Serial>>, Halt> {
    let parse = |text: &[u8]| {
        Arc::new(
            String::from_utf8_lossy(text)
                .lines()
                .flat_map(str::parse)
                .collect(),
        )
    };
    Ok(view.parsed(
        view.field(ca, REVOKED)?
            .as_str()
            .unwrap_or_default()
            .as_bytes(),
        parse,
    ))
}

pub fn unusable(resource: &ResourceRef, error: &kst_pki::Error) -> Halt {
    let way_out = match error {
        kst_pki::Error::Expired { .. } => "; replace it with `kst certs rotate-ca`".to_owned(),
        kst_pki::Error::KeyMismatch => format!("; run `kst converge {}`", resource.host),
        kst_pki::Error::ForbiddenName { .. } | kst_pki::Error::ForbiddenUsage { .. } => {
            ", so the certificate would not verify; leave that out, or use another CA".to_owned()
        }
        _ => String::new(),
    };
    Halt::failed(format!("cannot use {resource}: {error}{way_out}"))
}

/// What the declared copies of a resource hold. Those that hold nothing are left out.
pub struct Copies {
    pub held: Vec<CopyContents>,
    /// The first copy that could not be read, and why.
    unread: Option<(ResourceRef, String)>,
}

pub struct CopyContents {
    pub copy: ResourceRef,
    pub public: Option<String>,
    pub key: Option<String>,
}

impl CopyContents {
    /// Its key, to be written on this host.
    pub fn key_content(&self, view: &View) -> Result<Content, Halt> {
        view.check_key_may_come_from(&self.copy)?;
        Ok(Content::masked(self.key.as_deref().unwrap_or_default()))
    }
}

impl Copies {
    /// Connects to every host that has a copy.
    pub fn gather(view: &View) -> Result<Self, Halt> {
        let (publics, keys) = (view.copies(HELD_PUBLIC), view.copies(HELD_KEY));
        let (publics, keys) = (publics?, keys?);
        let mut copies = Self {
            held: Vec::new(),
            unread: None,
        };
        for (copy, public) in publics {
            let key = keys
                .iter()
                .find(|(other, _)| *other == copy)
                .map_or(Ok(Value::Null), |(_, key)| key.clone());
            match (public, key) {
                (Ok(Value::Null), Ok(Value::Null)) => {}
                (Ok(public), Ok(key)) => {
                    let [public, key] =
                        [public, key].map(|value| value.as_str().map(str::to_owned));
                    copies.held.push(CopyContents { copy, public, key });
                }
                (Err(failure), _) | (_, Err(failure)) => {
                    _ = copies.unread.get_or_insert((copy, failure.message))
                }
            }
        }
        Ok(copies)
    }

    /// Fails unless it is certain that no copy holds anything, so that a new `what` replaces nothing.
    pub fn check_empty(&self, what: &str) -> Result<(), Halt> {
        if let Some((copy, reason)) = &self.unread {
            return Err(Halt::failed(format!(
                "no {what} is generated, since the copy {copy} may hold one and cannot be read: {reason}; \
                 bring that host up, or take it out of the inventory"
            )));
        }
        match self.held.first() {
            Some(CopyContents { copy, .. }) => Err(Halt::failed(format!(
                "no {what} is generated, since the copy {copy} holds one, and no copy has all that is needed to \
                 restore it; restore the files from a backup, or delete those of every copy to start anew"
            ))),
            None => Ok(()),
        }
    }
}
