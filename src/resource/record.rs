//! A note that a resource keeps in the state directory, from one run to the next.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::AbsPath;
use crate::host::{Content, Digest, Expect, Op, Permissions};
use crate::world::{Halt, View};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    note: T,
}

pub struct Record(pub AbsPath);

impl Record {
    /// Any text can be a key.
    pub fn new(view: &View, folder: &str, key: &str) -> Self {
        Self::under(view.state_dir(), folder, key)
    }

    pub fn under(state_dir: &AbsPath, folder: &str, key: &str) -> Self {
        Self(state_dir.join(format!("{folder}/{:.32}.json", Digest::of(key).to_string())))
    }

    pub fn read<T: DeserializeOwned>(&self, view: &View) -> Result<Option<T>, Halt> {
        let Self(path) = self;
        let Some(bytes) = view.read(path)? else { return Ok(None) };
        let damaged = |_| Halt::failed(format!("{path} is damaged; remove it"));
        match serde_json::from_slice::<Versioned<serde_json::Value>>(&bytes).map_err(damaged)? {
            Versioned { version: VERSION, note } => serde_json::from_value(note).map(Some).map_err(damaged),
            Versioned { version, .. } => {
                Err(Halt::failed(format!("{path} has format {version}, from a newer kst; upgrade kst")))
            }
        }
    }

    pub fn write(&self, note: &impl Serialize) -> Op {
        Op::Write {
            path: self.0.clone(),
            content: Content::bytes(format!("{}\n", serde_json::json!(Versioned { version: VERSION, note }))),
            permissions: Permissions { mode: Some(0o600), ..Permissions::default() },
            expect: Expect::Anything,
            validate: None,
        }
    }

    pub fn remove(&self) -> Op {
        Op::Remove { path: self.0.clone() }
    }
}
