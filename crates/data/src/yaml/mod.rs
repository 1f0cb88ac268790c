//! YAML, read from parser events so that quoting, tags, repeated keys and the spelling of numbers are all seen.

mod padded;
mod plain;
pub mod quoting;
mod read;
mod write;

pub use plain::{decimal, is_plain_text};
pub use write::to_yaml;
