//! What kst remembers on a host: small, private, versioned JSON files in the state directory.

use std::marker::PhantomData;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{Halt, View};
use crate::base::AbsPath;
use crate::host::{Content, Digest, Expect, Op, Permissions};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

/// `T` is a struct. Its fields are a stored format: a later kst must go on reading them.
pub struct Record<T> {
    pub path: AbsPath,
    body: PhantomData<fn() -> T>,
}

/// What is found at a record's path.
pub enum Stored<T> {
    Nothing,
    Damaged,
    Sound(T),
}

impl<T: Serialize + DeserializeOwned> Record<T> {
    /// `folder/<digest of key>.json`, so any text can be a key.
    pub fn new(state_dir: &AbsPath, folder: &str, key: impl AsRef<[u8]>) -> Self {
        Self::at(state_dir.join(format!("{folder}/{:.32}.json", Digest::of(key).to_string())))
    }

    pub fn at(path: AbsPath) -> Self {
        Self { path, body: PhantomData }
    }

    /// For a record that can be done without. One from a newer kst is still an error, so that it is left untouched.
    pub fn look(&self, view: &View) -> Result<Stored<T>, Halt> {
        let Some(bytes) = view.read(&self.path)? else { return Ok(Stored::Nothing) };
        if let Ok(Versioned::<IgnoredAny> { version, .. }) = serde_json::from_slice(&bytes)
            && version > VERSION
        {
            return Err(Halt::failed(format!("{} has format {version}, from a newer kst; upgrade kst", self.path)));
        }
        Ok(serde_json::from_slice(&bytes).map_or(Stored::Damaged, |Versioned { body, .. }| Stored::Sound(body)))
    }

    pub fn read(&self, view: &View) -> Result<Option<T>, Halt> {
        match self.look(view)? {
            Stored::Nothing => Ok(None),
            Stored::Damaged => Err(self.damaged()),
            Stored::Sound(body) => Ok(Some(body)),
        }
    }

    /// Says no more than this, since the record may hold a key.
    pub fn damaged(&self) -> Halt {
        Halt::failed(format!("kst's record {} is damaged; restore it or remove it", self.path))
    }

    pub fn write(&self, body: &T) -> Op {
        // A struct of texts, numbers and lists always has a JSON form.
        let json = serde_json::to_string(&Versioned { version: VERSION, body }).unwrap_or_default();
        self.put(Content::bytes(json + "\n"))
    }

    /// For the effects of a task that writes the record once it knows what to.
    pub fn write_unknown(&self) -> Op {
        self.put(Content::Unknown)
    }

    fn put(&self, content: Content) -> Op {
        let permissions = Permissions { mode: Some(0o600), ..Permissions::default() };
        Op::Write { path: self.path.clone(), content, permissions, expect: Expect::Anything, validate: None }
    }

    pub fn remove(&self) -> Op {
        Op::Remove { path: self.path.clone() }
    }
}
