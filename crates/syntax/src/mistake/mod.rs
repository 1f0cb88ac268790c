//! The wording of syntax errors: what was found, where, and what to write instead.
//!
//! A mark from the grammar is first compared with the [`habit`]s that people bring from other languages, and only
//! then described by what was [`expected`] in its place.

mod brace;
mod expected;
mod habit;
mod literal;
mod rules;

use std::ops::Range;

pub use literal::{bad_escape, bad_interpolation, bad_number};
pub use rules::{
    bad_field, chained_comparison, computed_import, crowded_comprehension, not_a_function,
    reserved_name, too_deep, too_tall,
};

use super::lines;
use super::tree::{Node, Rule, Tree};
use kst_core::{Diagnostic, Source, Span};

/// How much of a line is looked at to recognise a mistake.
const LONGEST_LOOK: usize = 300;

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

pub struct Scene<'a> {
    source: &'a Source,
    tree: &'a Tree,
    /// The source with its secrets concealed. Messages quote only this.
    text: &'a str,
    unit: Unit,
}

pub struct Finding {
    pub diagnostic: Diagnostic,
    /// The text up to this offset is part of the same mistake.
    pub reach: usize,
    /// The mistake may have hidden a brace from the grammar, or shown it one too many.
    pub upsets_braces: bool,
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostic,
            reach: 0,
            upsets_braces: false,
        }
    }
}

/// Explains a mark of the grammar. `parent` is the node that it leaves open, or follows.
pub fn explain(scene: &Scene, mark: Node, parent: Option<Node>) -> Finding {
    match (mark.rule, parent) {
        (Rule::stray_brace, _) => brace::stray(scene, mark),
        (Rule::unclosed_brace, Some(braces)) => brace::unclosed(scene, braces),
        (Rule::unterminated, Some(string)) => literal::unterminated(scene, string),
        _ => {
            let at = match mark.rule {
                Rule::unclosed => lines::skip_gap(scene.text, mark.start),
                _ => mark.start + lines::margin(&scene.text[mark.start..]).len(),
            };
            let mut finding = brace::misplaced_attribute(scene, mark)
                .or_else(|| habit::recognise(scene, at))
                .unwrap_or_else(|| expected::describe(scene, mark, at, parent).into());
            // Where no block follows, the lines indented under the mistake were probably meant as its contents.
            let opens_block =
                mark.rule == Rule::no_block && scene.text[mark.end..].starts_with('{');
            let ends_line = matches!(
                mark.rule,
                Rule::no_block
                    | Rule::no_body
                    | Rule::no_resource_name
                    | Rule::junk
                    | Rule::trailing
            );
            if ends_line && !opens_block {
                scene.take_in_indented_lines(&mut finding, at);
            }
            finding
        }
    }
}

/// `unless x { … }` and the like fit the grammar of a resource up to their body.
pub fn foreign_block(scene: &Scene) -> Option<Finding> {
    let mut finding = habit::opening(scene)?;
    scene.take_in_indented_lines(&mut finding, scene.unit.start);
    Some(finding)
}

impl<'a> Scene<'a> {
    pub fn new(source: &'a Source, tree: &'a Tree, unit: Unit) -> Self {
        Self {
            source,
            tree,
            text: source.printable(),
            unit,
        }
    }

    /// Widened to whole characters, because one that is concealed shows as several stars.
    fn span(&self, range: Range<usize>) -> Span {
        let text = &self.source.text;
        self.source
            .span(text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end))
    }

    fn rest_of_line(&self, offset: usize) -> &'a str {
        let rest = &self.text[offset..self.text.floor_char_boundary(offset + LONGEST_LOOK)];
        rest.lines()
            .next()
            .unwrap_or("")
            .trim_end_matches([' ', '\t', '\r'])
    }

    /// The word, string or sign at `offset`; nothing at the end of a line.
    fn token(&self, offset: usize) -> &'a str {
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
    fn token_span(&self, offset: usize) -> Span {
        match self.token(offset) {
            "" => {
                let end = self.text[..offset].trim_end().len();
                self.span(self.text.floor_char_boundary(end.saturating_sub(1))..end)
            }
            token => self.span(offset..offset + token.len()),
        }
    }

    /// What stands at `offset`, in words.
    fn found(&self, offset: usize) -> String {
        match self.token(offset) {
            "" if self.text[offset..].trim().is_empty() => "the end of the file".to_owned(),
            "" => "the end of the line".to_owned(),
            token if token.len() > 1 && token.starts_with(['"', '\'']) => "a string".to_owned(),
            token => format!("`{}`", &token[..token.floor_char_boundary(40)]),
        }
    }

    /// Extends a finding over the lines indented under the one at `offset`, and the brace that ends them.
    fn take_in_indented_lines(&self, finding: &mut Finding, offset: usize) {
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
            finding.upsets_braces |= line.contains(['{', '}']);
            if closes {
                break;
            }
        }
    }
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
