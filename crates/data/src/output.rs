//! What the formats share while a value is written.

use std::borrow::Cow;

use kst_core::value::{Map, Value};
use kst_core::{duration, limits};

use super::DataError;

/// A value as data formats know it.
pub enum Datum<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Decimal(&'a str),
    Text(Cow<'a, str>),
    List(&'a [Value]),
    Map(&'a Map),
}

impl<'a> Datum<'a> {
    pub fn of(value: &'a Value) -> Result<Self, DataError> {
        Ok(match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Decimal(text) => Self::Decimal(text),
            Value::String(text) => Self::Text(Cow::Borrowed(text)),
            Value::Duration(length) => Self::Text(duration::format(*length).into()),
            Value::Host(name) => Self::Text(name.as_str().into()),
            Value::List(items) => Self::List(items),
            Value::Map(entries) => Self::Map(entries),
            Value::Secret(_) => Self::of(value.exposed())?,
            Value::Ref(_) => {
                return Err(DataError::new(
                    "a reference to a resource is no data; use one of its fields",
                ));
            }
            Value::Unknown(_) => return Err(DataError::new("a value in it is not known yet")),
            Value::Unusable(it) => return Err(DataError::new(&it.error.message)),
        })
    }
}

/// Refuses a value that is too large to write, before any memory is spent on it: shared parts can make a small value
/// enormous.
pub fn check_size(value: &Value) -> Result<(), DataError> {
    fn spend(value: &Value, depth: usize, left: &mut usize) -> Result<(), DataError> {
        if depth > limits::NESTING {
            return Err(DataError::new(format!(
                "it is nested deeper than the limit of {}",
                limits::NESTING
            )));
        }
        let own = match value.exposed() {
            Value::String(text) | Value::Decimal(text) => text.len(),
            Value::Map(entries) => entries.keys().map(|key| key.len()).sum(),
            _ => 0,
        };
        *left = left.checked_sub(own + 2 * (depth + 1)).ok_or_else(|| {
            DataError::new(format!(
                "the text would be longer than the limit of {} MiB",
                limits::STRING_BYTES >> 20
            ))
        })?;
        match value.exposed() {
            Value::List(items) => items
                .iter()
                .try_for_each(|item| spend(item, depth + 1, left)),
            Value::Map(entries) => entries
                .values()
                .try_for_each(|item| spend(item, depth + 1, left)),
            _ => Ok(()),
        }
    }
    spend(value, 0, &mut { limits::STRING_BYTES })
}

/// A decimal in the spelling that JSON, TOML and both versions of YAML read alike, with its digits kept. Infinity and
/// not-a-number have none.
pub fn portable_decimal(text: &str) -> Option<String> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let digits = text.trim_start_matches(['+', '-']).replace('_', "");
    if !digits.contains(|c: char| c.is_ascii_digit()) || digits.parse::<f64>().is_err() {
        return None;
    }
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((&digits, ""));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let or_zero = |digits: &str| {
        if digits.is_empty() {
            "0".to_owned()
        } else {
            digits.to_owned()
        }
    };
    let (whole, fraction) = (or_zero(whole.trim_start_matches('0')), or_zero(fraction));
    Some(match exponent {
        "" if !mantissa.contains('.') => format!("{sign}{whole}"),
        "" => format!("{sign}{whole}.{fraction}"),
        _ if exponent.starts_with(['+', '-']) => format!("{sign}{whole}.{fraction}e{exponent}"),
        _ => format!("{sign}{whole}.{fraction}e+{exponent}"),
    })
}
