//! Reading a playbook with its roles and the files that they include.

mod files;
mod plays;
mod roles;
mod tasks;

pub use files::Inputs;
pub use plays::read;
