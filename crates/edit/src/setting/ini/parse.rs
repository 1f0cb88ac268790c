//! The entries of an INI file. Lines that are not understood pass for names without a value.

use std::ops::Range;

use foldhash::HashMap;

use super::Dialect;
use crate::lines::{Line, indentation, lines, slice};

pub const COMMENT_SIGNS: [char; 2] = ['#', ';'];

/// A section and a name, as the dialect compares them.
pub type Key = (Option<String>, String);

pub struct Entry {
    pub key: Key,
    /// Counted from 1.
    pub line: usize,
    /// All of its lines, with their endings.
    pub lines: Range<usize>,
    /// The `=` with the blanks around it. Empty for a name without a value.
    pub separator: Range<usize>,
    /// With any comment and continuation lines.
    pub value: Range<usize>,
    /// It is indented below another entry, so some readers take it for more of that one's value.
    pub may_continue: bool,
    depth: usize,
    is_continued: bool,
}

/// Where a section's next entry goes.
pub struct SectionEnd {
    pub offset: usize,
    pub indentation: String,
}

pub struct Ini {
    pub(super) dialect: Dialect,
    pub(super) entries: Vec<Entry>,
    pub(super) by_key: HashMap<Key, Vec<usize>>,
    /// The line of each entry, by its key in lower case.
    pub(super) by_folded_key: HashMap<Key, usize>,
    pub(super) ends: HashMap<Option<String>, SectionEnd>,
}

impl Ini {
    pub fn new(dialect: Dialect, text: &str) -> Self {
        let (entries, by_key, by_folded_key, ends) = Default::default();
        let mut ini = Self {
            dialect,
            entries,
            by_key,
            by_folded_key,
            ends,
        };
        // The indentation of the section's last entry that every reader takes for one.
        let (mut section, mut margin) = (None, None);
        let mut is_after_backslash = false;
        for (line, number) in lines(text).zip(1..) {
            let content = line.text.trim();
            let is_comment = content.starts_with(COMMENT_SIGNS);
            if is_comment && is_after_backslash && dialect == Dialect::Systemd
                || (is_comment || content.is_empty()) && !is_after_backslash
            {
                continue;
            }
            let open = ini.entries.last_mut().filter(|entry| {
                margin.is_some()
                    && (is_after_backslash || is_indented_value(dialect, text, entry, line.text))
            });
            if let Some(entry) = open {
                entry.value.end = line.start + line.text.trim_end().len();
                (entry.lines.end, entry.is_continued) = (line.next, true);
            } else if let Some((name, _)) = content
                .strip_prefix('[')
                .and_then(|rest| rest.split_once(']'))
            {
                (section, margin) = (Some(dialect.section(name.trim())), None);
                let end = SectionEnd {
                    offset: line.next,
                    indentation: indentation(line.text).to_owned(),
                };
                ini.ends.entry(section.clone()).or_insert(end);
                continue;
            } else {
                let mut entry = entry(dialect, section.clone(), &line, number);
                entry.may_continue = dialect == Dialect::Generic
                    && margin.is_some_and(|it: &str| entry.depth > it.len());
                if !entry.may_continue {
                    margin = Some(indentation(line.text));
                }
                ini.by_key
                    .entry(entry.key.clone())
                    .or_default()
                    .push(ini.entries.len());
                ini.by_folded_key.insert(folded(&entry.key), number);
                ini.entries.push(entry);
            }
            let end = SectionEnd {
                offset: line.next,
                indentation: margin.unwrap_or_default().to_owned(),
            };
            ini.ends.insert(section.clone(), end);
            let backslashes = content.len() - content.trim_end_matches('\\').len();
            let is_escaped =
                backslashes.is_multiple_of(2) && matches!(dialect, Dialect::Git | Dialect::Systemd);
            is_after_backslash =
                dialect.continues_after_backslash() && backslashes > 0 && !is_escaped;
        }
        let offset = if section.is_some() { 0 } else { text.len() };
        ini.ends.entry(None).or_insert(SectionEnd {
            offset,
            indentation: String::new(),
        });
        ini
    }
}

pub fn folded((section, name): &Key) -> Key {
    (section.clone(), name.to_lowercase())
}

fn entry(dialect: Dialect, section: Option<String>, line: &Line, number: usize) -> Entry {
    let (depth, content) = (
        line.text.len() - line.text.trim_start().len(),
        line.text.trim(),
    );
    let (start, comment) = (
        line.start + depth,
        dialect.comment_start(content).unwrap_or(content.len()),
    );
    let (name, value) = match dialect.delimiter(content) {
        Some(at) if at < comment => (
            slice(content, 0..at),
            slice(content, at + 1..content.len()).trim_start(),
        ),
        _ => (
            slice(content, 0..comment),
            slice(
                content,
                slice(content, 0..comment).trim_end().len()..content.len(),
            ),
        ),
    };
    let (name, end) = (name.trim_end(), start + content.len());
    Entry {
        key: (section, dialect.name(name)),
        line: number,
        lines: line.start..line.next,
        separator: start + name.len()..end - value.len(),
        value: end - value.len()..end,
        may_continue: false,
        depth,
        is_continued: false,
    }
}

/// Whether a line goes on with an entry's value by being indented below it.
fn is_indented_value(dialect: Dialect, text: &str, entry: &Entry, line: &str) -> bool {
    if indentation(line).len() <= entry.depth || entry.separator.is_empty() {
        return false;
    }
    let (value, line) = (slice(text, entry.value.clone()), line.trim());
    match dialect {
        Dialect::Python => true,
        // Other readers ignore indentation, so a plain entry or header below a plain entry is taken for what it seems.
        Dialect::Generic => {
            entry.is_continued || value.is_empty() || value.contains('=') || !seems_new(line)
        }
        _ => false,
    }
}

fn seems_new(line: &str) -> bool {
    let is_name = |name: &str| {
        name.chars()
            .all(|c| c.is_alphanumeric() || " ._-/*:[]".contains(c))
    };
    match line.split_once('=') {
        Some((name, value)) => {
            is_name(name)
                && !name.contains(" -")
                && !name.starts_with('-')
                && !value.starts_with('=')
        }
        None => line.starts_with('[') && line.contains(']'),
    }
}
