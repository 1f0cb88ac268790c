//! What the evaluations of Jinja share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use kst_core::value::{Map, Value};
use kst_core::{Facts, HostName, SourceMap, decode, limits, locked};
use kst_data::{Keyring, ProjectFile, ReadError, Secrecy, holds_key_armor};
use kst_jinja::{Engine, File};

use super::facts::ansible_facts;
use crate::fleet::Fleet;
use crate::host_data::facts_to_json;

/// The compiled templates and the files that have been read.
pub struct Jinja {
    pub(crate) engine: Arc<Engine>,
    sources: Arc<SourceMap>,
    keyring: Arc<Keyring>,
    files: Mutex<HashMap<PathBuf, Result<File, String>>>,
}

impl std::fmt::Debug for Jinja {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Jinja")
    }
}

impl Jinja {
    pub fn new(sources: Arc<SourceMap>, keyring: Arc<Keyring>) -> Arc<Self> {
        Arc::new(Self {
            engine: Arc::default(),
            sources,
            keyring,
            files: Mutex::default(),
        })
    }

    pub(crate) fn read(&self, path: &Path) -> Result<File, String> {
        locked(&self.files)
            .entry(path.to_owned())
            .or_insert_with(|| self.load(path))
            .clone()
    }

    fn load(&self, path: &Path) -> Result<File, String> {
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        let (bytes, secrecy) = ProjectFile::read(path, &self.keyring, limits::SOURCE_BYTES)
            .map_err(|error| match error {
                ReadError::Load(error) => unreadable(error),
                ReadError::Crypt(error) => error
                    .diagnostic(&format!("cannot decrypt {}", path.display()))
                    .message
                    .clone(),
            })?;
        let is_secret = secrecy == Secrecy::Decrypted || holds_key_armor(&bytes);
        let source = self.sources.add(path, decode(bytes).map_err(unreadable)?);
        if is_secret {
            source.conceal(0..source.text.len());
        }
        Ok(File { source, is_secret })
    }
}

/// A fleet with the facts that are known of it.
pub struct Site {
    pub(crate) jinja: Arc<Jinja>,
    pub(crate) fleet: Arc<dyn Fleet>,
    facts: Arc<HashMap<HostName, Facts>>,
    converted: Mutex<HashMap<HostName, Value>>,
    groups: Arc<OnceLock<Value>>,
}

impl Site {
    /// `groups` keeps that variable for all the sites of one fleet.
    pub fn new(
        jinja: Arc<Jinja>,
        fleet: Arc<dyn Fleet>,
        facts: Arc<HashMap<HostName, Facts>>,
        groups: Arc<OnceLock<Value>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            jinja,
            fleet,
            facts,
            converted: Mutex::default(),
            groups,
        })
    }

    pub(super) fn groups(&self) -> Value {
        let names = |hosts: &Vec<HostName>| Value::from_iter(hosts.iter().map(HostName::as_str));
        let groups = || {
            Map::from_iter(
                self.fleet
                    .groups()
                    .iter()
                    .map(|(name, hosts)| (name.clone(), names(hosts))),
            )
            .into()
        };
        self.groups.get_or_init(groups).clone()
    }

    /// `ansible_facts`, if the host's facts are known.
    pub(crate) fn facts(&self, host: &HostName) -> Option<Value> {
        let facts = self.facts.get(host)?;
        let mut converted = locked(&self.converted);
        Some(
            converted
                .entry(host.clone())
                .or_insert_with(|| ansible_facts(&facts_to_json(facts)))
                .clone(),
        )
    }
}
