//! The host's package manager, and pip.

pub mod apt_sources;
mod database;
mod manager;
mod simulation;
mod transaction;

pub use database::{Database, DatabaseOf, Installed, SystemManager};
pub use manager::Manager;
pub use simulation::RemovedBy;
pub use transaction::Transaction;
