//! One key of a JSON, YAML, TOML or INI file. Each edit is parsed again, to prove that nothing else changed.

mod datum;
mod flow;
mod ini;
mod json;
mod key;
mod node;
mod toml;
mod yaml;

use std::fmt;

pub use datum::Datum;
pub use key::{KeyPath, Segment};

use super::{EditError, lines};

const SIDE_EFFECT: EditError = EditError::Unsafe(
    "the key cannot be changed without changing something else, as when it is shared through an anchor or a merge",
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
    Toml,
    Ini,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Toml => "TOML",
            Self::Ini => "INI",
        })
    }
}

impl Format {
    /// Says why no file of this format can have such a key.
    pub fn check_key(self, key: &[Segment]) -> Result<(), &'static str> {
        match self {
            _ if key.is_empty() => Err("a key has at least one segment"),
            _ if key.len() > crate::base::limits::NESTING => Err("a key has at most 128 segments"),
            Self::Ini => ini::check_key(key),
            _ => Ok(()),
        }
    }

    /// Says why no file of this format can hold such a value.
    pub fn check_value(self, value: &Datum) -> Result<(), &'static str> {
        match self {
            Self::Ini => ini::text_of(value).map(drop),
            _ if !value.is_finite() => Err("infinity and not-a-number cannot be set; write the key with a `line`"),
            Self::Toml => toml::value_of(value).map(drop).ok_or("TOML has no null"),
            Self::Json | Self::Yaml => Ok(()),
        }
    }

    fn error(self, text: &str, offset: usize, problem: impl Into<String>) -> EditError {
        EditError::Syntax { format: self, line: lines::line_number(text, offset), problem: problem.into() }
    }
}

#[derive(Debug, Clone)]
pub struct SettingEdit {
    pub format: Format,
    pub key: KeyPath,
    /// None removes the key.
    pub value: Option<Datum>,
}

/// A format of nested maps and lists. Its edits may go wrong on odd layouts: the caller checks each.
trait Syntax {
    /// A text with no data is an empty map.
    fn read(&self, text: &str) -> Result<Datum, EditError>;
    /// Gives an existing key or item another value.
    fn replace(&self, text: &str, path: &[Segment], value: &Datum) -> Option<String>;
    /// Adds a key to an existing map.
    fn insert(&self, text: &str, parent: &[Segment], key: &str, value: &Datum) -> Option<String>;
    fn remove(&self, text: &str, parent: &[Segment], key: &str) -> Option<String>;
}

impl SettingEdit {
    pub(super) fn apply(&self, text: &str) -> Result<Option<String>, EditError> {
        let syntax: &dyn Syntax = match self.format {
            Format::Json => &json::Json,
            Format::Yaml => &yaml::Yaml,
            Format::Toml => &toml::Toml,
            Format::Ini => return ini::apply(text, &self.key, self.value.as_ref()),
        };
        let mut document = Document { syntax, meaning: syntax.read(text)?, text: text.to_owned() };
        match &self.value {
            Some(value) => document.set(&self.key, value)?,
            None => document.remove(&self.key)?,
        }
        Ok((document.text != text).then_some(document.text))
    }
}

struct Document<'a> {
    syntax: &'a dyn Syntax,
    text: String,
    meaning: Datum,
}

impl Document<'_> {
    fn set(&mut self, path: &[Segment], value: &Datum) -> Result<(), EditError> {
        match (self.meaning.at(path), value) {
            (Some(found), _) if found == value => Ok(()),
            // Key by key, so that the comments inside the map survive.
            (Some(Datum::Map(found)), Datum::Map(wanted)) if !wanted.is_empty() => {
                let below = |key: &String| [path, &[Segment::Key(key.clone())]].concat();
                let extra: Vec<_> = found.keys().filter(|key| !wanted.contains_key(*key)).map(below).collect();
                wanted.iter().try_for_each(|(key, value)| self.set(&below(key), value))?;
                extra.iter().try_for_each(|path| self.remove(path))
            }
            (Some(_), _) => self.replace(path, value),
            (None, _) => self.add(path, value),
        }
    }

    fn replace(&mut self, path: &[Segment], value: &Datum) -> Result<(), EditError> {
        let mut expected = self.meaning.clone();
        *expected.at_mut(path).ok_or(SIDE_EFFECT)? = value.clone();
        self.accept(self.syntax.replace(&self.text, path, value), |meaning| *meaning == expected)
    }

    /// Sets a key that is missing, with the maps above it that are missing too.
    fn add(&mut self, path: &[Segment], value: &Datum) -> Result<(), EditError> {
        let (last, parent) = path.split_last().ok_or(SIDE_EFFECT)?;
        let found = self.meaning.at(parent);
        let shape = |found, needed| EditError::Shape { key: KeyPath(parent.to_vec()), found, needed };
        let Segment::Key(key) = last else {
            return Err(shape(found.map_or("missing", Datum::description), "a list with an item at that index"));
        };
        match found {
            None | Some(Datum::Null) => self.set(parent, &Datum::single(key, value)),
            Some(Datum::Map(_)) => {
                let mut expected = self.meaning.clone();
                expected.map_at_mut(parent).ok_or(SIDE_EFFECT)?.insert(key.clone(), value.clone());
                self.accept(self.syntax.insert(&self.text, parent, key, value), |meaning| *meaning == expected)
            }
            Some(other) => Err(shape(other.description(), "a map")),
        }
    }

    fn remove(&mut self, path: &[Segment]) -> Result<(), EditError> {
        if self.meaning.at(path).is_none() {
            return Ok(());
        }
        let Some((Segment::Key(key), parent)) = path.split_last() else { return Err(SIDE_EFFECT) };
        let mut expected = self.meaning.clone();
        expected.map_at_mut(parent).ok_or(SIDE_EFFECT)?.shift_remove(key);
        // In TOML, a table that was only implied by the key goes with it.
        expected.prune(parent);
        self.accept(self.syntax.remove(&self.text, parent, key), |meaning| {
            let mut pruned = meaning.clone();
            pruned.prune(parent);
            pruned == expected
        })
    }

    fn accept(&mut self, edited: Option<String>, right: impl FnOnce(&Datum) -> bool) -> Result<(), EditError> {
        let text = edited.ok_or(SIDE_EFFECT)?;
        self.meaning = self.syntax.read(&text).ok().filter(right).ok_or(SIDE_EFFECT)?;
        self.text = text;
        Ok(())
    }
}
