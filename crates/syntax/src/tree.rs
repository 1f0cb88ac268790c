//! The grammar's output, repacked: a fifth of the size of pest's tokens, without comments, and cheap to walk.

use std::ops::Range;

use kst_core::{Source, Span};
use pest::{Parser, Token};

#[derive(pest_derive::Parser)]
#[grammar = "../../../grammar/kst.pest"]
struct Grammar;

#[derive(Debug, Clone, Copy)]
struct Entry {
    rule: Rule,
    start: u32,
    end: u32,
    /// How many of the entries that follow lie inside this one.
    descendants: u32,
}

pub struct Tree {
    entries: Vec<Entry>,
    pub comments: Vec<Span>,
}

impl Tree {
    pub fn new(source: &Source) -> Self {
        let mut tree = Self {
            entries: Vec::new(),
            comments: Vec::new(),
        };
        let Ok(pairs) = Grammar::parse(Rule::file, &source.text) else {
            // The grammar accepts everything, so pest has run out of stack.
            tree.entries.push(Entry {
                rule: Rule::too_deep,
                start: 0,
                end: 0,
                descendants: 0,
            });
            return tree;
        };
        let mut open = Vec::new();
        let mut comment_start = 0;
        for token in pairs.tokens() {
            match token {
                Token::Start {
                    rule: Rule::EOI, ..
                }
                | Token::End {
                    rule: Rule::EOI, ..
                } => {}
                Token::Start {
                    rule: Rule::comment,
                    pos,
                } => comment_start = pos.pos(),
                Token::End {
                    rule: Rule::comment,
                    pos,
                } => {
                    let length = source.text[comment_start..pos.pos()].trim_end().len();
                    tree.comments
                        .push(source.span(comment_start..comment_start + length));
                }
                Token::Start { rule, pos } => {
                    open.push(tree.entries.len());
                    tree.entries.push(Entry {
                        rule,
                        start: pos.pos() as u32,
                        end: 0,
                        descendants: 0,
                    });
                }
                Token::End { pos, .. } => {
                    if let Some([entry, inside @ ..]) =
                        open.pop().and_then(|index| tree.entries.get_mut(index..))
                    {
                        entry.end = pos.pos() as u32;
                        entry.descendants = inside.len() as u32;
                    }
                }
            }
        }
        tree
    }

    pub fn roots(&self) -> Nodes<'_> {
        Nodes(&self.entries)
    }

    /// The outermost node that starts at `offset`.
    pub fn node_at(&self, offset: u32) -> Option<Node<'_>> {
        Nodes(&self.entries[self.entries.partition_point(|entry| entry.start < offset)..]).next()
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
pub struct Nodes<'t>(&'t [Entry]);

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
        let (entry, rest) = self.0.split_first()?;
        let (inside, after) = rest.split_at_checked(entry.descendants as usize)?;
        self.0 = after;
        Some(Node {
            rule: entry.rule,
            start: entry.start as usize,
            end: entry.end as usize,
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
