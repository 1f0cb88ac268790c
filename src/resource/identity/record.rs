//! What these kinds remember in a host's state directory.

use std::marker::PhantomData;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::base::AbsPath;
use crate::host::{Content, Digest, Expect, Op, Permissions};
use crate::world::{Failure, Halt, View};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

/// One private JSON file about one path.
pub struct Record<T> {
    pub path: AbsPath,
    body: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Record<T> {
    pub fn new(state_dir: &AbsPath, sort: &str, about: &AbsPath) -> Self {
        let name = format!("identity/{:.32}.{sort}.json", Digest::of(about.as_bytes()).to_string());
        Self { path: state_dir.join(name), body: PhantomData }
    }

    pub fn read(&self, view: &View) -> Result<Option<T>, Halt> {
        Ok(view.read(&self.path)?.map(|bytes| self.parse(&bytes)).transpose()?)
    }

    fn parse(&self, bytes: &[u8]) -> Result<T, Failure> {
        let path = &self.path;
        // serde's message could quote a key.
        let damaged = |_| Failure::new(format!("kst's record {path} is damaged; restore it or remove it"));
        if serde_json::from_slice::<Versioned<IgnoredAny>>(bytes).map_err(damaged)?.version > VERSION {
            return Err(Failure::new(format!("{path} was written by a newer kst; use that version")));
        }
        Ok(serde_json::from_slice::<Versioned<T>>(bytes).map_err(damaged)?.body)
    }

    pub fn write(&self, body: &T) -> Op {
        // Strings and enums in a struct always have a JSON form.
        let json = serde_json::to_vec(&Versioned { version: VERSION, body }).unwrap_or_default();
        Op::Write {
            path: self.path.clone(),
            content: Content::bytes(json),
            permissions: Permissions { mode: Some(0o600), ..Permissions::default() },
            expect: Expect::Anything,
            validate: None,
        }
    }

    pub fn remove(&self) -> Op {
        Op::Remove { path: self.path.clone() }
    }
}
