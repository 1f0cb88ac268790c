//! From syntax trees to one host's catalog. Reads the user's files; knows no host and no particular kind.

mod fleet;

pub use fleet::{Fleet, Member};
