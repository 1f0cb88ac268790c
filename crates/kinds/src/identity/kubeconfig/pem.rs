//! The certificates and keys of a kubeconfig: where each comes from, and whether an entry has it already.

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_core::value::{Map, Value};
use kst_core::{AbsPath, ResourceRef};

use kst_resource::Change;
use kst_world::{Halt, KEY_HANDLE, View};

use super::document::text;
use crate::identity::exchange::{self, Pending, Planned};
use crate::identity::key_files::replacement;
use crate::identity::parse;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Ca,
    Certificate,
    Key,
}

impl Slot {
    pub fn path_key(self) -> &'static str {
        match self {
            Self::Ca => "certificate-authority",
            Self::Certificate => "client-certificate",
            Self::Key => "client-key",
        }
    }

    pub fn data_key(self) -> &'static str {
        match self {
            Self::Ca => "certificate-authority-data",
            Self::Certificate => "client-certificate-data",
            Self::Key => "client-key-data",
        }
    }

    /// Empty if it is no Base64.
    pub fn embedded_in(self, body: &Map) -> Option<Vec<u8>> {
        let data = text(body, self.data_key())?.replace(['\r', '\n'], "");
        Some(BASE64_STANDARD.decode(data).unwrap_or_default())
    }

    /// The attribute that gives it as a path.
    pub fn attribute(self) -> &'static str {
        match self {
            Self::Ca => "ca_cert",
            Self::Certificate => "client_cert",
            Self::Key => "client_key",
        }
    }

    /// Only what belongs in the slot: a file may hold a key beside its certificate.
    fn normalise(self, view: &View, text: &[u8]) -> Result<String, kst_pki::Error> {
        match self {
            Self::Key => Ok(parse::key(view, text)?.to_pem()),
            Self::Ca | Self::Certificate => Ok(parse::bundle(view, text)?.to_pem()),
        }
    }

    fn means_the_same(self, view: &View, one: &[u8], other: &[u8]) -> bool {
        let bundles = || {
            parse::bundle(view, one)
                .ok()
                .zip(parse::bundle(view, other).ok())
        };
        let keys = || parse::key(view, one).ok().zip(parse::key(view, other).ok());
        match self {
            Self::Ca => bundles().is_some_and(|(one, other)| one.has_same_members(&other)),
            Self::Certificate => bundles().is_some_and(|(one, other)| one == other),
            Self::Key => keys().is_some_and(|(one, other)| one.public() == other.public()),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Source {
    Resource(ResourceRef),
    File(AbsPath),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Embed,
    Refer,
}

/// What a slot is to hold.
pub struct Pem {
    pub slot: Slot,
    pub text: Planned<String>,
    /// Set if the entry names the file instead of embedding it.
    pub path: Option<AbsPath>,
}

impl Pem {
    pub fn find(view: &View, slot: Slot, source: &Source, style: Style) -> Result<Self, Halt> {
        let (text, path) = match source {
            Source::File(path) => (read_file(view, slot, path), Ok(Some(path.clone()))),
            Source::Resource(resource) => {
                let (text_field, path_field) = match slot {
                    Slot::Ca if &*resource.id.kind == "ca" => ("ca_pem", "cert"),
                    Slot::Ca => ("ca_pem", "ca_cert"),
                    Slot::Certificate => ("pem", "cert"),
                    Slot::Key => (KEY_HANDLE, "key"),
                };
                let path = if style == Style::Refer {
                    view.field(resource, path_field)
                } else {
                    Ok(Value::Null)
                };
                let path = path.map(|path| path.as_str().and_then(|path| AbsPath::new(path).ok()));
                (exchange::text(view, resource, text_field), path)
            }
        };
        let text = text?.try_map(|text| {
            slot.normalise(view, text.as_bytes())
                .map_err(|error| match source {
                    Source::Resource(resource) => exchange::unusable(resource, &error),
                    Source::File(path) => Halt::failed(format!(
                        "cannot use {path} as `{}`: {error}",
                        slot.attribute()
                    )),
                })
        });
        let (text, path) = (text?, path?);
        Ok(Self {
            slot,
            text,
            path: if style == Style::Refer { path } else { None },
        })
    }

    /// Puts it into an entry of the kubeconfig at `file`, unless it is there.
    pub fn apply(&self, view: &View, file: &AbsPath, body: &mut Map) -> Option<Change> {
        let slot = self.slot;
        let held_path = text(body, slot.path_key()).map(|relative| file.join("..").join(relative));
        let held_data = slot.embedded_in(body);
        let is_right = match (&self.path, &self.text, &held_data) {
            (Some(_), _, data) => data.is_none() && held_path == self.path,
            (None, Planned::Known(wanted), Some(data)) => {
                held_path.is_none() && slot.means_the_same(view, data, wanted.as_bytes())
            }
            (None, Planned::Pending(Pending::Unsure(_)), Some(_)) => {
                view.doubt();
                false
            }
            (None, ..) => false,
        };
        if is_right {
            return None;
        }
        let bundle = |bytes: Option<&[u8]>| parse::bundle(view, bytes?).ok();
        let mut change = match slot {
            Slot::Key => {
                let hidden = Value::from("").into_secret();
                Change::new(
                    slot.attribute(),
                    held_data.map_or(Value::Null, |_| hidden.clone()),
                    hidden,
                )
            }
            _ => {
                let wanted = bundle(self.text.known().map(String::as_bytes));
                replacement(
                    slot.attribute(),
                    bundle(held_data.as_deref()).as_ref(),
                    wanted.as_ref(),
                )
            }
        };
        if let Some(path) = held_path {
            change.from = path.to_string().into();
        }
        let (set, unset, value) = match &self.path {
            Some(path) => {
                change.to = path.to_string().into();
                (slot.path_key(), slot.data_key(), path.to_string())
            }
            None => (
                slot.data_key(),
                slot.path_key(),
                BASE64_STANDARD.encode(self.text.known().map_or("", String::as_str)),
            ),
        };
        body.shift_remove(unset);
        body.insert(set.into(), value.into());
        Some(change)
    }
}

fn read_file(view: &View, slot: Slot, path: &AbsPath) -> Result<Planned<String>, Halt> {
    match view.read_masked(path) {
        Ok(Some(bytes)) => Ok(Planned::Known(String::from_utf8_lossy(&bytes).into_owned())),
        Ok(None) => Err(Halt::failed(format!(
            "{path} does not exist; correct `{}`, or declare what writes it",
            slot.attribute()
        ))),
        Err(Halt::Unknown(reason)) => Ok(Planned::Pending(Pending::Unsure(reason))),
        Err(halt) => Err(halt),
    }
}
