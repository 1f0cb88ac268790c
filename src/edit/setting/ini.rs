//! Edits of an INI file. Dialects differ, so values are plain text and lines that are not understood are left alone.

use std::ops::Range;

use super::datum::Decimal;
use super::{Datum, Segment};
use crate::edit::EditError;
use crate::edit::lines::{self, Line, from, indentation, lines, slice, splice};

const COMMENT_SIGNS: [char; 2] = ['#', ';'];
const KEY_SHAPE: &str = "an INI key is `[\"section\", \"name\"]`, or `[\"name\"]` above the first section";

struct Entry<'a> {
    section: Option<&'a str>,
    name: &'a str,
    /// The `=` with the blanks around it. Empty for a name without a value.
    separator: &'a str,
    /// With any comment and continuation lines.
    value: Range<usize>,
    first: Line<'a>,
    /// Where the line after it starts.
    next: usize,
}

#[derive(Default)]
struct Ini<'a> {
    headers: Vec<(&'a str, Line<'a>)>,
    entries: Vec<Entry<'a>>,
}

fn split_key(key: &[Segment]) -> Result<(Option<&str>, &str), &'static str> {
    match key {
        [Segment::Key(name)] => Ok((None, name)),
        [Segment::Key(section), Segment::Key(name)] => Ok((Some(section), name)),
        _ => Err(KEY_SHAPE),
    }
}

fn is_bare(text: &str) -> bool {
    text.trim() == text && !text.contains(['\n', '\r'])
}

pub fn check_key(key: &[Segment]) -> Result<(), &'static str> {
    let (section, name) = split_key(key)?;
    if name.is_empty() || !is_bare(name) || name.contains('=') || name.starts_with(['[', '#', ';']) {
        Err(
            "an INI name is not empty, has no `=`, line break or blank at its ends, and does not start with `[`, `#` or `;`",
        )
    } else if section.is_some_and(|section| !is_bare(section) || section.contains(']')) {
        Err("an INI section has no `]`, line break or blank at its ends")
    } else {
        Ok(())
    }
}

pub fn text_of(value: &Datum) -> Result<String, &'static str> {
    match value {
        Datum::Null | Datum::List(_) | Datum::Map(_) => Err("an INI value is a string, a number or a bool"),
        Datum::Text(text) if !is_bare(text) || text.ends_with('\\') => {
            Err("an INI value has no line break, no blank at its ends and no final backslash")
        }
        Datum::Decimal(Decimal(text)) => Ok(text.clone()),
        _ => Ok(value.inline(str::to_owned)),
    }
}

pub fn apply(text: &str, key: &[Segment], value: Option<&Datum>) -> Result<Option<String>, EditError> {
    let (section, name) = split_key(key).map_err(EditError::Unsafe)?;
    let value = value.map(text_of).transpose().map_err(EditError::Unsafe)?;
    let is_ours = |entry: &&Entry| entry.section == section && entry.name == name;
    let settled = |text: &str, ini: &Ini| {
        let found: Vec<_> = ini.entries.iter().filter(is_ours).collect();
        let holds = |entry: &&Entry, value| slice(text, own_part(text, entry, value)) == value;
        value
            .as_deref()
            .map_or(found.is_empty(), |value| !found.is_empty() && found.iter().all(|entry| holds(entry, value)))
    };
    let ini = parse(text);
    if settled(text, &ini) {
        return Ok(None);
    }
    let found: Vec<_> = ini.entries.iter().filter(is_ours).collect();
    let edited = match (&value, found.as_slice()) {
        (None, _) => lines::remove(text, found.iter().map(|entry| entry.first.start..entry.next)),
        (Some(value), []) => insert(text, &ini, section, format!("{name}{}{value}", separator(&ini)).trim_end()),
        (Some(value), [entry]) => {
            let lead = match entry.separator {
                "" => separator(&ini),
                " =" => " ",
                _ => "",
            };
            let old = own_part(text, entry, value);
            let gap = if from(text, old.end).starts_with(COMMENT_SIGNS) { " " } else { "" };
            splice(text, old, &format!("{lead}{value}{gap}"))
        }
        _ => return Err(EditError::Unsafe("the key is given several times, which may be meant as a list")),
    };
    let others = |text: &str, ini: &Ini| -> Vec<_> {
        let others = ini.entries.iter().filter(|entry| !is_ours(entry));
        others.map(|entry| format!("{:?}", (entry.section, entry.name, slice(text, entry.value.clone())))).collect()
    };
    let after = parse(&edited);
    if !settled(&edited, &after) || others(text, &ini) != others(&edited, &after) {
        return Err(EditError::Unsafe("the key cannot be changed without changing its neighbours"));
    }
    Ok(Some(edited))
}

/// The value without its comment, unless the wanted value itself looks as if it had one.
fn own_part(text: &str, entry: &Entry, wanted: &str) -> Range<usize> {
    let found = slice(text, entry.value.clone());
    let length = match comment_start(found) {
        Some(start) if comment_start(wanted).is_none() && !found.contains('\n') => {
            slice(found, 0..start).trim_end().len()
        }
        _ => found.len(),
    };
    entry.value.start..entry.value.start + length
}

/// A comment sign with blanks on both sides, outside quotes. `#fff` and `a;b` are values.
fn comment_start(value: &str) -> Option<usize> {
    let mut quote = None;
    for (at, character) in value.char_indices() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '#' | ';')
                if (at == 0 || slice(value, 0..at).ends_with([' ', '\t']))
                    && from(value, at + 1).starts_with([' ', '\t']) =>
            {
                return Some(at);
            }
            _ => {}
        }
    }
    None
}

fn separator(ini: &Ini) -> &'static str {
    match ini.entries.iter().rev().find(|entry| entry.separator.contains('=')) {
        Some(entry) if entry.separator == "=" => "=",
        _ => " = ",
    }
}

fn insert(text: &str, ini: &Ini, section: Option<&str>, entry: &str) -> String {
    let last = ini.entries.iter().rfind(|entry| entry.section == section);
    let header = ini.headers.iter().rfind(|(name, _)| Some(*name) == section);
    let (offset, lead) = match (last, header, section) {
        (Some(last), ..) => (last.next, indentation(last.first.text).to_owned()),
        (None, Some((_, header)), _) => (header.next, String::new()),
        (None, None, None) => (if ini.headers.is_empty() { text.len() } else { 0 }, String::new()),
        (None, None, Some(section)) => {
            let spaced = text.lines().last().is_none_or(|line| line.trim().is_empty());
            (text.len(), format!("{}[{section}]\n", if spaced { "" } else { "\n" }))
        }
    };
    lines::insert_lines(text, offset, &format!("{lead}{entry}\n"))
}

fn parse(text: &str) -> Ini<'_> {
    let mut ini = Ini::default();
    for line in lines(text) {
        let content = line.text.trim();
        let end = line.start + line.text.trim_end().len();
        let is_comment = content.is_empty() || content.starts_with(COMMENT_SIGNS);
        let header = content.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let previous = ini.entries.last_mut().filter(|entry| entry.next == line.start);
        let continued = previous.filter(|entry| {
            let indented = indentation(line.text).len() > indentation(entry.first.text).len();
            let is_text = !is_comment && header.is_none() && !content.contains('=');
            slice(text, entry.value.clone()).ends_with('\\') || indented && is_text && !entry.separator.is_empty()
        });
        if let Some(entry) = continued {
            (entry.value.end, entry.next) = (end, line.next);
        } else if let Some((name, _)) = header {
            ini.headers.push((name.trim(), line));
        } else if !is_comment {
            let split = content.split_once('=').or_else(|| content.split_once(':'));
            let (name, value) = split.map_or((content, ""), |(name, value)| (name.trim_end(), value.trim_start()));
            ini.entries.push(Entry {
                section: ini.headers.last().map(|(name, _)| *name),
                name,
                separator: slice(content, name.len()..content.len() - value.len()),
                value: end - value.len()..end,
                first: line,
                next: line.next,
            });
        }
    }
    ini
}
