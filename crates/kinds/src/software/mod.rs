//! Programs: installing, fetching, building and running them.

mod exec;
mod git;
mod image;
mod package;
mod repository;

use kst_resource::{Kind, Thing};

pub const KINDS: &[Kind] = &[
    package::KIND,
    repository::KIND,
    git::KIND,
    image::KIND,
    exec::KIND,
];

/// What every `repository` adds to, and every `package` waits for.
fn repositories() -> Thing {
    Thing::Named("the", "list of repositories".into())
}

/// Whether a text has only ASCII letters, digits and this punctuation, and cannot be taken for a flag.
fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
