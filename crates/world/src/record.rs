//! What kst remembers on a host: small, private, versioned JSON files in the state directory.

use std::marker::PhantomData;

use kst_core::{AbsPath, ResourceId, limits};
use kst_host::{Answer, Content, Digest, ErrorKind, Expect, HostError, Op, Permissions, Probe};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Failure, Fetched, Halt, HostConnection, View};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Version {
    version: u32,
}

#[derive(Serialize)]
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
        Self {
            path,
            body: PhantomData,
        }
    }

    /// For a record that can be done without. One from a newer kst is still an error, so that it is left untouched.
    pub fn look(&self, view: &View) -> Result<Stored<T>, Halt> {
        Ok(view
            .read(&self.path)?
            .map_or(Ok(Stored::Nothing), |bytes| self.decode(&bytes))?)
    }

    /// As [`Self::look`], for those who ask the host themselves. All records share one round trip.
    pub async fn fetch(records: &[Self], connection: &HostConnection) -> Fetched<Stored<T>> {
        if records.is_empty() {
            return Ok(Vec::new());
        }
        let read = |record: &Self| Probe::Read {
            path: record.path.clone(),
            limit: limits::STRING_BYTES as u64,
        };
        let answers = connection
            .host
            .probe(records.iter().map(read).collect())
            .await?;
        let decode = |(record, answer): (&Self, Result<Answer, HostError>)| match answer {
            Ok(Answer::Bytes(bytes)) => record.decode(&bytes),
            Ok(_) => Ok(Stored::Damaged),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(Stored::Nothing),
            Err(error) => Err(error.into()),
        };
        Ok(records.iter().zip(answers).map(decode).collect())
    }

    /// As [`Self::read`], for those who ask the host themselves.
    pub async fn fetch_sound(records: &[Self], connection: &HostConnection) -> Fetched<Option<T>> {
        let stored = Self::fetch(records, connection).await?;
        Ok(records
            .iter()
            .zip(stored)
            .map(|(record, stored)| record.sound(stored?))
            .collect())
    }

    pub async fn fetch_one(self, connection: &HostConnection) -> Result<Option<T>, Failure> {
        Self::fetch_sound(&[self], connection)
            .await?
            .pop()
            .unwrap_or(Ok(None))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Stored<T>, Failure> {
        match serde_json::from_slice(bytes) {
            Ok(Version { version }) if version > VERSION => Err(Failure::new(format!(
                "{} has format {version}, from a newer kst; upgrade kst",
                self.path
            ))),
            Ok(_) => Ok(serde_json::from_slice(bytes).map_or(Stored::Damaged, Stored::Sound)),
            Err(_) => Ok(Stored::Damaged),
        }
    }

    pub fn read(&self, view: &View) -> Result<Option<T>, Halt> {
        Ok(self.sound(self.look(view)?)?)
    }

    /// For a record that holds a key.
    pub fn read_masked(&self, view: &View) -> Result<Option<T>, Halt> {
        let stored = view
            .read_masked(&self.path)?
            .map_or(Ok(Stored::Nothing), |bytes| self.decode(&bytes))?;
        Ok(self.sound(stored)?)
    }

    fn sound(&self, stored: Stored<T>) -> Result<Option<T>, Failure> {
        match stored {
            Stored::Nothing => Ok(None),
            Stored::Damaged => Err(self.damaged()),
            Stored::Sound(body) => Ok(Some(body)),
        }
    }

    /// Says no more than this, since the record may hold a key.
    pub fn damaged(&self) -> Failure {
        Failure::new(format!(
            "kst's record {} is damaged; restore it or remove it",
            self.path
        ))
    }

    pub fn write(&self, body: &T) -> Op {
        write_private(self.path.clone(), Content::bytes(Self::encode(body)))
    }

    pub fn write_masked(&self, body: &T) -> Op {
        write_private(self.path.clone(), Content::masked(Self::encode(body)))
    }

    fn encode(body: &T) -> String {
        // A struct of texts, numbers and lists always has a JSON form.
        let json = serde_json::to_string(&Versioned {
            version: VERSION,
            body,
        })
        .unwrap_or_default();
        json + "\n"
    }

    /// For the effects of a task that writes the record once it knows what to.
    pub fn write_unknown(&self) -> Op {
        write_private(self.path.clone(), Content::Unknown)
    }

    pub fn remove(&self) -> Op {
        Op::Remove {
            path: self.path.clone(),
        }
    }
}

/// Writes a file of the state directory, which only its owner may read.
pub fn write_private(path: AbsPath, content: Content) -> Op {
    let permissions = Permissions {
        mode: Some(0o600),
        ..Permissions::default()
    };
    Op::Write {
        path,
        content,
        permissions,
        expect: Expect::Anything,
        validate: None,
    }
}

impl View<'_> {
    /// Where a resource may keep a record of its own, apart from one of the same name in another project.
    pub fn record<T: Serialize + DeserializeOwned>(&self, resource: &ResourceId) -> Record<T> {
        let key = format!(
            "{}\n{}",
            self.neighbours.project().unwrap_or_default(),
            resource.name
        );
        Record::new(self.state_dir(), &resource.kind, key)
    }
}
