//! Single YAML values, read and written so that readers of YAML 1.1 and 1.2 agree.

use std::sync::LazyLock;

use kst_data::yaml::quoting::needs_escape;
use regex::Regex;

use crate::setting::{Datum, json};

/// What some reader takes for a bool or a number, though JSON would not.
static DISPUTED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words = r"y|n|yes|no|on|off|[-+]?\.inf|\.nan";
    let numbers = r"0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+|[0-9][0-9_]*(:[0-5]?[0-9])*(\.[0-9_]*)?(e[-+]?[0-9]+)?|\.[0-9_]+(e[-+]?[0-9]+)?";
    Regex::new(&format!("^(?i-u:{words}|[-+]?({numbers}))$")).ok()
});

/// The meaning of a value without quotes.
pub fn plain(text: &str) -> Datum {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Datum::Null,
        "true" | "True" | "TRUE" => Datum::Bool(true),
        "false" | "False" | "FALSE" => Datum::Bool(false),
        _ => Datum::number(text).unwrap_or_else(|| {
            let disputed = DISPUTED
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(text));
            if disputed {
                Datum::Other(text.to_owned())
            } else {
                Datum::Text(text.to_owned())
            }
        }),
    }
}

/// Leaves the quotes off where that is safe both in block style and in brackets.
pub fn quote(text: &str) -> String {
    let date_like = text.starts_with(|c: char| c.is_ascii_digit()) && text.contains(['-', ':']);
    let safe = text.starts_with(|c: char| c.is_alphanumeric() || "/_".contains(c))
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " /_.-+=:@".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !date_like
        && matches!(plain(text), Datum::Text(_));
    if safe {
        text.to_owned()
    } else {
        double_quoted(text)
    }
}

pub fn double_quoted(text: &str) -> String {
    let spell = |c: char| {
        if needs_escape(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    json::quote(text).chars().map(spell).collect()
}
