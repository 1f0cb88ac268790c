//! Settings in the formats of nested maps and lists. Any number of them cost a few parses of the text.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};

use super::edit::Attempt;
use super::{Datum, KeyPath, Segment, SettingEdit};
use crate::{EditError, Finding};

const SIDE_EFFECT: EditError = EditError::Unsafe(
    "the key cannot be changed without changing something else, as when it is shared through an anchor or a merge",
);

pub type Path<'a> = &'a [Segment];
pub type Keys = IndexSet<String>;
pub type Entries = IndexMap<String, Datum>;

/// A format's way to change a text. That may go wrong on odd layouts: the caller checks the result.
pub trait Syntax: Sync {
    /// A text with no data is an empty map.
    fn read(&self, text: &str) -> Result<Datum, EditError>;
    /// Gives existing keys or items other values.
    fn replace(&self, text: &str, changes: &[(Path, &Datum)]) -> Option<String>;
    /// Adds keys to existing maps.
    fn insert(&self, text: &str, changes: &[(Path, Entries)]) -> Option<String>;
    fn remove(&self, text: &str, changes: &[(Path, &Keys)]) -> Option<String>;
    /// Where each key stands, with its value.
    fn spans(&self, text: &str, paths: &[Path]) -> Option<Vec<Option<Range<usize>>>>;
}

pub struct Tree {
    syntax: &'static dyn Syntax,
    pub meaning: Datum,
}

/// Keys by their map, and maps by their depth: changes to maps of one depth cannot meet in the text.
type KeysByMap = BTreeMap<usize, IndexMap<Vec<Segment>, Keys>>;

/// Where a document has to change.
#[derive(Default)]
struct Places {
    replaced: IndexSet<Vec<Segment>>,
    added: KeysByMap,
    removed: KeysByMap,
}

impl Tree {
    pub fn new(syntax: &'static dyn Syntax, text: &str) -> Result<Self, EditError> {
        Ok(Self {
            syntax,
            meaning: syntax.read(text)?,
        })
    }

    pub fn check(&self, edit: &SettingEdit) -> Result<Finding, EditError> {
        Places::default().note(&self.meaning, edit)?;
        let found = self.meaning.at(&edit.key);
        Ok(Finding {
            changes: found != edit.value.as_ref(),
            is_new: found.is_none(),
            warning: None,
        })
    }

    pub fn spans(&self, text: &str, edits: &[&SettingEdit]) -> Vec<Option<Range<usize>>> {
        let paths: Vec<Path> = edits.iter().map(|edit| &*edit.key).collect();
        self.syntax
            .spans(text, &paths)
            .unwrap_or_else(|| vec![None; edits.len()])
    }

    pub(super) fn attempt(
        &self,
        text: &str,
        edits: &[&SettingEdit],
    ) -> Result<Attempt<Self>, EditError> {
        let (mut expected, mut places, mut changed) =
            (self.meaning.clone(), Places::default(), Vec::new());
        for edit in edits {
            places.note(&self.meaning, edit)?;
            changed.push(expected.at(&edit.key) != edit.value.as_ref());
            match (&edit.value, edit.key.split_last()) {
                (Some(value), _) => *expected.reach(&edit.key).ok_or(SIDE_EFFECT)? = value.clone(),
                (None, Some((Segment::Key(key), parent))) => {
                    expected
                        .map_at_mut(parent)
                        .and_then(|map| map.swap_remove(key));
                }
                (None, _) => return Err(SIDE_EFFECT),
            }
        }
        let text = self.rewrite(text, &places, &expected).ok_or(SIDE_EFFECT)?;
        let tree = Self::new(self.syntax, &text).map_err(|_| SIDE_EFFECT)?;
        let mut found = tree.meaning.clone();
        // In TOML, a table that was only implied by its keys goes with them.
        for parent in places.removed.values().rev().flat_map(IndexMap::keys) {
            expected.prune(parent);
            found.prune(parent);
        }
        if found == expected {
            Ok(Attempt {
                text,
                parsed: tree,
                changed,
            })
        } else {
            Err(SIDE_EFFECT)
        }
    }

    fn rewrite(&self, text: &str, places: &Places, wanted: &Datum) -> Option<String> {
        let mut text = text.to_owned();
        if !places.replaced.is_empty() {
            let changes = places
                .replaced
                .iter()
                .map(|path| Some((path.as_slice(), wanted.at(path)?)));
            text = self
                .syntax
                .replace(&text, &changes.collect::<Option<Vec<_>>>()?)?;
        }
        for maps in places.added.values() {
            let mut changes = Vec::new();
            for (parent, keys) in maps {
                let Datum::Map(all) = wanted.at(parent)? else {
                    return None;
                };
                let entries = keys
                    .iter()
                    .map(|key| Some((key.clone(), all.get(key)?.clone())));
                changes.push((parent.as_slice(), entries.collect::<Option<_>>()?));
            }
            text = self.syntax.insert(&text, &changes)?;
        }
        for maps in places.removed.values().rev() {
            let changes: Vec<_> = maps
                .iter()
                .map(|(parent, keys)| (parent.as_slice(), keys))
                .collect();
            text = self.syntax.remove(&text, &changes)?;
        }
        Some(text)
    }
}

impl Places {
    fn note(&mut self, root: &Datum, edit: &SettingEdit) -> Result<(), EditError> {
        match (&edit.value, edit.key.split_last()) {
            (Some(value), _) => return self.note_value(root, &edit.key, value),
            (None, Some((Segment::Key(key), parent))) if root.at(&edit.key).is_some() => {
                note_key(&mut self.removed, parent, key);
            }
            (None, _) => {}
        }
        Ok(())
    }

    fn note_value(&mut self, root: &Datum, path: Path, value: &Datum) -> Result<(), EditError> {
        match (root.at(path), value) {
            (Some(found), _) if found == value => {}
            // Key by key, so that the comments inside the map survive.
            (Some(Datum::Map(found)), Datum::Map(wanted)) if !wanted.is_empty() => {
                for (key, value) in wanted {
                    self.note_value(root, &[path, &[Segment::Key(key.clone())]].concat(), value)?;
                }
                for key in found.keys().filter(|key| !wanted.contains_key(*key)) {
                    note_key(&mut self.removed, path, key);
                }
            }
            (Some(_), _) => _ = self.replaced.insert(path.to_vec()),
            (None, _) => self.note_missing(root, path)?,
        }
        Ok(())
    }

    /// A missing key comes with the maps above it that are missing too.
    fn note_missing(&mut self, root: &Datum, path: Path) -> Result<(), EditError> {
        let (last, parent) = path.split_last().ok_or(SIDE_EFFECT)?;
        let found = root.at(parent);
        let shape = |found, needed| EditError::Shape {
            key: KeyPath(parent.to_vec()),
            found,
            needed,
        };
        let Segment::Key(key) = last else {
            return Err(shape(
                found.map_or("missing", Datum::description),
                "a list with an item at that index",
            ));
        };
        match found {
            None => self.note_missing(root, parent)?,
            Some(Datum::Null) => _ = self.replaced.insert(parent.to_vec()),
            Some(Datum::Map(_)) => note_key(&mut self.added, parent, key),
            Some(other) => return Err(shape(other.description(), "a map")),
        }
        Ok(())
    }
}

fn note_key(keys: &mut KeysByMap, parent: Path, key: &str) {
    keys.entry(parent.len())
        .or_default()
        .entry(parent.to_vec())
        .or_default()
        .insert(key.to_owned());
}
