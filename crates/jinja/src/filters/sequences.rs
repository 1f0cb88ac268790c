//! Jinja's own filters on lists.

use std::cmp::Ordering;

use indexmap::IndexMap;
use minijinja::Value;

use crate::call::{Call, Plugin, attribute, item, number};
use crate::marker::{Result, invalid, is_undefined, undefined, usable};
use crate::methods::{join, pair, sorted};
use crate::objects::{self, Container, Items, each, is_list, list};
use crate::printing::{compare, is_float};

pub const ALL: &[Plugin] = &[
    ("length count", "", |call| match call.subject.len() {
        Some(length) => Ok(length.into()),
        None => Ok(call.items()?.len().into()),
    }),
    ("list", "", |call| {
        match objects::contents(call.state, &call.subject)? {
            Items::List(items) => Ok(Container::list(items)),
            Items::Map(entries) => Ok(list(entries.into_keys())),
        }
    }),
    ("first", "", |call| end(call, 0)),
    ("last", "", |call| end(call, -1)),
    ("reverse", "", |call| match call.subject.as_str() {
        Some(text) => Ok(String::from_iter(text.chars().rev()).into()),
        None => Ok(list(call.items()?.into_iter().rev())),
    }),
    ("join", "d attribute", |call| {
        join(call, &attributes(call)?, &call.text_or("d", "")?)
    }),
    ("sort", "reverse case_sensitive attribute", |call| {
        Ok(list(sorted(call, keyed(call)?)?))
    }),
    ("unique", "case_sensitive attribute", |call| {
        let mut firsts = IndexMap::new();
        keyed(call)?
            .into_iter()
            .for_each(|(key, item)| _ = firsts.entry(key).or_insert(item));
        Ok(list(firsts.into_values()))
    }),
    ("min", "case_sensitive attribute", |call| {
        extreme(call, Ordering::Less)
    }),
    ("max", "case_sensitive attribute", |call| {
        extreme(call, Ordering::Greater)
    }),
    ("sum", "attribute start", sum),
    ("groupby", "attribute default case_sensitive", group_by),
    ("batch", "linecount fill_with", |call| {
        let size = call.size_or("linecount", 0)?.max(1);
        call.items()?
            .chunks(size)
            .map(|row| filled(call, row, size))
            .collect::<Result<Vec<_>>>()
            .map(list)
    }),
    ("slice", "slices fill_with", |call| {
        let (items, count) = (call.items()?, call.size_or("slices", 0)?.max(1));
        let (size, longer) = (items.len() / count, items.len() % count);
        let start = |number: usize| number * size + number.min(longer);
        let column = |number| filled(call, &items[start(number)..start(number + 1)], size + 1);
        (0..count).map(column).collect::<Result<Vec<_>>>().map(list)
    }),
    ("select", "* **", |call| select(call, false, true)),
    ("reject", "* **", |call| select(call, false, false)),
    ("selectattr", "* **", |call| select(call, true, true)),
    ("rejectattr", "* **", |call| select(call, true, false)),
];

fn end(call: &Call, index: i64) -> Result {
    let items = if is_list(&call.subject) {
        call.subject.clone()
    } else {
        list(call.items()?)
    };
    Ok(if items.len() == Some(0) {
        undefined("the list is empty".into())
    } else {
        item(&items, &index.into())
    })
}

/// Each item, or what it has under the argument `attribute`.
fn attributes(call: &Call) -> Result<Vec<Value>> {
    let pick = |item: Value| match call.optional("attribute") {
        None => Ok(item),
        Some(path) => match (attribute(&item, path), call.optional("default")) {
            (found, Some(default)) if is_undefined(&found) => Ok(default.clone()),
            (found, _) => usable(&found).cloned(),
        },
    };
    call.items()?.into_iter().map(pick).collect()
}

pub fn folded(call: &Call, key: Value) -> Value {
    match key.as_str() {
        Some(text) if !call.flag("case_sensitive") => text.to_lowercase().into(),
        _ => key,
    }
}

/// Each item behind the key by which it is compared. `attribute` may name several, with commas.
fn keyed(call: &Call) -> Result<Vec<(Value, Value)>> {
    let items = call.items()?;
    let keys = match call
        .optional("attribute")
        .and_then(Value::as_str)
        .filter(|it| it.contains(','))
    {
        Some(paths) => {
            let key = |item| {
                list(
                    paths
                        .split(',')
                        .map(|path| folded(call, attribute(item, &path.into()))),
                )
            };
            items.iter().map(key).collect()
        }
        None => attributes(call)?,
    };
    Ok(keys
        .into_iter()
        .map(|key| folded(call, key))
        .zip(items)
        .collect())
}

fn extreme(call: &Call, wanted: Ordering) -> Result {
    let mut best: Option<(Value, Value)> = None;
    for next in keyed(call)? {
        if best
            .as_ref()
            .map_or(Ok(wanted), |(key, _)| compare(call.state, &next.0, key))?
            == wanted
        {
            best = Some(next);
        }
    }
    Ok(best.map_or_else(|| undefined("the list is empty".into()), |(_, item)| item))
}

fn sum(call: &mut Call) -> Result {
    let mut parts = attributes(call)?;
    parts.insert(0, call.optional("start").cloned().unwrap_or(0.into()));
    if parts.iter().all(is_list) {
        let lists = parts
            .iter()
            .map(|part| each(call.state, part))
            .collect::<Result<Vec<_>>>()?;
        return Ok(list(lists.concat()));
    }
    let total = parts.iter().map(number).sum::<Result<f64>>()?;
    let exact = || {
        parts
            .iter()
            .try_fold(0_i64, |sum, part| sum.checked_add(part.as_i64()?))
    };
    Ok(exact()
        .filter(|_| !parts.iter().any(is_float))
        .map_or(total.into(), Value::from))
}

fn group_by(call: &mut Call) -> Result {
    let mut groups: IndexMap<Value, (Value, Vec<Value>)> = IndexMap::new();
    for (key, item) in attributes(call)?.into_iter().zip(call.items()?) {
        groups
            .entry(folded(call, key.clone()))
            .or_insert((key, Vec::new()))
            .1
            .push(item);
    }
    let groups = groups
        .into_iter()
        .map(|(folded, (key, items))| (folded, pair((key, list(items)))));
    Ok(list(sorted(call, groups.collect())?))
}

fn filled(call: &Call, items: &[Value], size: usize) -> Result {
    let mut items = items.to_vec();
    call.state.consume_fuel(1)?;
    if let Some(fill) = call.optional("fill_with") {
        call.state.consume_fuel(size as u64)?;
        items.resize(size, fill.clone());
    }
    Ok(list(items))
}

fn select(call: &mut Call, by_attribute: bool, wanted: bool) -> Result {
    let rest = call.rest.clone();
    let (path, test) = rest
        .split_at_checked(usize::from(by_attribute))
        .ok_or_else(|| invalid("name an attribute"))?;
    let mut kept = Vec::new();
    for item in each(call.state, &call.subject)? {
        let mut judged = path
            .first()
            .map_or_else(|| item.clone(), |path| attribute(&item, path));
        if let Some((name, arguments)) = test.split_first() {
            let arguments = call.passed_on(judged, arguments);
            judged = crate::tests::apply(call.state, &name.to_string(), &arguments)?;
        }
        if usable(&judged)?.is_true() == wanted {
            kept.push(item);
        }
    }
    Ok(list(kept))
}
