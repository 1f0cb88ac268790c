//! The host's package manager, and pip.

mod database;
mod manager;
mod transaction;

pub use database::{Database, DatabaseOf, Installed, SystemManager};
pub use manager::Manager;
pub use transaction::Transaction;
