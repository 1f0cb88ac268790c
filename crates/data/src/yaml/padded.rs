//! The text that the parser is given, and the way back from its positions to the file's.
//!
//! YAML demands that lines inside brackets or quotes are indented past their key. Ansible and kubectl do not, and a
//! closing `]` at the margin is common. Leading space means nothing there, so such lines are padded for the parser.

use std::borrow::Cow;

use kst_core::limits;
use saphyr_parser::{Marker, Parser};

use super::quoting::closing_quote;

const PAD: usize = 32;

pub struct Padded<'a> {
    pub text: Cow<'a, str>,
    /// Where in the file a pad was put, in order.
    pads: Vec<usize>,
}

impl<'a> Padded<'a> {
    pub fn as_written(text: &'a str) -> Self {
        Self {
            text: text.into(),
            pads: Vec::new(),
        }
    }

    /// `None` if padding is not what the text lacks.
    pub fn repaired(text: &'a str) -> Option<Self> {
        let mut padded = Self::as_written(text);
        // Each repair starts the parser again, so the effort is bounded.
        let mut effort = 0;
        while let Some(error) = Parser::new_from_str(&padded.text).find_map(Result::err) {
            let at = Cursor::default().offset(&padded, *error.marker());
            let (before, after) = text.split_at_checked(at)?;
            let lines = match error.info() {
                "invalid indentation" | "invalid indentation in flow construct" => {
                    vec![before.rfind(['\n', '\r'])? + 1]
                }
                "invalid indentation in quoted scalar" => {
                    let breaks = quoted(after)?
                        .match_indices(['\n', '\r'])
                        .map(|(index, _)| at + index + 1);
                    breaks
                        .filter(|start| text.as_bytes().get(*start) != Some(&b'\n'))
                        .collect()
                }
                // The bracket or quote was never closed, which the first error shows best.
                problem if problem.contains("flow") || problem.contains("quoted") => return None,
                _ => break,
            };
            effort += at + PAD * (padded.pads.len() + lines.len()) + text.len() / 16;
            if effort > limits::DATA_BYTES || lines.is_empty() {
                return None;
            }
            padded.pads.extend(lines);
            padded.pads.sort_unstable();
            let (starts, ends) = (
                [&[0], &*padded.pads].concat(),
                [&*padded.pads, &[text.len()]].concat(),
            );
            let parts = starts
                .into_iter()
                .zip(ends)
                .map(|(start, end)| text.get(start..end));
            padded.text = parts
                .collect::<Option<Vec<_>>>()?
                .join(&" ".repeat(PAD))
                .into();
        }
        (!padded.pads.is_empty()).then_some(padded)
    }
}

/// The text up to the quote that closes the one it starts with, if that is in the same document.
fn quoted(text: &str) -> Option<&str> {
    text.get(..closing_quote(text)?)
        .filter(|inside| !inside.contains("\n---"))
}

/// The parser counts characters. This is the last position that it gave, since the next is always near.
#[derive(Default)]
pub struct Cursor {
    characters: usize,
    bytes: usize,
    pads: usize,
}

impl Cursor {
    /// The offset in the file.
    pub fn offset(&mut self, padded: &Padded, marker: Marker) -> usize {
        let (before, after) = padded.text.split_at_checked(self.bytes).unwrap_or_default();
        let distance = marker.index().abs_diff(self.characters);
        if marker.index() < self.characters {
            self.bytes -= before
                .chars()
                .rev()
                .take(distance)
                .map(char::len_utf8)
                .sum::<usize>();
        } else {
            self.bytes += after
                .chars()
                .take(distance)
                .map(char::len_utf8)
                .sum::<usize>();
        }
        self.characters = marker.index();

        let is_passed = |index: usize| {
            padded
                .pads
                .get(index)
                .is_some_and(|at| at + PAD * (index + 1) <= self.bytes)
        };
        while self.pads > 0 && !is_passed(self.pads - 1) {
            self.pads -= 1;
        }
        while is_passed(self.pads) {
            self.pads += 1;
        }
        (self.bytes - PAD * self.pads)
            .min(padded.pads.get(self.pads).copied().unwrap_or(usize::MAX))
    }
}
