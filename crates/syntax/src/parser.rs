//! Runs the grammar over a text. `build.rs` compiles the rules; this file has the steps that they are made of.
//!
//! Each step takes the offset at which to match, and gives the offset after the match.

use std::ops::Range;

pub use rules::Rule;

#[allow(non_camel_case_types, unused_parens, clippy::all)]
mod rules {
    use super::Parser;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

/// A stretch of text that fits a rule.
#[derive(Debug, Clone, Copy)]
pub struct Match {
    pub rule: Rule,
    pub start: u32,
    pub end: u32,
    /// How many of the matches that follow lie inside this one.
    pub descendants: u32,
}

/// What the grammar finds in a text, each match before those inside it.
pub fn matches(text: &str) -> Vec<Match> {
    let mut parser = Parser {
        text,
        matches: Vec::new(),
        stack: 0,
    };
    let end = rules::file(&mut parser, 0);
    debug_assert_eq!(end, Some(text.len()), "the grammar accepts any text");
    parser.matches
}

struct Parser<'t> {
    text: &'t str,
    matches: Vec<Match>,
    /// The height of pest's stack, on which the grammar puts only empty strings.
    stack: usize,
}

#[derive(Clone, Copy)]
struct Checkpoint {
    matches: usize,
    stack: usize,
}

impl Parser<'_> {
    fn literal<const N: usize>(&self, at: usize, literal: &[u8; N]) -> Option<usize> {
        (self.text.as_bytes().get(at..)?.first_chunk() == Some(literal)).then_some(at + N)
    }

    fn byte(&self, at: usize, fits: impl Fn(u8) -> bool) -> Option<usize> {
        fits(*self.text.as_bytes().get(at)?).then_some(at + 1)
    }

    fn character(&self, at: usize) -> Option<usize> {
        Some(at + self.text.get(at..)?.chars().next()?.len_utf8())
    }

    fn end_of_text(&self, at: usize) -> Option<usize> {
        (at == self.text.len()).then_some(at)
    }

    fn skip_until(&self, at: usize, is_end: impl Fn(usize) -> bool) -> Option<usize> {
        (at..self.text.len())
            .find(|at| is_end(*at))
            .or(Some(self.text.len()))
    }

    fn push(&mut self, at: usize) -> Option<usize> {
        self.stack += 1;
        Some(at)
    }

    fn pop(&mut self, at: usize) -> Option<usize> {
        self.stack = self.stack.checked_sub(1)?;
        Some(at)
    }

    fn save(&self) -> Checkpoint {
        Checkpoint {
            matches: self.matches.len(),
            stack: self.stack,
        }
    }

    fn restore(&mut self, checkpoint: Checkpoint) {
        self.matches.truncate(checkpoint.matches);
        self.stack = checkpoint.stack;
    }

    /// Starts a match that may hold others, and gives its index.
    fn open(&mut self, rule: Rule, at: usize) -> usize {
        self.matches.push(Match {
            rule,
            start: at as u32,
            end: 0,
            descendants: 0,
        });
        self.matches.len() - 1
    }

    fn close(&mut self, index: usize, end: Option<usize>) -> Option<usize> {
        match (end, &mut self.matches[index..]) {
            (Some(end), [opened, inside @ ..]) => {
                opened.end = end as u32;
                opened.descendants = inside.len() as u32;
            }
            _ => self.matches.truncate(index),
        }
        end
    }

    /// Records the match of an atomic rule, in place of all that has matched since `checkpoint`.
    fn leaf(&mut self, checkpoint: Checkpoint, rule: Rule, range: Range<usize>) -> Option<usize> {
        self.matches.truncate(checkpoint.matches);
        self.matches.push(Match {
            rule,
            start: range.start as u32,
            end: range.end as u32,
            descendants: 0,
        });
        Some(range.end)
    }
}
