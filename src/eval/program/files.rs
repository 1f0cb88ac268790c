//! The user's files, each read once for all hosts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{Context, Place};
use crate::base::{LoadError, Source, decode, limits, locked};
use crate::data::holds_key_armor;
use crate::eval::compute::{Fault, Outcome};
use crate::eval::template::Template;
use crate::value::Value;

/// Text that stands in for files on disk, such as an editor's buffers.
pub type Unsaved = HashMap<PathBuf, String>;

type Cache<T> = Mutex<HashMap<Place, Outcome<T>>>;

pub struct Files {
    pub context: Context,
    unsaved: HashMap<Place, String>,
    texts: Cache<Value>,
    templates: Cache<Arc<Template>>,
}

impl Files {
    pub fn new(context: Context, unsaved: &Unsaved) -> Self {
        let unsaved = unsaved.iter().map(|(path, text)| (Place::Disk(path.clone()).identity(), text.clone())).collect();
        Self { context, unsaved, texts: Cache::default(), templates: Cache::default() }
    }

    fn bytes(&self, place: &Place, limit: usize) -> Outcome<Vec<u8>> {
        let bytes = match self.unsaved.get(&place.identity()) {
            Some(text) if text.len() > limit => Err(LoadError::TooLarge { limit }),
            Some(text) => Ok(text.clone().into_bytes()),
            None => place.read(limit),
        };
        bytes.map_err(|error| unreadable(place, &error))
    }

    /// A `.kst` file or a template.
    pub fn source(&self, place: &Place) -> Outcome<Arc<Source>> {
        let text = decode(self.bytes(place, limits::SOURCE_BYTES)?).map_err(|error| unreadable(place, &error))?;
        Ok(self.context.sources.add(place.path(), text))
    }

    pub fn template(&self, place: &Place) -> Outcome<Arc<Template>> {
        cached(&self.templates, place, || Template::load(place, self).map(Arc::new))
    }

    pub fn loaded_templates(&self) -> Vec<Arc<Template>> {
        locked(&self.templates).values().flatten().cloned().collect()
    }

    /// What `read` returns.
    pub fn text(&self, place: &Place) -> Outcome {
        cached(&self.texts, place, || {
            let bytes = self.bytes(place, limits::STRING_BYTES)?;
            let plain = self.context.keyring.open(&bytes).map_err(|error| {
                let diagnostic = error.diagnostic(&format!("cannot decrypt {}", place.path().display()));
                diagnostic.help.iter().fold(Fault::content(&diagnostic.message), Fault::help)
            })?;
            let was_encrypted = plain.is_some();
            let text = decode(plain.unwrap_or(bytes))
                .map_err(|error| unreadable(place, &error).help("send a file that is not text with `source`"))?;
            // No guessing here: a file with secret content is closed to its readers.
            let is_secret = was_encrypted || holds_key_armor(text.as_bytes());
            Ok(if is_secret { Value::from(text).into_secret() } else { text.into() })
        })
    }
}

fn cached<T: Clone>(cache: &Cache<T>, place: &Place, make: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    locked(cache).entry(place.clone()).or_insert_with(make).clone()
}

fn unreadable(place: &Place, error: &LoadError) -> Box<Fault> {
    let fault = Fault::content(format!("cannot read {}: {error}", place.path().display()));
    place.advice(error).into_iter().fold(fault, Fault::help)
}
