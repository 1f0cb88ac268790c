//! Writing YAML that versions 1.1 and 1.2 read alike.

use kst_core::value::Value;

use super::quoting::needs_escape;
use crate::DataError;
use crate::output::{Datum, check_size, portable_decimal};

/// Parsers look only about a thousand characters ahead for the colon after a key.
const LONGEST_IMPLICIT_KEY: usize = 512;

/// One document in block style, ending in a newline.
pub fn to_yaml(value: &Value) -> Result<String, DataError> {
    check_size(value)?;
    let mut out = String::new();
    write(value, 0, &mut out)?;
    Ok(out)
}

/// Continues the current line; further lines get `indent`.
fn write(value: &Value, indent: usize, out: &mut String) -> Result<(), DataError> {
    let margin = " ".repeat(indent);
    let line = match Datum::of(value)? {
        Datum::Null => "null".to_owned(),
        Datum::Bool(value) => value.to_string(),
        Datum::Int(value) => value.to_string(),
        Datum::Decimal(text) => portable_decimal(text).unwrap_or_else(|| special_decimal(text)),
        Datum::Text(text) if indent > 0 && fits_block(&text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                out.extend([if line.is_empty() { "" } else { &margin }, line, "\n"]);
            }
            return Ok(());
        }
        Datum::Text(text) => scalar(&text),
        Datum::List([]) => "[]".to_owned(),
        Datum::Map(entries) if entries.is_empty() => "{}".to_owned(),
        Datum::List(items) => {
            for (index, item) in items.iter().enumerate() {
                out.extend([if index == 0 { "" } else { &margin }, "- "]);
                write(item, indent + 2, out)?;
            }
            return Ok(());
        }
        Datum::Map(entries) => {
            for (index, (key, item)) in entries.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { &margin });
                match scalar(key) {
                    key if key.len() > LONGEST_IMPLICIT_KEY => {
                        out.extend(["? ", &key, "\n", &margin, ":"])
                    }
                    key => out.extend([&key, ":"]),
                }
                let is_block = item.as_list().is_some_and(|items| !items.is_empty())
                    || item.as_map().is_some_and(|entries| !entries.is_empty());
                if is_block {
                    out.extend(["\n", &margin, "  "]);
                } else {
                    out.push(' ');
                }
                write(item, indent + 2, out)?;
            }
            return Ok(());
        }
    };
    out.extend([&line, "\n"]);
    Ok(())
}

/// TOML spells infinity and not-a-number without YAML's dot.
fn special_decimal(text: &str) -> String {
    match text.to_lowercase() {
        text if text.ends_with("nan") => ".nan",
        text if text.starts_with('-') => "-.inf",
        _ => ".inf",
    }
    .to_owned()
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.contains(|c| c != '\n' && needs_escape(c))
        && !text.lines().any(|line| line.ends_with(' '))
}

fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    // Every number, date and indicator starts with something else.
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape);
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if needs_escape(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
