//! The built-in functions. Each is written for known, exposed arguments of the declared shapes.

mod collections;
mod encodings;
mod formatting;
mod function;
mod networks;
mod outside;
mod passwords;
mod scopes;
mod text;
mod version;

use std::sync::LazyLock;

use foldhash::HashMap;

pub use function::Function;
pub(crate) use function::{Body, Reach, Special};

/// Every function, in the order of the manual.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    [
        text::ALL,
        formatting::ALL,
        collections::ALL,
        encodings::ALL,
        passwords::ALL,
        networks::ALL,
        version::ALL,
        outside::ALL,
        scopes::ALL,
    ]
    .into_iter()
    .flatten()
}

pub fn named(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        functions()
            .map(|function| (function.name, function))
            .collect()
    });
    BY_NAME.get(name).copied()
}
