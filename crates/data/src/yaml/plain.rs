//! What a scalar without quotes means, which is where the versions of YAML disagree.

use std::sync::LazyLock;

use kst_core::value::Value;
use regex::Regex;

use crate::Dialect;

pub enum Plain {
    Text,
    Value(Value),
    /// A bool in YAML 1.1 and a string in 1.2.
    Word(bool),
}

pub fn classify(text: &str, dialect: Dialect) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Value(Value::Null),
        "true" | "True" | "TRUE" => Plain::Value(true.into()),
        "false" | "False" | "FALSE" => Plain::Value(false.into()),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Plain::Word(true),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Plain::Word(false),
        "y" | "Y" if dialect == Dialect::Kubernetes => Plain::Word(true),
        "n" | "N" if dialect == Dialect::Kubernetes => Plain::Word(false),
        _ if dialect == Dialect::Ansible => python_number(text).map_or(Plain::Text, Plain::Value),
        _ => number(text, dialect).map_or(Plain::Text, Plain::Value),
    }
}

fn number(text: &str, dialect: Dialect) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Some(Value::Decimal(text.into()));
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits = if dialect == Dialect::Standard {
        unsigned.to_owned()
    } else {
        unsigned.replace('_', "")
    };
    let sign = if text.starts_with('-') { "-" } else { "" };
    let int = |digits: &str, radix| {
        if !digits.chars().all(|c| c.is_digit(radix)) {
            return None;
        }
        i64::from_str_radix(&format!("{sign}{digits}"), radix)
            .ok()
            .map(Value::Int)
    };
    let decimal = || {
        digits
            .parse::<f64>()
            .ok()
            .map(|_| Value::Decimal(text.replace('_', "").into()))
    };
    match digits.split_at_checked(2) {
        Some(("0x", hex)) => int(hex, 16),
        Some(("0o", octal)) if !dialect.is_variables() => int(octal, 8),
        Some(("0b", binary)) if dialect != Dialect::Standard => int(binary, 2),
        _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => match dialect {
            _ if digits == "0" || !digits.starts_with('0') => int(&digits, 10).or_else(decimal),
            Dialect::Kubernetes => int(&digits, 8).or_else(|| int(&digits, 10)),
            _ => None,
        },
        // For Ansible, `1234e56` is a commit and no number.
        _ if dialect.is_variables() && !digits.contains('.') => None,
        _ => decimal(),
    }
}

/// The numbers of YAML 1.1, as PyYAML knows them.
fn python_number(text: &str) -> Option<Value> {
    static FLOAT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"^(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?$").ok()
    });
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if FLOAT.as_ref()?.is_match(text) {
        return Some(decimal(text.replace('_', "").parse().ok()?));
    }
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return number(text, Dialect::Standard).filter(|_| text.ends_with(['f', 'F', 'n', 'N']));
    }
    let digits = unsigned.replace('_', "");
    let radix = |digits: &str, radix| {
        let is_plain = digits.chars().all(|it| it.is_digit(radix));
        i64::from_str_radix(digits, radix).ok().filter(|_| is_plain)
    };
    let size = match digits.split_at_checked(2) {
        Some(("0x", rest)) => radix(rest, 16)?,
        Some(("0b", rest)) => radix(rest, 2)?,
        _ if digits.starts_with('0') => radix(&digits, 8)?,
        _ => {
            let mut parts = digits.split(':');
            let first = radix(parts.next()?, 10)?;
            parts.try_fold(first, |sum, part| {
                let part = radix(part, 10).filter(|it| *it < 60 && part.len() <= 2)?;
                sum.checked_mul(60)?.checked_add(part)
            })?
        }
    };
    Some(Value::Int(if text.starts_with('-') { -size } else { size }))
}

/// A float with the digits that Python prints.
pub fn decimal(number: f64) -> Value {
    let text = format!("{number:?}").to_lowercase();
    Value::Decimal(match text.split_once('e') {
        Some((digits, power)) => format!("{digits}e{:+03}", power.parse().unwrap_or(0)).into(),
        None => text.into(),
    })
}

/// Whether Ansible reads these characters as a string if they have no quotes around them.
pub fn is_plain_text(text: &str) -> bool {
    matches!(classify(text, Dialect::Ansible), Plain::Text)
}
