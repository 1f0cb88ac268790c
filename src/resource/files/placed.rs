//! The host's record of what a `tree` or an `archive` has put into its directory.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::AbsPath;
use crate::host::{Content, Digest, Expect, Op, Permissions};
use crate::world::{Halt, View};

const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    /// Only those that kst made: one that was there before is someone else's.
    pub directories: BTreeSet<AbsPath>,
    /// Files and links.
    pub files: BTreeSet<AbsPath>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    placed: T,
}

pub struct Record(AbsPath);

impl Record {
    pub fn of(view: &View, kind: &str, directory: &AbsPath) -> Self {
        Self(view.state_dir().join(format!("{kind}-{:.32}.json", Digest::of(directory.as_bytes()).to_string())))
    }

    pub fn load(&self, view: &View, directory: &AbsPath) -> Result<Placed, Halt> {
        let Some(bytes) = view.read(&self.0)? else { return Ok(Placed::default()) };
        let damaged = || Halt::failed(format!("kst's record {} is damaged; remove it", self.0));
        let stored: Stored<serde::de::IgnoredAny> = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        if stored.version > VERSION {
            return Err(Halt::failed(format!("{} was written by a newer kst; use that version", self.0)));
        }
        let Stored::<Placed> { placed, .. } = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        let inside = placed.directories.iter().chain(&placed.files).all(|path| path.starts_with(directory));
        if inside { Ok(placed) } else { Err(damaged()) }
    }

    pub fn save(&self, placed: &Placed) -> Result<Op, Halt> {
        let path = self.0.clone();
        if *placed == Placed::default() {
            return Ok(Op::Remove { path });
        }
        let bytes = serde_json::to_vec(&Stored { version: VERSION, placed })
            .map_err(|error| Halt::failed(error.to_string()))?;
        let permissions = Permissions { mode: Some(0o600), ..Permissions::default() };
        Ok(Op::Write { path, content: Content::bytes(bytes), permissions, expect: Expect::Anything, validate: None })
    }
}
