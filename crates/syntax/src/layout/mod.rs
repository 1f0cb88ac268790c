//! The canonical layout of a file without syntax errors.
//!
//! Spacing, indentation, commas and alignment are fixed. Whether brackets stay on one line or get a line for each item
//! follows the author, as do single blank lines and breaks after an operator. Literals are copied as written.

mod expression;
mod sequence;
mod statement;
mod types;

use std::ops::Range;

use kst_core::Span;

use super::ast::File;
use super::lines;
use super::tree::Tree;

const INDENT: &str = "  ";

pub fn file(text: &str, tree: &Tree, file: &File) -> String {
    let out = String::with_capacity(text.len());
    let mut printer = Printer {
        text,
        tree,
        comments: &file.comments,
        out,
        line_level: 0,
        item_level: 0,
        state: Line::Opening,
    };
    for statement in &file.statements {
        printer.start_item(statement.span.range().start, 0);
        printer.statement(statement);
    }
    printer.comments_before(text.len(), 0);
    if !printer.out.is_empty() {
        printer.out.push('\n');
    }
    printer.out
}

/// What the output ends in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    /// Nothing, or a bracket whose first item is still to come.
    Opening,
    Code,
    Comment,
}

struct Printer<'a> {
    text: &'a str,
    tree: &'a Tree,
    /// Those not printed yet.
    comments: &'a [Span],
    out: String,
    /// The indentation of the line being written.
    line_level: usize,
    /// The indentation of the line on which the current statement or item began.
    item_level: usize,
    state: Line,
}

impl Printer<'_> {
    fn write(&mut self, text: &str) {
        self.out.push_str(text);
        self.state = Line::Code;
    }

    fn new_line(&mut self, level: usize) {
        self.out.truncate(self.out.trim_end_matches(' ').len());
        if !self.out.is_empty() {
            self.out.push('\n');
        }
        self.out.extend(std::iter::repeat_n(INDENT, level));
        self.line_level = level;
    }

    /// A new line for what stands at `offset`, after a blank one if the author left any there.
    fn spaced_line(&mut self, offset: usize, level: usize) {
        if self.state != Line::Opening && self.follows_blank_line(offset) {
            self.new_line(0);
        }
        self.new_line(level);
    }

    fn start_item(&mut self, offset: usize, level: usize) {
        self.comments_before(offset, level);
        self.spaced_line(offset, level);
        self.item_level = level;
    }

    /// Prints the comments that come before `offset`. One that followed code on its line still does.
    fn comments_before(&mut self, offset: usize, level: usize) {
        while let Some((comment, rest)) = self
            .comments
            .split_first()
            .filter(|_| self.has_comment_before(offset))
        {
            self.comments = rest;
            let range = comment.range();
            if self.state == Line::Comment
                || self.out.is_empty()
                || lines::starts_line(self.text, range.start)
            {
                self.spaced_line(range.start, level);
            } else {
                self.out.truncate(self.out.trim_end_matches(' ').len());
                self.out.push(' ');
            }
            self.out.push_str(&self.text[range]);
            self.state = Line::Comment;
        }
    }

    /// Goes on with the current item on a new line, in front of what stands at `offset`.
    fn continue_below(&mut self, offset: usize) {
        self.comments_before(offset, self.item_level + 1);
        self.new_line(self.item_level + 1);
    }

    /// A space, or a line break if the author had one between the two.
    fn space_between(&mut self, left: Span, right: Span) {
        if self.spans_lines(left.range().end..right.range().start) {
            self.continue_below(right.range().start);
        } else {
            self.write(" ");
        }
    }

    fn has_comment_before(&self, offset: usize) -> bool {
        self.comments
            .first()
            .is_some_and(|comment| comment.range().start < offset)
    }

    fn spans_lines(&self, range: Range<usize>) -> bool {
        self.text.get(range).is_some_and(|text| text.contains('\n'))
    }

    fn follows_blank_line(&self, offset: usize) -> bool {
        self.text[..offset]
            .bytes()
            .rev()
            .take_while(u8::is_ascii_whitespace)
            .filter(|byte| *byte == b'\n')
            .count()
            > 1
    }
}
