//! One key of a JSON, YAML, TOML or INI file. The edited text is parsed again, to prove that nothing else changed.

mod datum;
mod edit;
mod flow;
mod ini;
mod json;
mod key;
mod node;
mod toml;
mod tree;
mod yaml;

use std::ops::Range;

pub use datum::Datum;
pub use edit::{Format, SettingEdit};
pub use ini::Dialect;
pub use key::{KeyPath, Segment};

use super::outcome::Edited;
use super::{EditError, Finding, Hunk, lines};
use edit::Attempt;
use ini::Ini;
use tree::Tree;

/// A key in a file of one line would otherwise show all of that file.
const LONGEST_HUNK: usize = 4096;

impl Format {
    /// Says why no file of this format can have such a key.
    pub fn check_key(self, key: &[Segment]) -> Result<(), &'static str> {
        match self {
            _ if key.is_empty() => Err("a key has at least one segment"),
            _ if key.len() > kst_core::limits::NESTING => Err("a key has at most 128 segments"),
            Self::Ini(dialect) => ini::check_key(dialect, key),
            _ => Ok(()),
        }
    }

    /// Says why no file of this format can hold such a value.
    pub fn check_value(self, value: &Datum) -> Result<(), &'static str> {
        match self {
            Self::Ini(dialect) => ini::check_value(dialect, value),
            _ if !value.is_finite() => {
                Err("infinity and not-a-number cannot be set; write the key with a `line`")
            }
            Self::Toml => toml::value_of(value).map(drop).ok_or("TOML has no null"),
            Self::Json | Self::Yaml => Ok(()),
        }
    }
}

/// What a text means in one format. Its methods take that same text.
pub(super) enum Parsed {
    Tree(Tree),
    Ini(Ini),
}

impl Parsed {
    pub fn new(format: Format, text: &str) -> Result<Self, EditError> {
        Ok(match format {
            Format::Json => Self::Tree(Tree::new(&json::Json, text)?),
            Format::Yaml => Self::Tree(Tree::new(&yaml::Yaml, text)?),
            Format::Toml => Self::Tree(Tree::new(&toml::Toml, text)?),
            Format::Ini(dialect) => Self::Ini(Ini::new(dialect, text)),
        })
    }

    pub fn check(&self, text: &str, edit: &SettingEdit) -> Result<Finding, EditError> {
        match self {
            Self::Tree(tree) => tree.check(edit),
            Self::Ini(ini) => ini.check(text, edit),
        }
    }

    pub fn occurrences(&self, text: &str, edit: &SettingEdit) -> Result<Vec<Datum>, EditError> {
        match self {
            Self::Tree(tree) => Ok(tree.meaning.at(&edit.key).into_iter().cloned().collect()),
            Self::Ini(ini) => ini.occurrences(text, edit),
        }
    }

    /// Makes all the edits or none.
    fn attempt(&self, text: &str, edits: &[&SettingEdit]) -> Result<Attempt<Self>, EditError> {
        match self {
            Self::Tree(tree) => Ok(tree.attempt(text, edits)?.map(Self::Tree)),
            Self::Ini(ini) => Ok(ini.attempt(text, edits)?.map(Self::Ini)),
        }
    }

    /// The number of lines above each key, and its own lines.
    fn excerpts<'a>(&self, text: &'a str, edits: &[&SettingEdit]) -> Vec<Option<(usize, &'a str)>> {
        let spans = match self {
            Self::Tree(tree) => tree.spans(text, edits),
            Self::Ini(ini) => edits.iter().map(|edit| ini.span(edit)).collect(),
        };
        let ends: Vec<_> = lines::lines(text).map(|line| line.next).collect();
        let excerpt = |span: Range<usize>| {
            let above = ends.partition_point(|end| *end <= span.start);
            let start = above.checked_sub(1).map_or(0, |line| ends[line]);
            let end = ends.get(ends.partition_point(|end| *end < span.end))?;
            Some((above, lines::slice(text, start..*end)))
        };
        spans.into_iter().map(|span| excerpt(span?)).collect()
    }
}

/// Makes settings of one format, all at once where that works.
pub(super) fn apply(format: Format, text: &mut String, edits: &[&SettingEdit]) -> Vec<Edited> {
    match Parsed::new(format, text) {
        Ok(mut parsed) => apply_in_halves(text, &mut parsed, edits),
        Err(error) => vec![Err(error); edits.len()],
    }
}

/// Halving finds the edits that fail, and parts those that get in each other's way.
fn apply_in_halves(text: &mut String, parsed: &mut Parsed, edits: &[&SettingEdit]) -> Vec<Edited> {
    let attempt = match parsed.attempt(text, edits) {
        Ok(attempt) => attempt,
        Err(error) if edits.len() <= 1 => return vec![Err(error)],
        Err(_) => {
            let (first, second) = edits.split_at(edits.len() / 2);
            return [first, second]
                .into_iter()
                .flat_map(|half| apply_in_halves(text, parsed, half))
                .collect();
        }
    };
    let sides = parsed
        .excerpts(text, edits)
        .into_iter()
        .zip(attempt.parsed.excerpts(&attempt.text, edits));
    let edited = |(changed, (old, new))| {
        if changed {
            Some(hunk(old, new).into_iter().collect())
        } else {
            None
        }
    };
    let results = attempt
        .changed
        .into_iter()
        .zip(sides)
        .map(edited)
        .map(Ok)
        .collect();
    (*text, *parsed) = (attempt.text, attempt.parsed);
    results
}

fn hunk(old: Option<(usize, &str)>, new: Option<(usize, &str)>) -> Option<Hunk> {
    let nothing = (old.or(new)?.0, "");
    let ((old_start, old), (new_start, new)) = (old.unwrap_or(nothing), new.unwrap_or(nothing));
    (old.len().max(new.len()) <= LONGEST_HUNK).then(|| Hunk {
        old_start,
        old: old.into(),
        new_start,
        new: new.into(),
    })
}
