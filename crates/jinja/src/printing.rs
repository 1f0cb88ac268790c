//! Python's `str`, `repr`, order and `%` formatting of values.

use std::cmp::Ordering;

use kst_core::limits;
use minijinja::formatting::{FormatStyle, format};
use minijinja::value::ValueKind;
use minijinja::{State, Value};

use crate::marker::{Result, invalid, is_omit, usable};
use crate::objects::{each, is_list, is_map, items, pairs, too_deep};

/// Charges for text before it is made.
pub fn charge(state: &State, bytes: usize) -> Result<()> {
    state.consume_fuel(bytes as u64 / 64)
}

pub fn repeat(state: &State, text: &str, times: usize) -> Result<String> {
    charge(state, text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

pub fn float(number: f64) -> String {
    kst_data::yaml::decimal(number)
        .as_text()
        .unwrap_or_default()
        .to_owned()
}

pub fn is_float(value: &Value) -> bool {
    value.is_number() && !value.is_integer()
}

/// Python's `str`.
pub fn text(state: &State, value: &Value) -> Result<String> {
    written(state, value, true)
}

/// What `{{ }}` prints, for which Ansible makes a list of each tuple.
pub fn output(state: &State, value: &Value) -> Result<String> {
    written(state, value, false)
}

fn written(state: &State, value: &Value, keeps_tuples: bool) -> Result<String> {
    let mut out = String::new();
    match value.as_str() {
        Some(text) => out.push_str(text),
        None if value.is_undefined() => {}
        None => write_repr(state, value, keeps_tuples, 0, &mut out)?,
    }
    charge(state, out.len())?;
    Ok(out)
}

fn write_repr(
    state: &State,
    value: &Value,
    keeps_tuples: bool,
    depth: usize,
    out: &mut String,
) -> Result<()> {
    if depth > limits::NESTING {
        return Err(too_deep());
    }
    if is_omit(usable(value)?) {
        return Err(invalid("`omit` cannot be part of a text"));
    }
    let (brackets, parts) = match value.kind() {
        ValueKind::Map => (
            ["{", "}"],
            pairs(state, value)?
                .into_iter()
                .map(|(key, it)| (Some(key), it))
                .collect(),
        ),
        ValueKind::Seq | ValueKind::Iterable => {
            let parts = Vec::from_iter(each(state, value)?.into_iter().map(|it| (None, it)));
            match (keeps_tuples && value.is_tuple(), parts.len()) {
                (false, _) => (["[", "]"], parts),
                (true, 1) => (["(", ",)"], parts),
                (true, _) => (["(", ")"], parts),
            }
        }
        _ => {
            let written = if is_float(value) {
                float(value.clone().try_into()?)
            } else {
                format!("{value:?}")
            };
            out.push_str(&written);
            return charge(state, written.len());
        }
    };
    out.push_str(brackets[0]);
    for (index, (key, item)) in parts.iter().filter(|(_, it)| !is_omit(it)).enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        if let Some(key) = key {
            write_repr(state, key, true, depth + 1, out)?;
            out.push_str(": ");
        }
        write_repr(state, item, keeps_tuples, depth + 1, out)?;
    }
    out.push_str(brackets[1]);
    Ok(())
}

pub fn is_numeric(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
}

/// Python's `<`, which refuses values of different types.
pub fn compare(state: &State, left: &Value, right: &Value) -> Result<Ordering> {
    let (left, right) = (usable(left)?, usable(right)?);
    if is_list(left) && is_list(right) {
        let (left, right) = (items(state, left)?, items(state, right)?);
        return match left.iter().zip(&right).find(|(one, other)| one != other) {
            Some((one, other)) => compare(state, one, other),
            None => Ok(left.len().cmp(&right.len())),
        };
    }
    if is_numeric(left) && is_numeric(right) || left.as_str().and(right.as_str()).is_some() {
        return Ok(left.cmp(right));
    }
    Err(invalid(format!(
        "a {} and a {} have no order",
        left.kind(),
        right.kind()
    )))
}

/// Python's `in`.
pub fn contains(state: &State, container: &Value, part: &Value) -> Result<bool> {
    match (container.as_str(), part.as_str()) {
        (Some(whole), Some(part)) => charge(state, whole.len()).map(|()| whole.contains(part)),
        (Some(_), None) => Err(invalid("only a string can be in a string")),
        _ if is_map(container) => Ok(!container.get_item(part)?.is_undefined()),
        _ => Ok(items(state, container)?.contains(part)),
    }
}

/// Python's `pattern % values`, or with the other style `pattern.format(values)`.
pub fn formatted(state: &State, style: FormatStyle, pattern: &str, values: &[Value]) -> Result {
    let widths = pattern
        .split(|it: char| !it.is_ascii_digit())
        .filter_map(|it| it.parse::<usize>().ok());
    charge(
        state,
        widths
            .max()
            .unwrap_or(0)
            .min(limits::STRING_BYTES)
            .saturating_mul(values.len())
            / 16,
    )?;
    for value in values {
        charge(
            state,
            text(state, value)?
                .len()
                .saturating_mul(pattern.matches(['%', '{']).count()),
        )?;
    }
    format(style, pattern, values).map(Value::from)
}
