//! The text around a mistake, and what is found in it.

use std::ops::Range;

use kst_core::{Diagnostic, Source, Span};

use crate::lines;
use crate::tree::Tree;

/// How much of a line is looked at to recognise a mistake.
pub const LONGEST_LOOK: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Statement,
    Attribute,
    /// Of a map.
    Entry,
    Parameter,
}

/// The stretch of text at which parsing recovers.
#[derive(Debug, Clone, Copy)]
pub struct Unit {
    pub place: Place,
    pub start: usize,
}

pub struct Context<'a> {
    pub source: &'a Source,
    pub tree: &'a Tree,
    /// The source with its secrets concealed. Messages quote only this.
    pub text: &'a str,
    pub unit: Unit,
}

pub struct Finding {
    pub diagnostic: Diagnostic,
    /// The text up to this offset is part of the same mistake.
    pub reach: usize,
    /// The mistake may have hidden a brace from the grammar, or shown it one too many.
    pub unbalances_braces: bool,
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostic,
            reach: 0,
            unbalances_braces: false,
        }
    }
}

impl<'a> Context<'a> {
    pub fn new(source: &'a Source, tree: &'a Tree, unit: Unit) -> Self {
        Self {
            source,
            tree,
            text: source.printable(),
            unit,
        }
    }

    /// Widened to whole characters, because one that is concealed shows as several stars.
    pub fn span(&self, range: Range<usize>) -> Span {
        let text = &self.source.text;
        self.source
            .span(text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end))
    }

    pub fn rest_of_line(&self, offset: usize) -> &'a str {
        let rest = &self.text[offset..self.text.floor_char_boundary(offset + LONGEST_LOOK)];
        rest.lines()
            .next()
            .unwrap_or("")
            .trim_end_matches([' ', '\t', '\r'])
    }

    /// The word, string or sign at `offset`; nothing at the end of a line.
    pub fn token(&self, offset: usize) -> &'a str {
        let rest = self.rest_of_line(offset);
        let length = match rest.chars().next() {
            None | Some('#') => 0,
            Some(quote @ ('"' | '\'')) => rest[1..].find(quote).map_or(1, |inner| inner + 2),
            Some(first) if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            Some(sign) => sign.len_utf8(),
        };
        &rest[..length]
    }

    /// The token at `offset`, or the last character before it when the line ends there.
    pub fn token_span(&self, offset: usize) -> Span {
        match self.token(offset) {
            "" => {
                let end = self.text[..offset].trim_end().len();
                self.span(self.text.floor_char_boundary(end.saturating_sub(1))..end)
            }
            token => self.span(offset..offset + token.len()),
        }
    }

    /// What stands at `offset`, in words.
    pub fn found(&self, offset: usize) -> String {
        match self.token(offset) {
            "" if self.text[offset..].trim().is_empty() => "the end of the file".to_owned(),
            "" => "the end of the line".to_owned(),
            token if token.len() > 1 && token.starts_with(['"', '\'']) => "a string".to_owned(),
            token => format!("`{}`", &token[..token.floor_char_boundary(40)]),
        }
    }

    /// Extends a finding over the lines indented under the one at `offset`, and the brace that ends them.
    pub fn extend_over_indented_lines(&self, finding: &mut Finding, offset: usize) {
        let own = lines::indentation(self.source, offset);
        for (start, line) in
            lines::after(self.source, offset).filter(|(_, line)| !line.trim().is_empty())
        {
            let indentation = lines::margin(line).len();
            let closes = indentation == own && line.trim_start().starts_with('}');
            if indentation <= own && !closes {
                break;
            }
            finding.reach = finding.reach.max(start + line.len() + 1);
            finding.unbalances_braces |= line.contains(['{', '}']);
            if closes {
                break;
            }
        }
    }
}

pub fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
