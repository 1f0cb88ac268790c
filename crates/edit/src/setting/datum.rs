//! What a document means, whatever its spelling.

use indexmap::IndexMap;
use kst_core::value::{Map, Value};
use kst_data::portable_decimal;

use super::Segment;

#[derive(Debug, Clone, PartialEq)]
pub enum Datum {
    Null,
    Bool(bool),
    Int(i64),
    Decimal(Decimal),
    Text(String),
    List(Vec<Datum>),
    /// Equal in any order.
    Map(IndexMap<String, Datum>),
    /// Compared as written: a date, a tagged value, a huge integer, or what readers disagree on, such as YAML's `no`.
    Other(String),
}

/// Written as it was given, compared as a number.
#[derive(Debug, Clone)]
pub struct Decimal(pub(super) String);

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
            || self
                .0
                .parse::<f64>()
                .is_ok_and(|number| other.0.parse() == Ok(number))
    }
}

impl Datum {
    /// None for what is no plain data, such as a duration or a reference. Secrets are exposed.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value.exposed() {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Decimal(text) => {
                Self::number(text).unwrap_or_else(|| Self::Decimal(Decimal(text.to_string())))
            }
            Value::String(text) => Self::Text(text.to_string()),
            Value::List(items) => Self::List(items.iter().map(Self::of).collect::<Option<_>>()?),
            Value::Map(entries) => Self::Map(
                entries
                    .iter()
                    .map(|(key, value)| Some((key.to_string(), Self::of(value)?)))
                    .collect::<Option<_>>()?,
            ),
            _ => return None,
        })
    }

    /// The inverse of [`Self::of`].
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Decimal(Decimal(text)) | Self::Other(text) => {
                Value::Decimal(text.as_str().into())
            }
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.as_str().into(), value.to_value()))
                .collect::<Map>()
                .into(),
        }
    }

    /// A number in JSON's spelling, which every format shares.
    pub(super) fn number(text: &str) -> Option<Self> {
        serde_json::from_str::<serde_json::Number>(text).ok()?;
        Some(match text.parse() {
            Ok(int) => Self::Int(int),
            Err(_) if text.contains(['.', 'e', 'E']) => Self::Decimal(Decimal(text.to_owned())),
            Err(_) => Self::Other(text.to_owned()),
        })
    }

    /// Whether it holds no infinity and no not-a-number.
    pub(super) fn is_finite(&self) -> bool {
        match self {
            Self::Decimal(Decimal(text)) => portable_decimal(text).is_some(),
            Self::List(items) => items.iter().all(Self::is_finite),
            Self::Map(entries) => entries.values().all(Self::is_finite),
            _ => true,
        }
    }

    pub(super) fn empty_map() -> Self {
        Self::Map(IndexMap::new())
    }

    pub(super) fn description(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            _ => "a single value",
        }
    }

    pub(super) fn at(&self, path: &[Segment]) -> Option<&Self> {
        path.iter()
            .try_fold(self, |datum, segment| match (datum, segment) {
                (Self::Map(entries), Segment::Key(key)) => entries.get(key),
                (Self::List(items), Segment::Index(index)) => items.get(*index),
                _ => None,
            })
    }

    /// The place of a value, with the maps that are missing on the way made.
    pub(super) fn reach(&mut self, path: &[Segment]) -> Option<&mut Self> {
        path.iter().try_fold(self, |datum, segment| {
            if *datum == Self::Null {
                *datum = Self::empty_map();
            }
            match (datum, segment) {
                (Self::Map(entries), Segment::Key(key)) => {
                    Some(entries.entry(key.clone()).or_insert(Self::Null))
                }
                (Self::List(items), Segment::Index(index)) => items.get_mut(*index),
                _ => None,
            }
        })
    }

    fn at_mut(&mut self, path: &[Segment]) -> Option<&mut Self> {
        path.iter()
            .try_fold(self, |datum, segment| match (datum, segment) {
                (Self::Map(entries), Segment::Key(key)) => entries.get_mut(key),
                (Self::List(items), Segment::Index(index)) => items.get_mut(*index),
                _ => None,
            })
    }

    pub(super) fn map_at_mut(&mut self, path: &[Segment]) -> Option<&mut IndexMap<String, Self>> {
        if let Self::Map(entries) = self.at_mut(path)? {
            Some(entries)
        } else {
            None
        }
    }

    /// Drops the empty maps along a path, from its end.
    pub(super) fn prune(&mut self, mut path: &[Segment]) {
        while let Some((Segment::Key(key), parent)) = path.split_last() {
            if let Some(entries) = self
                .map_at_mut(parent)
                .filter(|map| map.get(key) == Some(&Self::empty_map()))
            {
                entries.swap_remove(key);
            }
            path = parent;
        }
    }

    /// On one line, as JSON but for the strings, which `quote` spells.
    pub(super) fn inline(&self, quote: fn(&str) -> String) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            // Data files also allow `.5` and `+1.`.
            Self::Decimal(Decimal(text)) if Self::number(text).is_none() => {
                portable_decimal(text).unwrap_or_else(|| text.clone())
            }
            Self::Decimal(Decimal(text)) | Self::Other(text) => text.clone(),
            Self::Text(text) => quote(text),
            Self::List(items) => {
                format!(
                    "[{}]",
                    items
                        .iter()
                        .map(|item| item.inline(quote))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Self::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| format!("{}: {}", quote(key), value.inline(quote)));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
