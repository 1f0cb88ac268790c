//! What every command is given.

use std::sync::Arc;

use kst_core::{HostName, SourceMap};
use kst_data::Keyring;
use kst_inventory::Inventory;

use super::flags::Globals;
use super::refusal::Refusal;

/// For each thread that evaluates, which recurses as deep as the nesting limits allow. Untouched stack costs no memory.
pub const STACK_BYTES: usize = 128 << 20;

pub struct Context {
    pub globals: Globals,
    pub sources: Arc<SourceMap>,
}

impl Context {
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
