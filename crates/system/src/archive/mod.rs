//! Archives, read on the controller, so that a host needs no tar or unzip.
//!
//! No name from an archive is ever opened here: contents are stored under numbers, and names are only checked.

mod compression;
mod error;
mod layout;
mod limit;
mod store;
mod tar;
mod unpacked;
mod zip;

pub use unpacked::Unpacked;
