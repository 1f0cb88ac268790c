//! The host's package manager, and pip.

pub mod apt_sources;
mod database;
mod manager;
mod offers;
mod simulation;
mod transaction;

pub(crate) use database::DETECT;
pub use database::{Database, DatabaseOf, Installed, SystemManager};
pub use manager::Manager;
pub use offers::{LatestOf, PackageIn, UpgradesOf};
pub use simulation::RemovedBy;
pub use transaction::Transaction;
