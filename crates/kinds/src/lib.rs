//! The built-in kinds of resource. None does I/O.

mod accounts;
mod control;
mod defined;
mod etcd;
mod files;
pub mod identity;
mod kubernetes;
mod service;
mod software;
mod storage;

use kst_resource::{Kind, Kinds};

/// A family lists its kinds in its own `mod.rs`.
const FAMILIES: &[&[Kind]] = &[
    files::KINDS,
    identity::KINDS,
    software::KINDS,
    accounts::KINDS,
    kubernetes::KINDS,
    etcd::KINDS,
    service::KINDS,
    storage::KINDS,
    control::KINDS,
    &[defined::KIND],
];

pub fn builtin() -> Kinds {
    FAMILIES.iter().copied().flatten().copied().collect()
}
