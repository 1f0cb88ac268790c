//! Edits of an INI file. Values are plain text, and lines that are not understood are left alone.

mod dialect;
mod parse;

use std::ops::Range;

use foldhash::HashSet;
use indexmap::IndexMap;

pub use dialect::Dialect;
pub use parse::Ini;

use super::datum::Decimal;
use super::edit::Attempt;
use super::{Datum, Segment, SettingEdit};
use crate::lines::{self, Splice, from, slice, splice};
use crate::{EditError, Finding};
use parse::{COMMENT_SIGNS, Entry, Key};

const KEY_SHAPE: &str =
    "an INI key is `[\"section\", \"name\"]`, or `[\"name\"]` above the first section";
const NEIGHBOURS: EditError =
    EditError::Unsafe("the key cannot be changed without changing its neighbours");

fn split_key(key: &[Segment]) -> Result<(Option<&str>, &str), &'static str> {
    match key {
        [Segment::Key(name)] => Ok((None, name)),
        [Segment::Key(section), Segment::Key(name)] => Ok((Some(section), name)),
        _ => Err(KEY_SHAPE),
    }
}

fn is_trimmed_line(text: &str) -> bool {
    text.trim() == text && !text.contains(['\n', '\r'])
}

pub fn check_key(dialect: Dialect, key: &[Segment]) -> Result<(), &'static str> {
    let (section, name) = split_key(key)?;
    if name.is_empty()
        || !is_trimmed_line(name)
        || name.contains('=')
        || name.starts_with(['[', '#', ';'])
    {
        Err(
            "an INI name is not empty, has no `=`, line break or blank at its ends, and does not start with `[`, `#` or `;`",
        )
    } else if dialect == Dialect::Python && name.contains(':') {
        Err("to Python, a `:` ends the name")
    } else if section.is_some_and(|section| !is_trimmed_line(section) || section.contains(']')) {
        Err("an INI section has no `]`, line break or blank at its ends")
    } else {
        Ok(())
    }
}

pub fn check_value(dialect: Dialect, value: &Datum) -> Result<(), &'static str> {
    Wanted::of(dialect, Some(value)).map(drop)
}

enum Wanted {
    Absent,
    BareName,
    /// As it is to stand in the file.
    Value(String),
}

impl Wanted {
    fn of(dialect: Dialect, value: Option<&Datum>) -> Result<Self, &'static str> {
        match value {
            None => Ok(Self::Absent),
            Some(Datum::Null) if dialect.has_bare_names() => Ok(Self::BareName),
            Some(Datum::Null) => Err("the reader of this file has no names without a value"),
            Some(Datum::List(_) | Datum::Map(_)) => {
                Err("an INI value is a string, a number or a bool")
            }
            Some(Datum::Text(text)) if !is_trimmed_line(text) || text.ends_with('\\') => {
                Err("an INI value has no line break, no blank at its ends and no final backslash")
            }
            Some(Datum::Text(text)) if needs_quotes(dialect, text) => {
                Ok(Self::Value(format!("\"{text}\"")))
            }
            Some(Datum::Decimal(Decimal(text))) => Ok(Self::Value(text.clone())),
            Some(value) => Ok(Self::Value(value.inline(str::to_owned))),
        }
    }
}

/// Whether the reader would cut the value short. One that has quotes, escapes or a comment of its own is left as it is.
fn needs_quotes(dialect: Dialect, value: &str) -> bool {
    dialect
        .comment_start(value)
        .is_some_and(|at| !dialect::is_set_apart(value, at))
        && !value.contains(['"', '\\'])
}

impl Ini {
    fn key(&self, edit: &SettingEdit) -> Result<Key, EditError> {
        let (section, name) = split_key(&edit.key).map_err(EditError::Unsafe)?;
        Ok((
            section.map(|section| self.dialect.section(section)),
            self.dialect.name(name),
        ))
    }

    fn wanted(&self, edit: &SettingEdit) -> Result<Wanted, EditError> {
        Wanted::of(self.dialect, edit.value.as_ref()).map_err(EditError::Unsafe)
    }

    fn found(&self, edit: &SettingEdit) -> Result<Vec<&Entry>, EditError> {
        Ok(self
            .by_key
            .get(&self.key(edit)?)
            .into_iter()
            .flatten()
            .map(|place| &self.entries[*place])
            .collect())
    }

    pub fn span(&self, edit: &SettingEdit) -> Option<Range<usize>> {
        Some(self.found(edit).ok()?.first()?.lines.clone())
    }

    /// The value without its comment, unless the wanted value itself looks as if it had one.
    fn own_part(&self, text: &str, entry: &Entry, wanted: &Wanted) -> Range<usize> {
        let found = slice(text, entry.value.clone());
        let has_comment =
            matches!(wanted, Wanted::Value(value) if self.dialect.comment_start(value).is_some());
        let length = match self.dialect.comment_start(found) {
            Some(start) if !has_comment && !found.contains('\n') => {
                slice(found, 0..start).trim_end().len()
            }
            _ => found.len(),
        };
        entry.value.start..entry.value.start + length
    }

    pub fn check(&self, text: &str, edit: &SettingEdit) -> Result<Finding, EditError> {
        let (wanted, found) = (self.wanted(edit)?, self.found(edit)?);
        let holds = |entry: &&Entry| match &wanted {
            Wanted::Absent => false,
            Wanted::BareName => entry.separator.is_empty(),
            Wanted::Value(value) => slice(text, self.own_part(text, entry, &wanted)) == value,
        };
        let changes = match (&wanted, found.as_slice()) {
            (Wanted::Absent, found) => !found.is_empty(),
            (_, []) => true,
            (_, found) if found.iter().all(holds) => false,
            (_, [_]) => true,
            _ => {
                return Err(EditError::Unsafe(
                    "the key is given several times, which may be meant as a list",
                ));
            }
        };
        if changes
            && self.dialect == Dialect::Php
            && found.iter().any(|entry| self.has_open_quote(text, entry))
        {
            return Err(EditError::Unsafe(
                "the key's value is in quotes that do not end on its line",
            ));
        }
        let warning = self.warning(text, &self.key(edit)?, &wanted, found.first().copied());
        Ok(Finding {
            changes,
            is_new: found.is_empty(),
            warning,
        })
    }

    fn has_open_quote(&self, text: &str, entry: &Entry) -> bool {
        let value = slice(text, self.own_part(text, entry, &Wanted::Absent));
        value.starts_with('"') && !from(value, 1).contains('"')
    }

    fn warning(
        &self,
        text: &str,
        key: &Key,
        wanted: &Wanted,
        entry: Option<&Entry>,
    ) -> Option<String> {
        let is_generic = self.dialect == Dialect::Generic;
        if let Wanted::Value(value) = wanted {
            if !is_generic && self.dialect.comment_start(value).is_some() {
                return Some(
                    "its reader takes the end of `value` for a comment; put the value in double quotes".into(),
                );
            }
            if self.dialect == Dialect::Mysql
                && value.is_empty()
                && entry.is_none_or(|it| !it.separator.is_empty())
            {
                return Some(
                    "an empty value turns a switch off; `bare = true` writes the name alone".into(),
                );
            }
        }
        let doubt = match entry {
            _ if !is_generic => return None,
            Some(entry) => self.doubt(text, entry, wanted)?,
            None => format!(
                "line {} has the name in another case",
                self.by_folded_key.get(&parse::folded(key))?
            ),
        };
        Some(format!("{doubt}; name the file's reader with `dialect`"))
    }

    /// What readers disagree on at this entry.
    fn doubt(&self, text: &str, entry: &Entry, wanted: &Wanted) -> Option<String> {
        let next = self.entries.get(
            self.entries
                .partition_point(|other| other.line <= entry.line),
        );
        if let Some(indented) = [Some(entry), next]
            .into_iter()
            .flatten()
            .find(|entry| entry.may_continue)
        {
            return Some(format!(
                "line {} is taken for a key, but may continue the one above",
                indented.line
            ));
        }
        let has_comment =
            matches!(wanted, Wanted::Value(_)) && self.own_part(text, entry, wanted) != entry.value;
        has_comment.then(|| {
            format!(
                "the end of line {} is taken for a comment, but may belong to the value",
                entry.line
            )
        })
    }

    pub fn occurrences(&self, text: &str, edit: &SettingEdit) -> Result<Vec<Datum>, EditError> {
        let value = |entry: &Entry| {
            let written = slice(text, self.own_part(text, entry, &Wanted::Absent));
            match written
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'))
            {
                _ if entry.separator.is_empty() => Datum::Null,
                Some(inside) if needs_quotes(self.dialect, inside) => {
                    Datum::Text(inside.to_owned())
                }
                _ => Datum::Text(written.to_owned()),
            }
        };
        Ok(self.found(edit)?.into_iter().map(value).collect())
    }

    pub(super) fn attempt(
        &self,
        text: &str,
        edits: &[&SettingEdit],
    ) -> Result<Attempt<Self>, EditError> {
        let (mut splices, mut changed, mut keys) = (Vec::new(), Vec::new(), HashSet::default());
        let (separator, mut new_entries) =
            (self.separator(text), IndexMap::<_, (_, Vec<_>)>::new());
        for edit in edits {
            let (key, changes) = (self.key(edit)?, self.check(text, edit)?.changes);
            let (section, name) = split_key(&edit.key).map_err(EditError::Unsafe)?;
            let mut add = |entry: &str| {
                new_entries
                    .entry(key.0.clone())
                    .or_insert((section, Vec::new()))
                    .1
                    .push(entry.trim_end().to_owned());
            };
            match (self.wanted(edit)?, self.found(edit)?.as_slice()) {
                _ if !changes => {}
                (Wanted::Absent, found) => {
                    splices.extend(found.iter().map(|it| splice(text, it.lines.clone(), "")))
                }
                (Wanted::BareName, []) => add(name),
                (Wanted::Value(value), []) => add(&format!("{name}{separator}{value}")),
                (wanted, [entry, ..]) => {
                    splices.push(self.replacement(text, entry, &wanted, separator))
                }
            }
            changed.push(changes);
            if !keys.insert(key) {
                return Err(NEIGHBOURS);
            }
        }
        splices.extend(self.additions(text, new_entries));
        let edited = lines::apply(text, splices).ok_or(NEIGHBOURS)?;
        let after = Self::new(self.dialect, &edited);
        let holds = |edit: &&SettingEdit| {
            after
                .check(&edited, edit)
                .is_ok_and(|finding| !finding.changes)
        };
        if !edits.iter().all(holds) || !self.others(text, &keys).eq(after.others(&edited, &keys)) {
            return Err(NEIGHBOURS);
        }
        Ok(Attempt {
            text: edited,
            parsed: after,
            changed,
        })
    }

    fn others<'a>(
        &'a self,
        text: &'a str,
        keys: &HashSet<Key>,
    ) -> impl Iterator<Item = (&'a Key, &'a str)> {
        let others = self
            .entries
            .iter()
            .filter(|entry| !keys.contains(&entry.key));
        others.map(move |entry| (&entry.key, slice(text, entry.value.clone())))
    }

    /// As the file's last entry has it.
    fn separator(&self, text: &str) -> &'static str {
        let mut separators = self
            .entries
            .iter()
            .map(|entry| slice(text, entry.separator.clone()));
        match separators.rfind(|separator| separator.contains('=')) {
            Some("=") => "=",
            None if self.dialect == Dialect::Systemd => "=",
            _ => " = ",
        }
    }

    fn replacement(&self, text: &str, entry: &Entry, wanted: &Wanted, separator: &str) -> Splice {
        let old = self.own_part(text, entry, wanted);
        let gap = if from(text, old.end).starts_with(COMMENT_SIGNS) {
            " "
        } else {
            ""
        };
        let Wanted::Value(value) = wanted else {
            return splice(text, entry.separator.start..old.end, gap);
        };
        let lead = match slice(text, entry.separator.clone()) {
            "" => separator,
            " =" => " ",
            _ => "",
        };
        splice(text, old, &format!("{lead}{value}{gap}"))
    }

    /// `sections` has each section as it is compared, then as it is spelt, with its new entries.
    fn additions(
        &self,
        text: &str,
        sections: IndexMap<Option<String>, (Option<&str>, Vec<String>)>,
    ) -> Vec<Splice> {
        let (mut splices, mut last_lines, mut new_sections) =
            (Vec::new(), String::new(), Vec::new());
        for (section, (spelling, entries)) in sections {
            let Some(end) = self.ends.get(&section) else {
                new_sections.push(format!(
                    "[{}]\n{}\n",
                    spelling.unwrap_or_default(),
                    entries.join("\n")
                ));
                continue;
            };
            let new: String = entries
                .iter()
                .map(|entry| format!("{}{entry}\n", end.indentation))
                .collect();
            if end.offset == text.len() {
                last_lines += &new;
            } else {
                splices.push(lines::insert_lines(text, end.offset, &new));
            }
        }
        let is_spaced = last_lines.is_empty()
            && text
                .lines()
                .last()
                .is_none_or(|line| line.trim().is_empty());
        if !new_sections.is_empty() && !is_spaced {
            last_lines.push('\n');
        }
        last_lines += &new_sections.join("\n");
        if !last_lines.is_empty() {
            splices.push(lines::insert_lines(text, text.len(), &last_lines));
        }
        splices
    }
}
