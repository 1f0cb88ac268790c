//! Equality and order.

use std::cmp::Ordering;

use kst_core::value::Value;

/// `==` on known values. A host equals its name, and the order of a map's keys does not count.
pub fn equal(left: &Value, right: &Value) -> bool {
    alike(left.exposed(), right.exposed(), equal)
}

/// Compares two values at their outermost level, and what they hold with `parts`.
pub fn alike(left: &Value, right: &Value, parts: fn(&Value, &Value) -> bool) -> bool {
    match (left, right) {
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right.iter())
                    .all(|(left, right)| parts(left, right))
        }
        (Value::Map(left), Value::Map(right)) => {
            let is_shared = |(key, value)| {
                right
                    .get::<std::sync::Arc<str>>(key)
                    .is_some_and(|it| parts(value, it))
            };
            left.len() == right.len() && left.iter().all(is_shared)
        }
        _ => left
            .as_text()
            .zip(right.as_text())
            .map_or_else(|| left == right, |(left, right)| left == right),
    }
}

/// Numbers, durations and strings have an order among their own kind, and lists by their first differing item.
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    let number = |value: &Value| match value {
        Value::Int(int) => Some(*int as f64),
        Value::Decimal(text) => text.parse::<f64>().ok(),
        _ => None,
    };
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        (Value::Duration(left), Value::Duration(right)) => Some(left.cmp(right)),
        (Value::Int(_) | Value::Decimal(_), Value::Int(_) | Value::Decimal(_)) => {
            number(left)?.partial_cmp(&number(right)?)
        }
        (Value::String(_) | Value::Host(_), Value::String(_) | Value::Host(_)) => {
            Some(left.as_text().cmp(&right.as_text()))
        }
        (Value::List(left), Value::List(right)) => {
            let mut pairs = left
                .iter()
                .zip(right.iter())
                .map(|(left, right)| order(left, right));
            pairs
                .find(|pair| *pair != Some(Ordering::Equal))
                .unwrap_or(Some(left.len().cmp(&right.len())))
        }
        _ => None,
    }
}
