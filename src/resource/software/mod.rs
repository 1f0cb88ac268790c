//! Programs: installing, fetching, building and running them.

mod exec;
mod git;
mod image;
mod package;
mod repository;

use super::{Kind, Thing};

pub const KINDS: &[Kind] = &[package::KIND, repository::KIND, git::KIND, image::KIND, exec::KIND];

/// What every `repository` adds to, and every `package` waits for.
fn repositories() -> Thing {
    Thing::Named("the", "list of repositories".into())
}
