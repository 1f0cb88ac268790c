//! Which manager owns which fields of an object.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json, json};

/// Each is a path of keys as `fieldsV1` writes them: `f:name`, `k:{"port":80}` or `v:"text"`.
pub(super) type Fields = BTreeSet<Vec<String>>;

pub(super) fn entries(object: &Json) -> &[Json] {
    object["metadata"]["managedFields"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

pub(super) fn is_kst(entry: &Json) -> bool {
    entry["manager"] == "kst" && entry["operation"] == "Apply"
}

/// In another version of the API, the same path may mean another field.
pub(super) fn is_kubectl(entry: &Json, object: &Json) -> bool {
    let is_apply = entry["manager"] == "kubectl-client-side-apply"
        || entry["manager"] == "kubectl" && entry["operation"] == "Apply";
    is_apply && entry["subresource"].is_null() && entry["apiVersion"] == object["apiVersion"]
}

pub(super) fn owned(object: &Json, by: impl Fn(&Json) -> bool) -> Fields {
    entries(object)
        .iter()
        .filter(|entry| by(entry))
        .flat_map(fields)
        .collect()
}

pub(super) fn fields(entry: &Json) -> Fields {
    let (mut fields, mut open) = (Fields::new(), vec![(Vec::new(), &entry["fieldsV1"])]);
    while let Some((path, node)) = open.pop() {
        let Some(children) = node.as_object() else {
            continue;
        };
        for (key, child) in children.iter().filter(|(key, _)| *key != ".") {
            open.push(([path.as_slice(), std::slice::from_ref(key)].concat(), child));
        }
        if !path.is_empty() && (children.is_empty() || children.contains_key(".")) {
            fields.insert(path);
        }
    }
    fields
}

pub(super) fn tree(fields: &Fields) -> Json {
    let mut root = json!({});
    for field in fields {
        let node = field.iter().fold(&mut root, |node, key| &mut node[key]);
        *node = if has_below(fields, field) {
            json!({ ".": {} })
        } else {
            json!({})
        };
    }
    root
}

pub(super) fn has_below(fields: &Fields, field: &Vec<String>) -> bool {
    let next = fields
        .range::<Vec<String>, _>(field..)
        .find(|other| *other != field);
    next.is_some_and(|other| other.starts_with(field))
}

pub(super) fn remove(value: &mut Json, field: &[String]) -> Option<()> {
    let (key, rest) = field.split_first()?;
    let (sort, text) = key.split_once(':')?;
    if sort == "f" {
        let entries = value.as_object_mut()?;
        return if rest.is_empty() {
            entries.shift_remove(text).map(drop)
        } else {
            remove(entries.get_mut(text)?, rest)
        };
    }
    let (items, wanted) = (
        value.as_array_mut()?,
        serde_json::from_str::<Json>(text).ok()?,
    );
    let place = items.iter().position(|item| is_item(item, sort, &wanted))?;
    if !rest.is_empty() {
        return remove(&mut items[place], rest);
    }
    items.remove(place);
    Some(())
}

/// Whether `item` is the one of a list that the key `sort:wanted` stands for.
fn is_item(item: &Json, sort: &str, wanted: &Json) -> bool {
    match (sort, wanted.as_object()) {
        ("k", Some(keys)) => keys.iter().all(|(key, value)| item[key] == *value),
        _ => item == wanted,
    }
}

/// The manifest that puts `live` back after it has become `applied`, or after it is deleted. It has the fields that kst
/// owns on either side and those that kubectl loses. For an object that kst never applied, it is all of the object.
pub fn manifest_before(live: &Json, applied: Option<&Json>) -> Json {
    let mut fields = owned(live, is_kst);
    match applied {
        Some(applied) => {
            fields.extend(owned(applied, is_kst));
            fields.extend(owned(live, |entry| is_kubectl(entry, live)));
        }
        None if fields.is_empty() => return live.clone(),
        None => {}
    }
    manifest_of(live, &fields)
}

/// The part of an object that kst owns, as a manifest.
pub fn manifest_applied(object: &Json) -> Json {
    manifest_of(object, &owned(object, is_kst))
}

fn manifest_of(object: &Json, fields: &Fields) -> Json {
    let mut tree = tree(fields);
    tree["f:apiVersion"] = json!({});
    tree["f:kind"] = json!({});
    tree["f:metadata"]["f:name"] = json!({});
    tree["f:metadata"]["f:namespace"] = json!({});
    extract(object, &tree)
}

/// What a tree in the form of `fieldsV1` selects of a value. A leaf selects all that is below it.
fn extract(value: &Json, tree: &Json) -> Json {
    let Some(children) = tree.as_object().filter(|children| !children.is_empty()) else {
        return value.clone();
    };
    match value {
        Json::Object(entries) => {
            let kept = |(key, entry)| {
                Some((
                    String::clone(key),
                    extract(entry, children.get(&format!("f:{key}"))?),
                ))
            };
            Json::Object(entries.iter().filter_map(kept).collect::<Map<_, _>>())
        }
        Json::Array(items) => {
            let kept = |item| {
                children.iter().find_map(|(key, child)| {
                    let (sort, wanted) = key.split_once(':')?;
                    let wanted: Json = serde_json::from_str(wanted).ok()?;
                    let mut part = is_item(item, sort, &wanted).then(|| extract(item, child))?;
                    if let (Some(part), Json::Object(keys)) = (part.as_object_mut(), wanted) {
                        part.extend(keys);
                    }
                    Some(part)
                })
            };
            items.iter().filter_map(kept).collect()
        }
        _ => value.clone(),
    }
}
