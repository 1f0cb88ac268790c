//! JSON, YAML, TOML and INI as values, encrypted files, and private keys in text. Knows nothing of hosts or the language.
//!
//! The `to_` functions look through secrets: their caller keeps the result secret. No error quotes a value.

mod crypt;
mod error;
mod ini;
pub mod json;
mod node;
mod output;
mod private_keys;
pub mod program;
mod project_file;
mod reader;
mod sops;
mod toml;
pub mod yaml;

pub use crypt::{Cipher, CryptError, KeyFiles, Keyring};
pub use error::DataError;
pub use ini::{from_ini, to_ini};
pub use json::to_json;
pub use node::{Entries, Entry, ListBuilder, Node, Shape};
pub use output::portable_decimal;
pub use private_keys::{holds_key_armor, holds_private_key};
pub use project_file::{ProjectFile, ReadError};
pub use reader::{Dialect, Reader, Secrecy, holds_jinja};
pub use toml::to_toml;
pub use yaml::to_yaml;

use kst_core::value::Value;
use kst_core::{Diagnostic, SourceMap, without_bom};

pub fn from_json(text: &str) -> Result<Value, DataError> {
    read(text, Dialect::Standard, |reader| Ok(reader.json()?.value))
}

/// One document of YAML 1.2; null if there is none. `yes` and `0644` are strings.
pub fn from_yaml(text: &str) -> Result<Value, DataError> {
    read(text, Dialect::Standard, |reader| Ok(reader.yaml()?.value))
}

pub fn from_toml(text: &str) -> Result<Value, DataError> {
    read(text, Dialect::Standard, |reader| Ok(reader.toml()?.value))
}

/// Every document that is not empty. [`Dialect::Kubernetes`] reads manifests and kubeconfigs as kubectl does.
pub fn from_yaml_documents(text: &str, dialect: Dialect) -> Result<Vec<Value>, DataError> {
    read(text, dialect, |reader| {
        Ok(reader
            .yaml_documents()?
            .into_iter()
            .map(|node| node.value)
            .collect())
    })
}

fn read<T>(
    text: &str,
    dialect: Dialect,
    parse: impl FnOnce(&Reader) -> Result<T, Diagnostic>,
) -> Result<T, DataError> {
    let source = SourceMap::default().add("", without_bom(text).to_owned());
    parse(&Reader::new(&source, dialect))
        .map_err(|diagnostic| DataError::located(&diagnostic, &source))
}
