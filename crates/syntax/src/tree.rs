//! The grammar's matches as a tree, with the comments set aside.

use std::ops::Range;

use kst_core::{Source, Span};

pub use crate::parser::Rule;
use crate::parser::{self, Match};

pub struct Tree {
    matches: Vec<Match>,
    pub comments: Vec<Span>,
}

impl Tree {
    pub fn new(source: &Source) -> Self {
        let mut matches = parser::matches(&source.text);
        let mut indexes = Vec::new();
        let mut comments = Vec::new();
        for (index, found) in matches.iter().enumerate() {
            if found.rule == Rule::comment {
                let start = found.start as usize;
                let length = source.text[start..found.end as usize].trim_end().len();
                indexes.push(index);
                comments.push(source.span(start..start + length));
            }
        }
        if !comments.is_empty() {
            let comments_up_to = |last: usize| indexes.partition_point(|index| *index <= last);
            for (index, found) in matches.iter_mut().enumerate() {
                let inside =
                    comments_up_to(index + found.descendants as usize) - comments_up_to(index);
                found.descendants -= inside as u32;
            }
            matches.retain(|found| found.rule != Rule::comment);
        }
        Self { matches, comments }
    }

    pub fn roots(&self) -> Nodes<'_> {
        Nodes(&self.matches)
    }

    /// The outermost node that starts at `offset`.
    pub fn node_at(&self, offset: u32) -> Option<Node<'_>> {
        Nodes(&self.matches[self.matches.partition_point(|found| found.start < offset)..]).next()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Node<'t> {
    pub rule: Rule,
    pub start: usize,
    pub end: usize,
    pub children: Nodes<'t>,
}

impl Node<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }
}

/// Siblings, from left to right.
#[derive(Debug, Clone, Copy)]
pub struct Nodes<'t>(&'t [Match]);

impl<'t> Nodes<'t> {
    pub fn peek(&self) -> Option<Node<'t>> {
        self.clone().next()
    }

    pub fn next_if(&mut self, wanted: impl FnOnce(Rule) -> bool) -> Option<Node<'t>> {
        if wanted(self.0.first()?.rule) {
            self.next()
        } else {
            None
        }
    }

    pub fn next_of(&mut self, rule: Rule) -> Option<Node<'t>> {
        self.next_if(|next| next == rule)
    }

    /// These nodes and all that they hold, in the order of the text.
    pub fn flattened(self) -> impl Iterator<Item = Node<'t>> {
        (0..self.0.len()).filter_map(move |index| Nodes(&self.0[index..]).next())
    }
}

impl<'t> Iterator for Nodes<'t> {
    type Item = Node<'t>;

    fn next(&mut self) -> Option<Node<'t>> {
        let (found, rest) = self.0.split_first()?;
        let (inside, after) = rest.split_at_checked(found.descendants as usize)?;
        self.0 = after;
        Some(Node {
            rule: found.rule,
            start: found.start as usize,
            end: found.end as usize,
            children: Nodes(inside),
        })
    }
}

impl Rule {
    /// Whether this marks a place where the text stopped fitting the grammar.
    pub fn is_mistake(self) -> bool {
        use Rule::*;
        matches!(
            self,
            no_value
                | no_name
                | no_equals
                | no_in
                | no_type
                | no_else
                | no_message
                | no_path
                | no_resource_name
                | no_body
                | no_block
                | unterminated
                | unclosed
                | unclosed_brace
                | unclosed_interpolation
                | stray_brace
                | too_deep
                | foreign_else_if
                | junk
                | trailing
                | junk_parameter
                | trailing_parameter
        )
    }

    /// The quotes around a string of this kind.
    pub fn quotes(self) -> Option<&'static str> {
        match self {
            Rule::plain_string | Rule::short_string => Some("\""),
            Rule::raw_string => Some("'"),
            Rule::long_string => Some("\"\"\""),
            Rule::long_raw_string => Some("'''"),
            _ => None,
        }
    }
}
