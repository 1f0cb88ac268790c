//! Python's methods of strings, lists and maps, where MiniJinja's `pycompat` has none or another.

use kst_core::locked;
use minijinja::formatting::FormatStyle;
use minijinja::value::Tuple;
use minijinja::{State, Value};

use crate::call::{Call, Plugin, call, find};
use crate::marker::{Marker, Result, invalid};
use crate::objects::{self, Container, Item, Items, is_list, is_map, list};
use crate::printing::{charge, compare, formatted, repeat};

const OF_STRINGS: &[Plugin] = &[
    ("split", "sep maxsplit", split),
    ("rsplit", "sep maxsplit", rsplit),
    ("partition", "sep", |call| partition(call, false)),
    ("rpartition", "sep", |call| partition(call, true)),
    ("replace", "old new count", replace),
    ("join", "items", |call| {
        join(call, &call.items_of("items")?, call.string()?)
    }),
    ("title", "", |call| {
        let mut is_inside = false;
        let letter = |it: char| match std::mem::replace(
            &mut is_inside,
            it.is_lowercase() || it.is_uppercase(),
        ) {
            true => it.to_lowercase().to_string(),
            false => it.to_uppercase().to_string(),
        };
        Ok(call
            .string()?
            .chars()
            .map(letter)
            .collect::<String>()
            .into())
    }),
    ("zfill", "width", |call| {
        let text = call.string()?;
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
        Ok(format!("{sign}{}{digits}", padding(call, "0")?).into())
    }),
    ("ljust", "width fill", |call| {
        Ok((call.text()? + &padding(call, " ")?).into())
    }),
    ("rjust", "width fill", |call| {
        Ok((padding(call, " ")? + call.string()?).into())
    }),
    ("removeprefix", "part", |call| {
        Ok(call
            .string()?
            .strip_prefix(&call.text_argument("part")?)
            .unwrap_or(call.string()?)
            .into())
    }),
    ("removesuffix", "part", |call| {
        Ok(call
            .string()?
            .strip_suffix(&call.text_argument("part")?)
            .unwrap_or(call.string()?)
            .into())
    }),
    ("index", "part", |call| {
        let (before, _) = call
            .string()?
            .split_once(&call.text_argument("part")?)
            .ok_or_else(absent)?;
        Ok(before.chars().count().into())
    }),
];

const OF_LISTS: &[Plugin] = &[
    ("append", "? item", |call| {
        insert(call, i64::MAX, vec![call.required("item")?])
    }),
    ("extend", "items", |call| {
        insert(
            call,
            i64::MAX,
            objects::each(call.state, &call.required("items")?)?,
        )
    }),
    ("insert", "? index item", |call| {
        insert(call, call.int_or("index", 0)?, vec![call.required("item")?])
    }),
    ("index", "item", |call| Ok(position(call)?.into())),
    ("remove", "item", |call| {
        pop(call, position(call)? as i64).map(|_| ().into())
    }),
    ("pop", "index", |call| pop(call, call.int_or("index", -1)?)),
    ("copy", "", |call| Ok(list(call.items()?))),
    ("reverse", "", |call| {
        refill(call, call.items()?.into_iter().rev().collect())
    }),
    ("sort", "reverse", |call| {
        let keyed = call.items()?.into_iter().map(|item| (item.clone(), item));
        refill(call, sorted(call, keyed.collect())?)
    }),
];

const OF_MAPS: &[Plugin] = &[
    ("keys", "", |call| Ok(list(call.items()?))),
    ("values", "", |call| {
        Ok(list(
            objects::pairs(call.state, &call.subject)?
                .into_iter()
                .map(|(_, it)| it),
        ))
    }),
    ("items", "", |call| {
        Ok(list(
            objects::pairs(call.state, &call.subject)?
                .into_iter()
                .map(pair),
        ))
    }),
    ("get", "key default", |call| {
        Ok(get(call)?.unwrap_or_else(|| default(call)))
    }),
    ("copy", "", |call| {
        Ok(Container::map(objects::entries(call.state, &call.subject)?))
    }),
    ("update", "* **", |call| {
        let mut entries = Vec::new();
        for other in &call.rest {
            entries.extend(objects::entries(call.state, other)?);
        }
        entries.extend(
            call.keywords
                .iter()
                .map(|(key, it)| (key.into(), Item::Read(it.clone()))),
        );
        update(call, entries)
    }),
    ("setdefault", "key default", |call| {
        if get(call)?.is_none() {
            update(
                call,
                vec![(call.required("key")?, Item::Read(default(call)))],
            )?;
        }
        Ok(get(call)?.unwrap_or_default())
    }),
    ("pop", "key default", |call| {
        let found = get(call)?
            .or_else(|| call.keywords.get("default").cloned())
            .ok_or_else(absent)?;
        if let Items::Map(entries) = &mut *locked(&container(call)?.items) {
            entries.shift_remove(&call.required("key")?);
        }
        Ok(found)
    }),
];

/// `arguments` start with the value whose method it is.
pub fn call_method(state: &mut State, name: &str, arguments: &[Value]) -> Result {
    let (subject, rest) = arguments.split_first().ok_or_else(absent)?;
    let table = match subject.as_str() {
        _ if Marker::of(subject).is_some() => return Ok(subject.clone()),
        Some(pattern) if name == "format" => {
            return formatted(state, FormatStyle::StrFormat, pattern, rest);
        }
        Some(_) => OF_STRINGS,
        None if is_list(subject) => OF_LISTS,
        // A module's macro goes before the method of that name.
        None if is_map(subject)
            && subject.get_attr(name)?.kind() != minijinja::value::ValueKind::Plain =>
        {
            OF_MAPS
        }
        None => &[],
    };
    match (
        find(&[table], name),
        rest.iter().find(|it| Marker::of(it).is_some()),
    ) {
        (Some(plugin), _) => call(state, plugin, arguments),
        (None, Some(marker)) if !is_map(subject) => Ok(marker.clone()),
        (None, _) => subject.call_method(state, name, rest),
    }
}

pub fn pair((one, other): (Value, Value)) -> Value {
    Tuple::from([one, other]).into()
}

fn absent() -> minijinja::Error {
    invalid("there is no such item")
}

fn padding(call: &Call, fill: &str) -> Result<String> {
    let lacking = call
        .size_or("width", 0)?
        .saturating_sub(call.string()?.chars().count());
    repeat(call.state, &call.text_or("fill", fill)?, lacking)
}

fn split_text(call: &Call, text: &str, separator: Option<String>) -> Result<Vec<String>> {
    let most = usize::try_from(call.int_or("maxsplit", -1)?).map_or(usize::MAX, |most| most + 1);
    let mut parts = Vec::new();
    let mut rest = Some(if separator.is_some() {
        text
    } else {
        text.trim_start()
    });
    while let Some(text) = rest.filter(|text| separator.is_some() || !text.is_empty()) {
        call.state.consume_fuel(1)?;
        let halves = match separator.as_deref() {
            _ if parts.len() + 1 == most => None,
            Some("") => return Err(invalid("the separator is empty")),
            Some(separator) => text.split_once(separator),
            None => text
                .split_once(char::is_whitespace)
                .map(|(word, rest)| (word, rest.trim_start())),
        };
        parts.push(halves.map_or(text, |(first, _)| first).to_owned());
        rest = halves.map(|(_, rest)| rest);
    }
    Ok(parts)
}

pub fn split(call: &mut Call) -> Result {
    Ok(list(split_text(
        call,
        call.string()?,
        call.optional("sep").map(Value::to_string),
    )?))
}

fn rsplit(call: &mut Call) -> Result {
    let reversed = |text: &str| String::from_iter(text.chars().rev());
    let separator = call.optional("sep").map(|it| reversed(&it.to_string()));
    let parts = split_text(call, &reversed(call.string()?), separator)?;
    Ok(list(parts.iter().rev().map(|part| reversed(part))))
}

fn partition(call: &Call, from_end: bool) -> Result {
    let (text, separator) = (call.string()?, call.text_argument("sep")?);
    let parts = match if from_end {
        text.rsplit_once(&separator)
    } else {
        text.split_once(&separator)
    } {
        Some((before, after)) => [before, &separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    };
    Ok(Tuple::from(parts.map(Value::from)).into())
}

pub fn replace(call: &mut Call) -> Result {
    let (text, old, new) = (
        call.text()?,
        call.text_argument("old")?,
        call.text_argument("new")?,
    );
    charge(
        call.state,
        text.matches(&old).count().saturating_mul(new.len()),
    )?;
    Ok(text
        .replacen(
            &old,
            &new,
            call.int_or("count", -1)?.try_into().unwrap_or(usize::MAX),
        )
        .into())
}

pub fn join(call: &Call, items: &[Value], separator: &str) -> Result {
    charge(call.state, items.len().saturating_mul(separator.len()))?;
    let texts = items
        .iter()
        .filter(|it| !crate::marker::is_omit(it))
        .map(|item| call.text_of(item));
    Ok(texts.collect::<Result<Vec<_>>>()?.join(separator).into())
}

/// The items in the order of their keys, or with the flag `reverse` in the opposite one.
pub fn sorted(call: &Call, mut keyed: Vec<(Value, Value)>) -> Result<Vec<Value>> {
    call.state
        .consume_fuel(keyed.len() as u64 * u64::from(keyed.len().max(1).ilog2()))?;
    let is_reversed = call.flag("reverse");
    keyed.sort_by(|(one, _), (other, _)| {
        if is_reversed {
            other.cmp(one)
        } else {
            one.cmp(other)
        }
    });
    for neighbours in keyed.windows(2) {
        compare(call.state, &neighbours[0].0, &neighbours[1].0)?;
    }
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn container<'c>(call: &'c Call) -> Result<&'c Container> {
    let found = call.subject.downcast_object_ref();
    found.ok_or_else(|| invalid("this value cannot be changed; `set` a variable to it first"))
}

fn position(call: &Call) -> Result<usize> {
    let wanted = call.required("item")?;
    call.items()?
        .iter()
        .position(|item| *item == wanted)
        .ok_or_else(absent)
}

fn insert(call: &Call, index: i64, new: Vec<Value>) -> Result {
    let container = container(call)?;
    if let Items::List(items) = &mut *locked(&container.items) {
        let length = items.len() as i64;
        let place = if index < 0 { index + length } else { index }.clamp(0, length) as usize;
        call.state.consume_fuel((items.len() - place) as u64 / 16)?;
        items.splice(place..place, new.iter().cloned().map(Item::Read));
    }
    new.iter()
        .try_for_each(|item| container.admit(call.state, item))?;
    Ok(().into())
}

fn pop(call: &Call, index: i64) -> Result {
    let length = call.subject.len().unwrap_or(0) as i64;
    let place =
        usize::try_from(if index < 0 { index + length } else { index }).map_err(|_| absent())?;
    let removed = match &mut *locked(&container(call)?.items) {
        Items::List(items) if place < items.len() => items.remove(place),
        _ => return Err(absent()),
    };
    call.state.consume_fuel(length as u64 / 16)?;
    Ok(removed.value())
}

fn refill(call: &Call, items: Vec<Value>) -> Result {
    *locked(&container(call)?.items) = Items::List(items.into_iter().map(Item::Read).collect());
    Ok(().into())
}

fn get(call: &Call) -> Result<Option<Value>> {
    Ok(Some(call.subject.get_item(&call.required("key")?)?).filter(|found| !found.is_undefined()))
}

fn default(call: &Call) -> Value {
    call.optional("default").cloned().into()
}

fn update(call: &Call, new: Vec<(Value, Item)>) -> Result {
    let container = container(call)?;
    if new.iter().any(|(key, _)| is_map(key) || is_list(key)) {
        return Err(invalid("a list or a map cannot be a key"));
    }
    if let Items::Map(entries) = &mut *locked(&container.items) {
        entries.extend(new.iter().cloned());
    }
    for (_, item) in new {
        if let Item::Read(value) = item {
            container.admit(call.state, &value)?;
        }
    }
    Ok(().into())
}
