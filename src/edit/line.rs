//! One line that must be in a file, or lines that must not.

use regex::Regex;

use super::lines::{self, Line, lines};

#[derive(Debug, Clone)]
pub enum LineEdit {
    /// Unless the line is there, it replaces the last one that fits `replaces`, or else is inserted.
    Present { line: String, replaces: Option<Regex>, placement: Placement },
    /// Removes every line that equals `line` or fits `pattern`.
    Absent { line: Option<String>, pattern: Option<Regex> },
}

/// Where new lines go. Where no anchor fits, that is the end of the file.
#[derive(Debug, Clone, Default)]
pub struct Placement {
    /// Below the last line that fits.
    pub after: Option<Regex>,
    /// Above the first line that fits; with `after`, the first below that one.
    pub above: Option<Regex>,
}

impl Placement {
    pub(super) fn insert(&self, text: &str, new: &str) -> String {
        let after = lines(text).filter(|line| fits(&self.after, line)).last().map(|line| line.next);
        let above = lines(text).find(|line| line.start >= after.unwrap_or(0) && fits(&self.above, line));
        lines::insert_lines(text, above.map(|line| line.start).or(after).unwrap_or(text.len()), new)
    }
}

fn fits(pattern: &Option<Regex>, line: &Line) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(line.text))
}

impl LineEdit {
    pub(super) fn apply(&self, text: &str) -> Option<String> {
        match self {
            Self::Present { line, .. } if lines(text).any(|found| found.text == line) => None,
            Self::Present { line, replaces, placement } => {
                Some(match lines(text).filter(|found| fits(replaces, found)).last() {
                    // An empty line exists only through its ending.
                    Some(old) if line.is_empty() && old.end() == old.next => {
                        lines::splice(text, old.start..old.next, "\n")
                    }
                    Some(old) => lines::splice(text, old.start..old.end(), line),
                    None => placement.insert(text, &format!("{line}\n")),
                })
            }
            Self::Absent { line, pattern } => {
                let unwanted = lines(text).filter(|found| line.as_deref() == Some(found.text) || fits(pattern, found));
                let kept = lines::remove(text, unwanted.map(|found| found.start..found.next));
                (kept.len() != text.len()).then_some(kept)
            }
        }
    }
}
