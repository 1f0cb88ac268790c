//! Regular expressions that users wrote, compiled once for all hosts.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use regex::{Regex, RegexBuilder};

use crate::locked;

const REMEMBERED: usize = 64;
const COMPILED_BYTES: usize = 2 << 20;

/// The error is one line that says what is wrong with the pattern.
pub fn regex(pattern: &str) -> Result<Arc<Regex>, String> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    let mut compiled = locked(&COMPILED);
    if let Some(regex) = compiled.get(pattern) {
        return Ok(regex.clone());
    }
    let regex = Arc::new(
        RegexBuilder::new(pattern)
            .size_limit(COMPILED_BYTES)
            .build()
            .map_err(|error| {
                let report = error.to_string();
                report
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .to_owned()
            })?,
    );
    if compiled.len() == REMEMBERED {
        compiled.clear();
    }
    compiled.insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}

/// A regular expression that must fit a string from its start to its end.
pub fn whole_regex(pattern: &str) -> Result<Arc<Regex>, String> {
    regex(&format!("^(?:{pattern})$"))
}
