//! What the targets for inventories and data share.

use std::fs;
use std::sync::Arc;

use kst_core::{Palette, SourceMap, render};
use kst_eval::Fleet;
use kst_inventory::{Inventory, Options, Transport};

/// Loads a project with these files, asks all that a run would ask, and draws every error.
pub fn exercise(inventory: &[u8], group_vars: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("group_vars")).unwrap();
    fs::write(directory.path().join("inventory.ini"), inventory).unwrap();
    fs::write(directory.path().join("group_vars/all.yaml"), group_vars).unwrap();
    let sources = Arc::<SourceMap>::default();
    let options = Options {
        project_dir: directory.path().into(),
        ..Options::default()
    };
    let diagnostics = Inventory::load(&options, &sources, &Arc::default()).map_or_else(
        |errors| errors,
        |inventory| {
            let (inventory, mut diagnostics) = (Arc::new(inventory), Vec::new());
            for host in inventory.groups()["all"].iter().take(8) {
                diagnostics.extend(inventory.vars(host).err());
                match inventory
                    .connection(host)
                    .map(|connection| connection.transport)
                {
                    Ok(Transport::Ssh { destination, .. }) => {
                        assert!(!destination.starts_with('-'))
                    }
                    other => diagnostics.extend(other.err()),
                }
            }
            [diagnostics, inventory.warnings()].concat()
        },
    );
    for diagnostic in &diagnostics {
        render(diagnostic, &sources, Palette::Plain);
    }
}
