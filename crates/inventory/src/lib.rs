//! Hosts, groups and their layered data. Knows how a host is to be reached, but never connects.

mod address;
mod config;
mod connection;
mod files;
mod formats;
mod inventory;
mod options;
mod pattern;
mod roster;
mod select;
mod shard;
mod vars;

pub use config::AnsibleConfig;
pub use connection::{Connection, Transport};
pub use formats::{DEFAULT_NAMES, has_script};
pub use inventory::Inventory;
pub use options::{AnsibleRules, Options};
pub use shard::Shard;
