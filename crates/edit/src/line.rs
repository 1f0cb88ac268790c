//! One line that must be in a file, or lines that must not.

use std::ops::Range;

use regex::Regex;

use super::buffer::{Buffer, Step};
use super::{Datum, EditError, Finding};

const COMMENT_SIGNS: [&str; 3] = ["#", ";", "//"];

#[derive(Debug, Clone)]
pub enum LineEdit {
    /// Unless the line is there, it replaces the last one that fits `replaces`, or else is inserted.
    Present {
        line: String,
        replaces: Option<Regex>,
        placement: Placement,
    },
    /// The line is there once between the anchors, and nothing else there fits `replaces` but comments.
    Only {
        line: String,
        replaces: Regex,
        placement: Placement,
    },
    /// Removes every line that equals `line` or fits `pattern`.
    Absent {
        line: Option<String>,
        pattern: Option<Regex>,
    },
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
    /// The position below the `after` line, and that of the `above` line.
    fn anchors(&self, buffer: &mut Buffer) -> (Option<usize>, Option<usize>) {
        let end = buffer.len();
        let after = self
            .after
            .as_ref()
            .and_then(|after| Some(buffer.fitting(after, 0..end).next_back()?.0 + 1));
        let below = after.unwrap_or(0)..end;
        (
            after,
            self.above
                .as_ref()
                .and_then(|above| Some(buffer.fitting(above, below).next()?.0)),
        )
    }

    pub(super) fn insert(&self, buffer: &mut Buffer, new: String) -> Step {
        let (after, above) = self.anchors(buffer);
        let position = above.or(after).unwrap_or(buffer.len());
        Step::Splice(position..position, new)
    }

    fn region(&self, buffer: &mut Buffer) -> Result<Range<usize>, EditError> {
        match self.anchors(buffer) {
            (None, _) if self.after.is_some() => Err(EditError::NoRegion),
            (after, above) => Ok(after.unwrap_or(0)..above.unwrap_or(buffer.len())),
        }
    }
}

impl LineEdit {
    /// From the bottom of the file upwards.
    pub(super) fn steps(&self, buffer: &mut Buffer) -> Result<Vec<Step>, EditError> {
        let whole = 0..buffer.len();
        match self {
            Self::Present { line, .. } if !equal(buffer, line).is_empty() => Ok(Vec::new()),
            Self::Present {
                line,
                replaces,
                placement,
            } => {
                let last = replaces
                    .as_ref()
                    .and_then(|pattern| Some(buffer.fitting(pattern, whole).next_back()?.0));
                Ok(vec![put(buffer, line, last, placement)])
            }
            Self::Only {
                line,
                replaces,
                placement,
            } => {
                let region = placement.region(buffer)?;
                let mut candidates = equal(buffer, line);
                candidates.retain(|position| region.contains(position));
                let (existing, mut comment) = (candidates.first().copied(), None);
                for (position, text) in buffer.fitting(replaces, region) {
                    if is_comment(text) {
                        comment = Some(position);
                    } else {
                        candidates.push(position);
                    }
                }
                let kept = existing.or(candidates.first().copied());
                candidates.retain(|position| Some(*position) != kept);
                let mut steps = removals(candidates);
                if existing.is_none() {
                    steps.push(put(buffer, line, kept.or(comment), placement));
                }
                Ok(steps)
            }
            Self::Absent { line, pattern } => {
                let mut unwanted = line
                    .as_ref()
                    .map_or_else(Vec::new, |line| equal(buffer, line));
                if let Some(pattern) = pattern {
                    unwanted.extend(buffer.fitting(pattern, whole).map(|(position, _)| position));
                }
                Ok(removals(unwanted))
            }
        }
    }

    pub(super) fn check(&self, buffer: &mut Buffer) -> Result<Finding, EditError> {
        let (steps, whole) = (self.steps(buffer)?, 0..buffer.len());
        let is_new = matches!(steps.as_slice(), [Step::Splice(old, _)] if old.is_empty());
        let is_new = is_new && self.occurrences(buffer).is_empty();
        let mut finding = Finding {
            changes: !steps.is_empty(),
            is_new,
            warning: None,
        };
        if let Self::Present {
            line,
            replaces: Some(pattern),
            ..
        } = self
        {
            let is_replaced =
                |position| matches!(steps.as_slice(), [Step::Reword(old, _)] if *old == position);
            let mut fitting = buffer.fitting(pattern, whole);
            let other = fitting.find(|(position, text)| {
                text != line && !is_comment(text) && !is_replaced(*position)
            });
            finding.warning = other.map(|(position, _)| {
                format!(
                    "line {} also fits `match` and stays, so it may be the one that counts; `only = true` removes it",
                    position + 1
                )
            });
        }
        Ok(finding)
    }

    pub(super) fn occurrences(&self, buffer: &mut Buffer) -> Vec<Datum> {
        match self {
            Self::Present { line, .. }
            | Self::Only { line, .. }
            | Self::Absent {
                line: Some(line), ..
            } => {
                vec![Datum::Text(line.clone()); equal(buffer, line).len()]
            }
            Self::Absent { line: None, .. } => Vec::new(),
        }
    }
}

fn equal(buffer: &mut Buffer, line: &str) -> Vec<usize> {
    buffer.find(line, |found| found == line)
}

fn is_comment(line: &str) -> bool {
    COMMENT_SIGNS
        .iter()
        .any(|sign| line.trim_start().starts_with(sign))
}

fn put(buffer: &mut Buffer, line: &str, replaced: Option<usize>, placement: &Placement) -> Step {
    match replaced {
        Some(position) => Step::Reword(position, line.to_owned()),
        None => placement.insert(buffer, format!("{line}\n")),
    }
}

fn removals(mut positions: Vec<usize>) -> Vec<Step> {
    positions.sort_unstable();
    positions.dedup();
    positions
        .into_iter()
        .rev()
        .map(|position| Step::Splice(position..position + 1, String::new()))
        .collect()
}
