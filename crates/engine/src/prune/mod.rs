//! What a project created and no longer declares.

mod clusters;
mod declarers;
mod leftovers;

pub use leftovers::update_ledger;
