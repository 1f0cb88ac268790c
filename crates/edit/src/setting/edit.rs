//! A setting to make, in any of the formats.

use std::fmt;

use super::{Datum, Dialect, KeyPath};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Json,
    Yaml,
    Toml,
    Ini(Dialect),
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Toml => "TOML",
            Self::Ini(_) => "INI",
        })
    }
}

#[derive(Debug, Clone)]
pub struct SettingEdit {
    pub format: Format,
    pub key: KeyPath,
    /// None removes the key. In INI, null is a name without a value.
    pub value: Option<Datum>,
}

/// A text after some settings, what it means, and for each setting whether it changed anything.
pub struct Attempt<P> {
    pub text: String,
    pub parsed: P,
    pub changed: Vec<bool>,
}

impl<P> Attempt<P> {
    pub fn map<Q>(self, convert: fn(P) -> Q) -> Attempt<Q> {
        Attempt {
            text: self.text,
            parsed: convert(self.parsed),
            changed: self.changed,
        }
    }
}
