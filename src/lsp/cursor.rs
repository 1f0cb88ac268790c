//! The word at the cursor and what leads up to it, read from the text so that half-typed code is understood.

use std::ops::Range;

use kst_core::Source;
use kst_syntax::{CursorContext, cursor_context};

/// Stands in for a word that has not been begun, so that the grammar has something to place.
pub const PLACEHOLDER: &str = "x";

/// One step on the way to the word: `k8s` and `server["main"]` in `k8s.server["main"].unit`.
#[derive(Debug)]
pub struct Step<'a> {
    pub name: &'a str,
    pub is_indexed: bool,
}

#[derive(Debug)]
pub struct Cursor<'a> {
    /// The word; in a string, all of its text.
    pub range: Range<usize>,
    /// For a string, the reference that it is the name in.
    pub path: Vec<Step<'a>>,
    /// Where the path starts.
    pub start: usize,
    pub context: CursorContext,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Source, offset: usize) -> Self {
        let text = source.text.as_str();
        let word = word_around(text, offset);
        let inner = cursor_context(source, word.start);
        if let CursorContext::Text { start, end } = inner {
            let quote = &text[start..=start];
            let range = start + 1..(end - usize::from(text[..end].ends_with(quote))).max(start + 1);
            let (path, start) = match text[..start].strip_suffix('[') {
                Some(before) => path_ending(before),
                None => (Vec::new(), start),
            };
            return Self {
                range,
                path,
                start,
                context: inner,
            };
        }
        let (path, start) = text[..word.start]
            .strip_suffix('.')
            .map_or((Vec::new(), word.start), path_ending);
        let outer = if start == word.start || inner == CursorContext::Comment {
            inner
        } else {
            cursor_context(source, start)
        };
        Self {
            range: word,
            path,
            start,
            context: outer,
        }
    }
}

pub fn word_around(text: &str, offset: usize) -> Range<usize> {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    text[..offset].trim_end_matches(is_word).len()
        ..text.len() - text[offset..].trim_start_matches(is_word).len()
}

/// The steps that `text` ends in, and where they start. Where a step is no name, the path is one that leads nowhere.
fn path_ending(mut text: &str) -> (Vec<Step<'_>>, usize) {
    let mut path = Vec::new();
    loop {
        // The field of another host's resource: `(ca["x"] at master).pem`.
        if let Some((reference, _)) = text
            .strip_suffix(')')
            .and_then(|inside| last_line(inside).rsplit_once("] at "))
        {
            text = &text[..text.len() - last_line(text).len() + reference.len() + 1];
        }
        let named = without_index(text);
        let name = word_around(named, named.len());
        path.insert(
            0,
            Step {
                name: &named[name.clone()],
                is_indexed: named.len() < text.len(),
            },
        );
        match named[..name.start].strip_suffix('.') {
            Some(before) if !name.is_empty() && path.len() < kst_core::limits::NESTING => {
                text = before
            }
            _ => return (path, name.start),
        }
    }
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or(text)
}

fn without_index(text: &str) -> &str {
    let mut depth = 0_usize;
    for (at, character) in text
        .char_indices()
        .rev()
        .take_while(|_| text.ends_with(']'))
    {
        match character {
            ']' => depth += 1,
            '[' if depth == 1 => return &text[..at],
            '[' => depth -= 1,
            '\n' => break,
            _ => {}
        }
    }
    text
}
