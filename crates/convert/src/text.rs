//! Small pieces of `.kst` text, and of Ansible's.

use std::path::Path;

use kst_core::real_path;
use kst_core::value::Value;
use kst_syntax::literal::{block, fits_block, is_hidden, quoted};

const WIDTH: usize = 96;

/// The text of a string, whether or not it holds Jinja.
pub fn written(value: &Value) -> Option<&str> {
    value
        .as_jinja()
        .map(|(text, _)| &**text)
        .or(value.as_str())
        .filter(|_| !value.is_secret())
}

/// A scalar without Jinja, as Python prints it.
pub fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) | Value::Decimal(text) => Some(text.to_string()),
        Value::Int(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(if *flag { "True" } else { "False" }.into()),
        _ => None,
    }
}

pub fn flag(value: &Value) -> Option<bool> {
    match &*plain(value)?.to_lowercase() {
        "true" | "yes" | "on" | "y" | "t" | "1" => Some(true),
        "false" | "no" | "off" | "n" | "f" | "0" => Some(false),
        _ => None,
    }
}

pub fn is_false(value: &Value) -> bool {
    flag(value) == Some(false)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
        .filter(|it| !it.is_empty())
}

pub fn is_name(text: &str) -> bool {
    const KEYWORDS: &str = "let if else for in on at as import true false null";
    words(text).next() == Some(text)
        && !text.starts_with(|it: char| it.is_ascii_digit())
        && !KEYWORDS.split(' ').any(|it| it == text)
}

/// A name for a state or a binding.
pub fn identifier(text: &str) -> String {
    let joined = Vec::from_iter(words(text).take(6)).join("_").to_lowercase();
    if is_name(&joined) {
        joined
    } else {
        format!("the_{joined}")
    }
}

/// In whichever quotes it reads best.
pub fn string(text: &str) -> String {
    let is_raw = !text.contains(is_hidden)
        && (text.contains(['\\', '"']) || text.contains("{{") || text.contains("${"));
    match text {
        _ if (text.lines().count() > 1 || text.contains("{{")) && fits_block(text) => block(text),
        _ if is_raw && !text.contains('\'') => format!("'{text}'"),
        _ if is_raw
            && text.trim() == text
            && !text.contains("'''")
            && text.trim_matches('\'') == text =>
        {
            format!("'''{text}'''")
        }
        _ => quoted(text),
    }
}

/// Text for the inside of double quotes.
pub fn escaped(text: &str) -> String {
    let whole = quoted(text);
    whole[1..whole.len() - 1].to_owned()
}

pub fn field(of: &str, key: &str) -> String {
    if is_name(key) {
        format!("{of}.{key}")
    } else {
        format!("{of}[{}]", quoted(key))
    }
}

pub fn key(name: &str) -> String {
    if is_name(name) {
        name.to_owned()
    } else {
        quoted(name)
    }
}

fn enclosed([open, close]: [&str; 2], padding: &str, used: usize, parts: &[String]) -> String {
    let line = parts.join(", ");
    match parts {
        [] => format!("{open}{close}"),
        _ if used + line.len() <= WIDTH && !line.contains('\n') => {
            format!("{open}{padding}{line}{padding}{close}")
        }
        _ => format!(
            "{open}\n{}\n{close}",
            parts.join(if open == "{" { "\n" } else { ",\n" })
        ),
    }
}

pub fn list(items: &[String]) -> String {
    enclosed(["[", "]"], "", 16, items)
}

pub fn map(entries: &[(impl AsRef<str>, String)]) -> String {
    braces(16, entries)
}

fn braces(used: usize, entries: &[(impl AsRef<str>, String)]) -> String {
    let entries = Vec::from_iter(
        entries
            .iter()
            .map(|(key, value)| format!("{} = {value}", key.as_ref())),
    );
    enclosed(["{", "}"], " ", used, &entries)
}

/// `name` is in quotes.
pub fn resource(kind: &str, name: &str, attributes: &[(impl AsRef<str>, String)]) -> String {
    format!(
        "{kind} {name} {}\n",
        braces(kind.len() + name.len(), attributes)
    )
}

/// Conditions that must all hold.
pub fn all(conditions: &[String]) -> Option<String> {
    let part = |it: &String| {
        if it.contains(" || ") && conditions.len() > 1 {
            format!("({it})")
        } else {
            it.clone()
        }
    };
    let parts = Vec::from_iter(conditions.iter().filter(|it| *it != "true").map(part));
    let line = parts.join(" && ");
    (!parts.is_empty()).then(|| {
        if line.len() <= WIDTH {
            line
        } else {
            parts.join(" &&\n")
        }
    })
}

pub fn guarded(conditions: &[String], statements: &str) -> String {
    match all(conditions) {
        Some(condition) if !statements.is_empty() => {
            format!("if {condition} {{\n{}\n}}\n", statements.trim_end())
        }
        _ => statements.to_owned(),
    }
}

pub fn chosen(conditions: &[String], then: &str, otherwise: &str) -> String {
    match all(conditions) {
        Some(condition) if condition.len() + then.len() > WIDTH - 30 => {
            format!("if {condition} {{\n{then}\n}} else {{\n{otherwise}\n}}")
        }
        Some(condition) => format!("if {condition} {{ {then} }} else {{ {otherwise} }}"),
        None => then.to_owned(),
    }
}

/// `mark` is `#` or `##`.
pub fn comment(mark: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("{mark} {}\n", line.trim_end().replace(is_hidden, "?")))
        .collect()
}

/// The way from a directory to a file.
pub fn relative(path: &Path, directory: &Path) -> String {
    let real = |path: &Path| {
        real_path(&std::path::absolute(Path::new(".").join(path)).unwrap_or_default())
    };
    let way = pathdiff::diff_paths(real(path), real(directory)).unwrap_or_else(|| real(path));
    Some(way.display().to_string())
        .filter(|it| !it.is_empty())
        .unwrap_or(".".into())
}
