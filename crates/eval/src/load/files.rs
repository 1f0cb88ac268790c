//! The user's files, each read once for all hosts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use kst_core::schema::Schemas;
use kst_core::value::{Map, Value};
use kst_core::{LoadError, Source, SourceMap, decode, limits, locked};
use kst_data::{
    Cipher, Dialect, Keyring, ProjectFile, ReadError, Reader, Secrecy, holds_key_armor,
};

use super::secrets::SecretCommands;
use crate::compute::{Fault, Outcome};
use crate::jinja::Jinja;
use crate::package::Package;
use crate::place::Place;
use crate::template::Template;

#[derive(Clone)]
pub struct Context {
    pub sources: Arc<SourceMap>,
    pub schemas: Arc<Schemas>,
    pub keyring: Arc<Keyring>,
    pub package: Arc<Package>,
}

/// Text that stands in for files on disk, such as an editor's buffers.
pub type Unsaved = HashMap<PathBuf, String>;

type Cache<T> = Mutex<HashMap<Place, Outcome<T>>>;

pub struct Files {
    pub context: Context,
    pub jinja: Arc<Jinja>,
    pub secret_commands: SecretCommands,
    unsaved: HashMap<Place, String>,
    data: Cache<Value>,
    texts: Cache<Value>,
    templates: Cache<Arc<Template>>,
}

impl Files {
    pub fn new(context: Context, unsaved: &Unsaved) -> Self {
        let plain = unsaved
            .iter()
            .filter(|(_, text)| Cipher::detect(text.as_bytes()).is_none());
        let unsaved = plain
            .map(|(path, text)| (Place::Disk(path.clone()).identity(), text.clone()))
            .collect();
        Self {
            jinja: Jinja::new(context.sources.clone(), context.keyring.clone()),
            secret_commands: SecretCommands::default(),
            data: Cache::default(),
            context,
            unsaved,
            texts: Cache::default(),
            templates: Cache::default(),
        }
    }

    fn bytes(&self, place: &Place, limit: usize) -> Outcome<(Vec<u8>, Secrecy)> {
        let read = match (self.unsaved.get(&place.identity()), place) {
            (Some(text), _) if text.len() > limit => Err(LoadError::TooLarge { limit }.into()),
            (Some(text), _) => Ok((text.clone().into_bytes(), Secrecy::Plain)),
            (None, Place::Disk(path)) => ProjectFile::read(path, &self.context.keyring, limit),
            (None, Place::Standard(_)) => place
                .built_in()
                .map(|bytes| (bytes, Secrecy::Plain))
                .map_err(Into::into),
        };
        read.map_err(|error| match error {
            ReadError::Load(error) => unreadable(place, &error),
            ReadError::Crypt(error) => {
                let diagnostic =
                    error.diagnostic(&format!("cannot decrypt {}", place.path().display()));
                diagnostic
                    .help
                    .iter()
                    .fold(Fault::content(&diagnostic.message), Fault::help)
            }
        })
    }

    /// The text of a template. Errors show stars for that of an encrypted one.
    fn template_source(&self, place: &Place) -> Outcome<(Arc<Source>, Secrecy)> {
        let (bytes, secrecy) = self.bytes(place, limits::SOURCE_BYTES)?;
        let source = self.context.sources.add(
            place.path(),
            decode(bytes).map_err(|error| unreadable(place, &error))?,
        );
        if secrecy == Secrecy::Decrypted {
            source.conceal(0..source.text.len());
        }
        Ok((source, secrecy))
    }

    /// A `.kst` file.
    pub fn source(&self, place: &Place) -> Outcome<Arc<Source>> {
        match self.template_source(place)? {
            (source, Secrecy::Plain) => Ok(source),
            (_, Secrecy::Decrypted) => {
                let message = format!(
                    "{} is encrypted, but states cannot be secret",
                    place.path().display()
                );
                Err(Fault::content(message)
                    .help("keep its secrets in an encrypted data file, or `read` them"))
            }
        }
    }

    /// The file that the command line names, which alone may be a pipe.
    pub fn entry(&self, place: &Place) -> Outcome<Arc<Source>> {
        if place.path().metadata().is_ok_and(|found| !found.is_file()) {
            let loaded = self
                .context
                .sources
                .load(place.path(), limits::SOURCE_BYTES);
            return loaded.map_err(|error| unreadable(place, &error));
        }
        self.source(place)
    }

    /// What a template of a module includes must be in that module too.
    pub fn template(&self, place: &Place, package: &Package) -> Outcome<Arc<Template>> {
        let is_own = package.confine(place, &[]).is_ok();
        let read = |part: &Place| {
            if is_own {
                package.confine(part, &[])?;
            }
            self.template_source(part)
        };
        cached(&self.templates, place, || {
            Template::load(place, &read).map(Arc::new)
        })
    }

    pub fn loaded_templates(&self) -> Vec<Arc<Template>> {
        locked(&self.templates)
            .values()
            .flatten()
            .cloned()
            .collect()
    }

    /// What `read_vars` returns.
    pub fn variables(&self, place: &Place) -> Outcome {
        cached(&self.data, place, || {
            let (bytes, secrecy) = self.bytes(place, limits::DATA_BYTES)?;
            let source = self.context.sources.add(
                place.path(),
                decode(bytes).map_err(|error| unreadable(place, &error))?,
            );
            let reader =
                Reader::new(&source, Dialect::Ansible).with_secrets(&self.context.keyring, secrecy);
            let node = reader
                .yaml()
                .map_err(|error| Fault::elsewhere(error.into()))?;
            match node.entries() {
                Some(_) => Ok(node.value),
                None if node.is_null() => Ok(Map::new().into()),
                None => Err(Fault::content(format!(
                    "{} is not a map of variables",
                    place.path().display()
                ))),
            }
        })
    }

    /// What `read` returns.
    pub fn text(&self, place: &Place) -> Outcome {
        cached(&self.texts, place, || {
            let (bytes, secrecy) = self.bytes(place, limits::STRING_BYTES)?;
            let text = decode(bytes).map_err(|error| {
                unreadable(place, &error).help("send a file that is not text with `source`")
            })?;
            // No guessing here: a file with secret content is closed to its readers.
            let is_secret = secrecy == Secrecy::Decrypted || holds_key_armor(text.as_bytes());
            Ok(if is_secret {
                Value::from(text).into_secret()
            } else {
                text.into()
            })
        })
    }
}

fn cached<T: Clone>(
    cache: &Cache<T>,
    place: &Place,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    locked(cache)
        .entry(place.clone())
        .or_insert_with(make)
        .clone()
}

fn unreadable(place: &Place, error: &LoadError) -> Box<Fault> {
    let fault = Fault::content(format!("cannot read {}: {error}", place.path().display()));
    place.advice(error).into_iter().fold(fault, Fault::help)
}
