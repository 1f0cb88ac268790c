//! What every command is given.

use std::path::Path;
use std::sync::Arc;

use kst_core::{Diagnostic, HostName, SourceMap};
use kst_data::Keyring;
use kst_inventory::Inventory;
use kst_resource::Kinds;

use super::flags::Globals;
use super::refusal::Refusal;
use crate::manifest::Manifest;
use crate::modules::{self, Policy};

/// For each thread that evaluates, which recurses as deep as the nesting limits allow. Untouched stack costs no memory.
pub const STACK_BYTES: usize = 128 << 20;

pub struct Context {
    /// As they were given, before the manifest added to them.
    pub given: Globals,
    pub globals: Globals,
    pub manifest: Option<Manifest>,
    pub sources: Arc<SourceMap>,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        Self {
            given: globals.clone(),
            globals,
            manifest: None,
            sources: Arc::default(),
        }
    }

    /// Takes the `kst.toml` beside the entry file, or else in the working directory. Directories further up are not
    /// searched, since the file can name programs to run.
    pub fn read_manifest(&mut self) -> Result<(), Diagnostic> {
        self.manifest = match self.globals.file.as_deref().and_then(Path::parent) {
            Some(directory) => Manifest::read(directory, &self.sources)?,
            None => None,
        };
        if self.manifest.is_none() {
            self.manifest = Manifest::read(Path::new(""), &self.sources)?;
        }
        self.manifest
            .iter()
            .for_each(|manifest| self.globals.take_defaults(manifest));
        Ok(())
    }

    /// What loading the states takes.
    pub fn for_loading(
        &self,
        kinds: &Kinds,
        policy: Policy,
    ) -> Result<kst_eval::Context, Diagnostic> {
        let resolved = self
            .manifest
            .as_ref()
            .map(|it| modules::resolve(it, policy, &self.sources))
            .transpose()?;
        Ok(kst_eval::Context {
            sources: self.sources.clone(),
            schemas: kinds.schemas().clone(),
            keyring: self.globals.keyring(),
            package: resolved
                .map(|resolved| resolved.package)
                .unwrap_or_default(),
        })
    }

    /// Needs no entry file: without one, the project is the working directory.
    pub fn inventory(&self, keyring: &Arc<Keyring>) -> Result<Inventory, Refusal> {
        let options = self.globals.inventory_options(self.globals.find_entry());
        Ok(Inventory::load(&options, &self.sources, keyring)?)
    }

    /// The inventory and the hosts that the targets name, for a command that reads no states.
    pub fn select(&self, targets: &[String]) -> Result<(Inventory, Vec<HostName>), Refusal> {
        let mut inventory = self.inventory(&self.globals.keyring())?;
        let hosts = inventory.select(targets)?;
        Ok((inventory, hosts))
    }
}
