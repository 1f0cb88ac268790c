//! Programs: installing, fetching, building and running them.

pub mod command;
mod exec;
mod git;
mod image;
mod package;
mod repository;
mod upgrade;
mod word;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    package::KIND,
    upgrade::KIND,
    repository::KIND,
    git::KIND,
    image::KIND,
    exec::KIND,
];
