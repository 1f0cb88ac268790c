//! Lists and maps that a template can change, and whose items are evaluated only when they are read.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use kst_core::value::{self as data, Reason};
use kst_core::{limits, locked};
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{State, Value};

use crate::marker::{Marker, Result, invalid, is_omit, usable};

/// Evaluates the Jinja in data, and notes what a template has come to depend on.
pub trait Reader: Send + Sync {
    /// The value without Jinja at its top. Counts as using it.
    fn read(&self, value: &data::Value) -> data::Value;

    /// The value without Jinja anywhere in it. Its secrets stay marked, and do not count as used.
    fn evaluate(&self, value: &data::Value) -> data::Value;
}

#[derive(Clone)]
pub enum Item {
    Unread(data::Value, Arc<dyn Reader>),
    Read(Value),
}

impl Item {
    pub fn value(&self) -> Value {
        let (value, reader) = match self {
            Self::Read(value) => return value.clone(),
            Self::Unread(value, reader) => (reader.read(value), reader),
        };
        let unread =
            |item: &data::Value| Self::Unread(item.clone().with_secrecy_of(&value), reader.clone());
        match value.exposed() {
            data::Value::Null => ().into(),
            data::Value::Bool(it) => (*it).into(),
            data::Value::Int(it) => (*it).into(),
            data::Value::Decimal(it) => float(it).into(),
            data::Value::String(it) => it.into(),
            data::Value::Host(it) => it.as_str().into(),
            data::Value::Duration(it) => kst_core::duration::format(*it).into(),
            data::Value::Ref(it) => it.id.to_string().into(),
            data::Value::List(items) => Container::list(items.iter().map(unread)),
            data::Value::Map(entries) => {
                Container::map(entries.iter().map(|(key, it)| (key.into(), unread(it))))
            }
            data::Value::Unusable(it) => Value::from_object(Marker(it.clone())),
            data::Value::Unknown(_) | data::Value::Secret(_) => {
                let error = kst_core::Diagnostic::error("this value is not known yet");
                Value::from_object(Marker::new(error, Reason::Wrong))
            }
        }
    }
}

/// Also takes YAML's `.inf` and `.nan`.
pub fn float(text: &str) -> f64 {
    let parsed = text.parse().or_else(|_| text.replace('.', "").parse());
    parsed.unwrap_or(f64::NAN)
}

#[derive(Clone)]
pub enum Items {
    List(Vec<Item>),
    Map(IndexMap<Value, Item>),
}

pub struct Container {
    pub items: Mutex<Items>,
    /// How many containers it has been put into, one inside the other.
    depth: AtomicUsize,
}

impl Container {
    fn with(items: Items) -> Value {
        Value::from_object(Self {
            items: Mutex::new(items),
            depth: AtomicUsize::new(0),
        })
    }

    pub fn list(items: impl IntoIterator<Item = Item>) -> Value {
        Self::with(Items::List(items.into_iter().collect()))
    }

    pub fn map(entries: impl IntoIterator<Item = (Value, Item)>) -> Value {
        Self::with(Items::Map(entries.into_iter().collect()))
    }

    /// To be called with a value that has been put into it, so that none holds itself or grows too deep to print.
    pub fn admit(&self, state: &State, value: &Value) -> Result<()> {
        limit_depth(state, value, self.depth.load(Ordering::Relaxed) + 1)
    }

    fn with_item<T>(&self, key: &Value, work: impl FnOnce(&mut Item) -> T) -> Option<T> {
        match &mut *locked(&self.items) {
            Items::List(items) => items.get_mut(key.as_usize()?).map(work),
            Items::Map(entries) => {
                // The keys of data are strings, even where numbers were written.
                let as_text = || entries.get_index_of(&Value::from(key.as_i64()?.to_string()));
                let place = entries.get_index_of(key).or_else(as_text)?;
                Some(work(&mut entries[place]))
            }
        }
    }
}

impl fmt::Debug for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Container")
    }
}

impl Object for Container {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match *locked(&self.items) {
            Items::List(_) => ObjectRepr::Seq,
            Items::Map(_) => ObjectRepr::Map,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let value = self.with_item(key, |item| item.clone())?.value();
        self.with_item(key, |item| *item = Item::Read(value.clone()));
        Some(value)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &*locked(&self.items) {
            Items::List(items) => Enumerator::Seq(items.len()),
            Items::Map(entries) => Enumerator::Values(entries.keys().cloned().collect()),
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(match &*locked(&self.items) {
            Items::List(items) => items.len(),
            Items::Map(entries) => entries.len(),
        })
    }
}

pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Container::list(items.into_iter().map(|item| Item::Read(item.into())))
}

pub fn map(entries: impl IntoIterator<Item = (impl Into<Value>, Value)>) -> Value {
    Container::map(
        entries
            .into_iter()
            .map(|(key, value)| (key.into(), Item::Read(value))),
    )
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub fn is_map(value: &Value) -> bool {
    value.kind() == ValueKind::Map
}

/// What a loop goes through. Some of it may be markers.
pub fn each(state: &State, value: &Value) -> Result<Vec<Value>> {
    if usable(value)?.is_none() {
        return Err(invalid("None has no items"));
    }
    let charged = |item| state.consume_fuel(1).map(|()| item);
    value.try_iter()?.map(charged).collect()
}

pub fn items(state: &State, value: &Value) -> Result<Vec<Value>> {
    let items = each(state, value)?;
    items.iter().try_for_each(|item| usable(item).map(drop))?;
    Ok(items)
}

/// The items of a list or a map, without reading those that have not been.
pub fn contents(state: &State, value: &Value) -> Result<Items> {
    if let Some(container) = value.downcast_object_ref::<Container>() {
        state.consume_fuel(value.len().unwrap_or(0) as u64)?;
        return Ok(locked(&container.items).clone());
    }
    let found = each(state, value)?.into_iter();
    if !is_map(value) {
        return Ok(Items::List(found.map(Item::Read).collect()));
    }
    let entry = |key| Ok((Value::clone(&key), Item::Read(value.get_item(&key)?)));
    found.map(entry).collect::<Result<_>>().map(Items::Map)
}

pub fn entries(state: &State, value: &Value) -> Result<IndexMap<Value, Item>> {
    match contents(state, value) {
        Ok(Items::Map(entries)) => Ok(entries),
        Err(error) if !value.is_none() => Err(error),
        _ => Err(invalid(format!("a map is needed, not a {}", value.kind()))),
    }
}

pub fn pairs(state: &State, value: &Value) -> Result<Vec<(Value, Value)>> {
    let keys = entries(state, value)?.into_keys();
    keys.map(|key| Ok((key.clone(), value.get_item(&key)?)))
        .collect()
}

/// Fails if the value, at this depth, reaches past the limit.
pub fn limit_depth(state: &State, value: &Value, depth: usize) -> Result<()> {
    if depth > limits::NESTING {
        return Err(too_deep());
    }
    if let Some(container) = value.downcast_object_ref::<Container>() {
        container.depth.fetch_max(depth, Ordering::Relaxed);
    } else if !is_list(value) && !is_map(value) {
        return Ok(());
    } else if is_map(value) && value.downcast_object_ref::<Variables>().is_none() {
        return Err(invalid(
            "a namespace or a loop cannot be kept in another value",
        ));
    } else if is_map(value) {
        return Ok(());
    }
    let items = match contents(state, value)? {
        Items::List(items) => items,
        Items::Map(entries) => entries
            .into_iter()
            .flat_map(|(key, it)| [Item::Read(key), it])
            .collect(),
    };
    items.iter().try_for_each(|item| match item {
        Item::Read(inner) => limit_depth(state, inner, depth + 1),
        Item::Unread(..) => Ok(()),
    })
}

pub fn too_deep() -> minijinja::Error {
    invalid(format!(
        "this value is nested deeper than the limit of {}",
        limits::NESTING
    ))
}

type Get = dyn Fn(&str) -> Option<Value> + Send + Sync;

/// A map whose keys are not listed beforehand: `hostvars`, or the variables of one host.
pub struct Variables {
    pub get: Box<Get>,
    pub names: Box<dyn Fn() -> Vec<Value> + Send + Sync>,
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Variables")
    }
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (self.get)(key.as_str()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values((self.names)())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

/// The value as the states have it. What the template has only moved about is as secret as it was.
pub fn to_data(state: &State, value: &Value, depth: usize) -> Result<data::Value> {
    if depth > limits::NESTING {
        return Err(too_deep());
    }
    let convert = |item: Item| match item {
        Item::Read(value) if is_omit(&value) => None,
        Item::Read(value) => match Marker::of(&value) {
            Some(marker) => Some(Ok(data::Value::Unusable(marker.0.clone()))),
            None => Some(to_data(state, &value, depth + 1)),
        },
        Item::Unread(value, reader) => Some(Ok(reader.evaluate(&value))),
    };
    Ok(match usable(value)?.kind() {
        ValueKind::Undefined => "".into(),
        ValueKind::None => data::Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if !value.is_integer() => {
            kst_data::yaml::decimal(value.clone().try_into()?)
        }
        ValueKind::Number => value.as_i64().map_or_else(
            || data::Value::Decimal(value.to_string().into()),
            Into::into,
        ),
        ValueKind::String => {
            state.consume_fuel(value.as_str().map_or(0, str::len) as u64 / 64)?;
            value.as_str().unwrap_or_default().into()
        }
        _ if is_omit(value) => data::Value::Null,
        _ => match contents(state, value)? {
            Items::List(items) => items
                .into_iter()
                .filter_map(convert)
                .collect::<Result<_>>()?,
            Items::Map(entries) => {
                let entry = |(key, item): (Value, Item)| {
                    Some(convert(item)?.map(|it| (key.to_string().into(), it)))
                };
                entries
                    .into_iter()
                    .filter_map(entry)
                    .collect::<Result<data::Map>>()?
                    .into()
            }
        },
    })
}
