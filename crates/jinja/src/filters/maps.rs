//! Filters on maps.

use indexmap::IndexMap;
use minijinja::Value;

use super::collections::flattened;
use super::sequences::folded;
use crate::call::{Call, Plugin, attribute, item};
use crate::marker::{Result, invalid, is_undefined, usable};
use crate::methods::{pair, sorted};
use crate::objects::{self, Container, Item, is_list, is_map, list, map};

pub const ALL: &[Plugin] = &[
    ("items", "", |call| {
        Ok(list(
            objects::pairs(call.state, &call.subject)?
                .into_iter()
                .map(pair),
        ))
    }),
    ("dictsort", "case_sensitive by reverse", |call| {
        let by_value = call.text_or("by", "key")? == "value";
        let keyed = |(key, value): (Value, Value)| {
            (
                folded(call, if by_value { &value } else { &key }.clone()),
                pair((key, value)),
            )
        };
        Ok(list(sorted(
            call,
            objects::pairs(call.state, &call.subject)?
                .into_iter()
                .map(keyed)
                .collect(),
        )?))
    }),
    ("dict2items", "key_name value_name", |call| {
        let (key_name, value_name) = names(call)?;
        let entry = |(key, value)| {
            Container::map([
                (key_name.clone(), Item::Read(key)),
                (value_name.clone(), value),
            ])
        };
        Ok(list(
            objects::entries(call.state, &call.subject)?
                .into_iter()
                .map(entry),
        ))
    }),
    ("items2dict", "key_name value_name", |call| {
        let (key_name, value_name) = names(call)?;
        let entry = |it: Value| Ok((present(&it, &key_name)?, present(&it, &value_name)?));
        call.items()?
            .into_iter()
            .map(entry)
            .collect::<Result<Vec<_>>>()
            .map(map)
    }),
    ("combine", "* recursive list_merge", |call| {
        let terms = [std::slice::from_ref(&call.subject), &call.rest[..]].concat();
        let mut maps = flattened(call, &terms, 1, true)?.into_iter().rev();
        let top = maps.next().unwrap_or_else(|| Container::map([]));
        maps.try_fold(top, |above, below| combine(call, &below, &above))
    }),
    ("extract", "container morekeys", |call| {
        let more = call
            .optional("morekeys")
            .map_or(Ok(Vec::new()), |it| call.one_or_more(it))?;
        Ok(more.iter().fold(
            item(&call.required("container")?, &call.subject),
            |value, key| item(&value, key),
        ))
    }),
    ("subelements", "subelements skip_missing", subelements),
    ("rekey_on_member", "key duplicates", |call| {
        let mut rekeyed = IndexMap::new();
        for member in members(call)? {
            let key = present(&member, &call.required("key")?)?;
            if rekeyed.insert(key, member).is_some()
                && call.text_or("duplicates", "error")? != "overwrite"
            {
                return Err(invalid("two items have the same key"));
            }
        }
        Ok(map(rekeyed))
    }),
];

fn names(call: &Call) -> Result<(Value, Value)> {
    Ok((
        call.text_or("key_name", "key")?.into(),
        call.text_or("value_name", "value")?.into(),
    ))
}

fn present(value: &Value, key: &Value) -> Result {
    Some(value.get_item(key)?)
        .filter(|it| !it.is_undefined())
        .ok_or_else(|| invalid(format!("an item has no `{key}`")))
}

/// The items of a list, or the values of a map.
fn members(call: &Call) -> Result<Vec<Value>> {
    if !is_map(&call.subject) {
        return call.items();
    }
    Ok(objects::pairs(call.state, &call.subject)?
        .into_iter()
        .map(|(_, value)| value)
        .collect())
}

fn combine(call: &Call, below: &Value, above: &Value) -> Result {
    let (mut merged, way) = (
        objects::entries(call.state, below)?,
        call.text_or("list_merge", "replace")?,
    );
    for (key, new) in objects::entries(call.state, above)? {
        let Some(old) = merged
            .get(&key)
            .filter(|_| call.flag("recursive") || way != "replace")
        else {
            merged.insert(key, new);
            continue;
        };
        let (old, new) = (old.value(), new.value());
        let value = if is_map(&old) && is_map(&new) && call.flag("recursive") {
            combine(call, &old, &new)?
        } else if is_list(&old) && is_list(&new) {
            let (mut old, new) = (
                objects::items(call.state, &old)?,
                objects::items(call.state, &new)?,
            );
            call.state.consume_fuel(if way.ends_with("_rp") {
                old.len().saturating_mul(new.len()) as u64
            } else {
                0
            })?;
            old.retain(|item| !way.ends_with("_rp") || !new.contains(item));
            list(match way.trim_end_matches("_rp") {
                "replace" => new,
                "keep" => old,
                "append" => [old, new].concat(),
                "prepend" => [new, old].concat(),
                _ => {
                    return Err(invalid(
                        "`list_merge` is replace, keep, append, prepend, append_rp or prepend_rp",
                    ));
                }
            })
        } else {
            new
        };
        merged.insert(key, Item::Read(value));
    }
    Ok(Container::map(merged))
}

fn subelements(call: &mut Call) -> Result {
    let (path, mut found) = (
        call.one_or_more(&call.required("subelements")?)?,
        Vec::new(),
    );
    for member in members(call)? {
        let inner = path
            .iter()
            .fold(member.clone(), |value, key| attribute(&value, key));
        if is_undefined(&inner) && call.flag("skip_missing") {
            continue;
        }
        if is_undefined(&inner) || !is_list(usable(&inner)?) {
            return Err(invalid("an item has no list under that key"));
        }
        found.extend(
            objects::items(call.state, &inner)?
                .into_iter()
                .map(|it| list([member.clone(), it])),
        );
    }
    Ok(list(found))
}
