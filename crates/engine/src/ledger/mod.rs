//! What a project declared on a host at its last run, and what it has created there.
//!
//! The first gives each change its cause; the second gives the leftovers that `--prune` removes. A run that finds all
//! as it was reads only a short summary.

mod cluster;
mod current;
mod fingerprint;
mod folder;
mod format;
mod holdings;
mod leftovers;
mod others;
mod update;
mod upgrade;

pub use current::Ledger;
pub use format::Held;
pub use holdings::{Made, made_by};
pub use leftovers::Leftover;
pub use others::OtherLedgers;
pub use update::LedgerUpdate;
