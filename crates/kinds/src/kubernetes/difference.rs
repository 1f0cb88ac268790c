//! The differences between two JSON documents, field by field.

use indexmap::IndexSet;
use kst_core::value::Value;
use kst_resource::{Change, Diff};
use serde_json::Value as Json;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    Openly,
    /// Only which fields differ.
    Hidden,
}

/// Each change is named by its path below `root`. Null is the same as missing, and the order of keys does not count.
pub fn differences(root: &str, old: &Json, new: &Json, shown: Shown) -> Vec<Change> {
    let mut changes = Vec::new();
    compare(root, old, new, shown, &mut changes);
    changes
}

/// The keys that are null in one document and missing in the other, which [`differences`] takes for equal.
pub fn null_differences(
    path: &str,
    old: Option<&Json>,
    new: Option<&Json>,
    changes: &mut Vec<Change>,
) {
    match (old, new) {
        (None, Some(Json::Null)) => changes.push(Change::new(path, "not given", "null")),
        (Some(Json::Null), None) => changes.push(Change::new(path, "null", "not given")),
        (Some(Json::Array(old)), Some(Json::Array(new))) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                null_differences(&format!("{path}[{index}]"), Some(old), Some(new), changes);
            }
        }
        _ => {
            let [old, new] = [old, new].map(|side| side.and_then(Json::as_object));
            let keys: IndexSet<_> = new
                .into_iter()
                .chain(old)
                .flat_map(|entries| entries.keys())
                .collect();
            for key in keys {
                let [old, new] = [old, new].map(|side| side.and_then(|entries| entries.get(key)));
                null_differences(&below(path, key), old, new, changes);
            }
        }
    }
}

fn compare(path: &str, old: &Json, new: &Json, shown: Shown, changes: &mut Vec<Change>) {
    let has_entries = |side: &Json| side.as_object().is_some_and(|entries| !entries.is_empty());
    match (old, new) {
        _ if old == new => {}
        (Json::Object(_) | Json::Null, Json::Object(_) | Json::Null)
            if has_entries(old) || has_entries(new) =>
        {
            let keys = |side| {
                Json::as_object(side)
                    .into_iter()
                    .flat_map(|entries| entries.keys())
            };
            for key in keys(new).chain(keys(old).filter(|key| new.get(key).is_none())) {
                compare(&below(path, key), &old[key], &new[key], shown, changes);
            }
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{index}]"), old, new, shown, changes);
            }
        }
        // Go writes 2.0 as 2, and rounds what does not fit in 64 bits.
        (Json::Number(old), Json::Number(new))
            if !(old.is_i64() && new.is_i64()) && old.as_f64() == new.as_f64() => {}
        _ => changes.push(change(
            path,
            [old, new].map(kst_data::json::from_serde),
            shown,
        )),
    }
}

fn below(path: &str, key: &str) -> String {
    let is_plain = !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    match (is_plain, path) {
        (true, "") => key.to_owned(),
        (true, _) => format!("{path}.{key}"),
        (false, _) => format!("{path}[{key:?}]"),
    }
}

fn change(path: &str, sides: [Value; 2], shown: Shown) -> Change {
    if shown == Shown::Hidden {
        let [from, to] = sides.map(|side| {
            if side == Value::Null {
                side
            } else {
                side.into_secret()
            }
        });
        return Change::new(path, from, to);
    }
    let [old, new] = sides.each_ref().map(|side| match side {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.to_string()),
        other => kst_data::to_yaml(other).ok(),
    });
    let texts = old
        .zip(new)
        .filter(|(old, new)| old.lines().count().max(new.lines().count()) > 1);
    let diff = texts.map(|(old, new)| Diff {
        path: None,
        old: old.as_bytes().into(),
        new: new.as_bytes().into(),
    });
    let [from, to] = sides;
    Change::new(path, from, to).with_diff(diff)
}
