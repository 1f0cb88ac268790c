//! A diff as the text report shows it: in a long line, the changed words are marked and the rest is cut.

use std::time::Instant;

use similar::{Algorithm, DiffTag};

use super::page::{ADDED, PLAIN, QUIET, REMOVED, Spans};

/// In characters. A line of up to this length is shown as it is.
const LONG_LINE: usize = 120;
/// How many characters are kept on each side of a changed word.
const CONTEXT: usize = 30;
/// Of a removed line, or of one marked change.
const LONGEST_CHANGE: usize = 400;
/// What will be written is what a reviewer must be able to read, so a new line or value is cut only past this.
pub const LONGEST_NEW_TEXT: usize = 4000;
const MOST_MARKED_CHANGES: usize = 12;
/// How many of the next removed lines a long added line is compared with.
const MOST_CANDIDATES: usize = 3;
const NO_NEWLINE: &str = "\\ No newline at end of file";

/// A removed or an added line, without its sign.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    lacks_newline: bool,
}

/// The lines that show a unified diff. After the deadline, only the common start and end of two lines are found.
pub fn render(unified: &str, deadline: Instant) -> Vec<Spans> {
    let mut shown = Vec::new();
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    let mut lines = unified.split_terminator('\n').peekable();
    while let Some(line) = lines.next() {
        let (side, text) = match line.split_at_checked(1) {
            Some(("-", text)) => (&mut removed, text),
            Some(("+", text)) => (&mut added, text),
            _ => {
                replacement(
                    &std::mem::take(&mut removed),
                    &std::mem::take(&mut added),
                    deadline,
                    &mut shown,
                );
                shown.push(vec![(QUIET, cut_end(line, LONG_LINE + 1))]);
                continue;
            }
        };
        side.push(Line {
            text,
            lacks_newline: lines.next_if_eq(&NO_NEWLINE).is_some(),
        });
    }
    replacement(&removed, &added, deadline, &mut shown);
    shown
}

/// Shows each long line that was only edited as one line, with the sign `~`.
fn replacement(removed: &[Line], added: &[Line], deadline: Instant, shown: &mut Vec<Spans>) {
    let long: Vec<_> = (0..removed.len())
        .filter(|at| is_long(removed[*at].text))
        .collect();
    let (mut next_removed, mut next_added, mut next_long) = (0, 0, 0);
    for (added_at, new) in added.iter().enumerate() {
        for (candidate, &removed_at) in long
            .iter()
            .enumerate()
            .skip(next_long)
            .take(MOST_CANDIDATES)
        {
            let old = removed[removed_at];
            let Some(marked) = changed_words(old.text, new.text, deadline) else {
                continue;
            };
            whole_lines(
                &removed[next_removed..removed_at],
                &added[next_added..added_at],
                shown,
            );
            shown.push([vec![(PLAIN, "~".to_owned())], marked].concat());
            let note = match (old.lacks_newline, new.lacks_newline) {
                (true, false) => Some("\\ The file now ends with a newline"),
                (false, true) => Some("\\ The file no longer ends with a newline"),
                _ => None,
            };
            shown.extend(note.map(|note| vec![(QUIET, note.to_owned())]));
            (next_removed, next_added, next_long) = (removed_at + 1, added_at + 1, candidate + 1);
            break;
        }
    }
    whole_lines(&removed[next_removed..], &added[next_added..], shown);
}

fn whole_lines(removed: &[Line], added: &[Line], shown: &mut Vec<Spans>) {
    for (sign, style, lines, most) in [
        ('-', REMOVED, removed, LONGEST_CHANGE),
        ('+', ADDED, added, LONGEST_NEW_TEXT),
    ] {
        for line in lines {
            shown.push(vec![(
                style,
                format!("{sign}{}", cut_middle(line.text, most)),
            )]);
            if line.lacks_newline {
                shown.push(vec![(QUIET, NO_NEWLINE.to_owned())]);
            }
        }
    }
}

/// As in `…context [-old-]{+new+} context…`. None unless both texts are long and at least half of each is common.
pub fn changed_words(old: &str, new: &str, deadline: Instant) -> Option<Spans> {
    let longest = old.len().max(new.len());
    if old.len().min(new.len()) * 2 < longest || !is_long(old) || !is_long(new) {
        return None;
    }
    let (old, new) = (words(old), words(new));
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let (mut spans, mut common_bytes, mut changes) = (Vec::new(), 0, 0);
    for (at, operation) in operations.iter().enumerate() {
        let (was, is) = (
            old[operation.old_range()].concat(),
            new[operation.new_range()].concat(),
        );
        if operation.tag() == DiffTag::Equal {
            // Spaces and punctuation are common to any two lines.
            if operation.old_range().len() > 1 || was.len() > 1 {
                common_bytes += was.len();
            }
            if changes <= MOST_MARKED_CHANGES {
                spans.push((QUIET, context(&was, at > 0, at + 1 < operations.len())));
            }
            continue;
        }
        changes += 1;
        if changes <= MOST_MARKED_CHANGES && !was.is_empty() {
            spans.push((REMOVED, format!("[-{}-]", cut_middle(&was, LONGEST_CHANGE))));
        }
        if changes <= MOST_MARKED_CHANGES && !is.is_empty() {
            spans.push((ADDED, format!("{{+{}+}}", cut_middle(&is, LONGEST_CHANGE))));
        }
    }
    if changes > MOST_MARKED_CHANGES {
        spans.push((
            PLAIN,
            format!("… (and {} more)", changes - MOST_MARKED_CHANGES),
        ));
    }
    (common_bytes * 2 >= longest).then_some(spans)
}

fn is_long(text: &str) -> bool {
    text.chars().nth(LONG_LINE).is_some()
}

/// Runs of letters and digits, and each other character by itself.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = text
            .find(|letter: char| !letter.is_alphanumeric())
            .unwrap_or(text.len());
        let (word, rest) = text.split_at(end.max(first.len_utf8()));
        words.push(word);
        text = rest;
    }
    words
}

/// Unchanged text, of which only the ends that touch a change are kept.
fn context(text: &str, follows_change: bool, precedes_change: bool) -> String {
    let head = if follows_change {
        first(text, CONTEXT)
    } else {
        ""
    };
    let tail = if precedes_change {
        last(text, CONTEXT)
    } else {
        ""
    };
    if head.len() + tail.len() >= text.len() {
        text.to_owned()
    } else {
        format!("{head}…{tail}")
    }
}

fn cut_end(text: &str, most: usize) -> String {
    let kept = first(text, most);
    if kept.len() == text.len() {
        text.to_owned()
    } else {
        format!("{kept}…")
    }
}

/// Changed text, which says how much of it is left out.
pub fn cut_middle(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most + CONTEXT {
        return text.to_owned();
    }
    let (head, tail) = (first(text, most - CONTEXT), last(text, CONTEXT));
    format!("{head}…({} characters)…{tail}", length - most)
}

fn first(text: &str, characters: usize) -> &str {
    text.char_indices()
        .nth(characters)
        .map_or(text, |(at, _)| &text[..at])
}

fn last(text: &str, characters: usize) -> &str {
    text.char_indices()
        .nth_back(characters - 1)
        .map_or(text, |(at, _)| &text[at..])
}
