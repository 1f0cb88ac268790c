//! Packages of the host's own manager.

use kst_system::packages::DatabaseOf;
use kst_world::{Halt, View};

use crate::adopt::Draft;

/// A version is declared only where the host holds the package at it.
pub fn package(view: &View, name: &str) -> Result<Draft, Halt> {
    let database = view.observe(DatabaseOf(None))?;
    let (draft, installed) = (Draft::new("package", name), database.versions(name));
    if let Some(state) = installed
        .iter()
        .find_map(|package| package.unfinished.as_deref())
    {
        return Err(Halt::failed(format!(
            "dpkg has left `{name}` {state}; finish installing it first"
        )));
    }
    match installed.iter().find(|package| package.held) {
        Some(held) => Ok(draft
            .with("version", held.version.as_str())
            .with("hold", true)),
        None if !installed.is_empty() => Ok(draft),
        None if database.provides(name) => Ok(draft.noting("Another package provides this name.")),
        None => Err(Halt::failed(format!(
            "{} has not installed a package `{name}`",
            database.manager.name()
        ))),
    }
}
