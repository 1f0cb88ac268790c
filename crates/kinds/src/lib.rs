//! The built-in kinds of resource. None does I/O.

mod accounts;
mod files;
pub mod identity;
mod kubernetes;
mod service;
mod software;
mod storage;
mod wait;

use kst_resource::{Kind, Kinds};

/// A family lists its kinds in its own `mod.rs`.
const FAMILIES: &[&[Kind]] = &[
    files::KINDS,
    identity::KINDS,
    software::KINDS,
    accounts::KINDS,
    kubernetes::KINDS,
    service::KINDS,
    storage::KINDS,
    wait::KINDS,
];

pub fn builtin() -> Kinds {
    FAMILIES.iter().copied().flatten().copied().collect()
}
