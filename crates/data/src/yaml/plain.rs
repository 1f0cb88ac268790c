//! What a scalar without quotes means, which is where the versions of YAML disagree.

use kst_core::value::Value;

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
