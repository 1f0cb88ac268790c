//! The output so far: lines, their indentation, and the comments between them.

use std::ops::Range;

use kst_core::Span;

use crate::lines::{self, skip_gap};
use crate::tree::Tree;

pub const INDENT: &str = "  ";

/// What the output ends in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    /// Nothing, or a bracket whose first item is still to come.
    Opening,
    Code,
    Comment,
}

pub struct Printer<'a> {
    pub text: &'a str,
    pub tree: &'a Tree,
    /// Those not printed yet.
    pub comments: &'a [Span],
    pub out: String,
    /// The indentation of the line being written.
    pub line_level: usize,
    /// The indentation of the line on which the current statement or item began.
    pub item_level: usize,
    pub state: Line,
}

impl Printer<'_> {
    pub fn write(&mut self, text: &str) {
        self.out.push_str(text);
        self.state = Line::Code;
    }

    pub fn new_line(&mut self, level: usize) {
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

    pub fn start_item(&mut self, offset: usize, level: usize) {
        self.comments_before(offset, level);
        self.spaced_line(offset, level);
        self.item_level = level;
    }

    /// Prints the comments that come before `offset`. One that followed code on its line still does.
    pub fn comments_before(&mut self, offset: usize, level: usize) {
        while let Some((comment, rest)) = self.comments.split_first()
            && self.has_comment_before(offset)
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
    pub fn continue_below(&mut self, offset: usize) {
        self.comments_before(offset, self.item_level + 1);
        self.new_line(self.item_level + 1);
    }

    /// A space, or a line break if the author had one between the two.
    pub fn space_between(&mut self, left: Span, right: Span) {
        if self.spans_lines(left.range().end..right.range().start) {
            self.continue_below(right.range().start);
        } else {
            self.write(" ");
        }
    }

    pub fn has_comment_before(&self, offset: usize) -> bool {
        self.comments
            .first()
            .is_some_and(|comment| comment.range().start < offset)
    }

    pub fn spans_lines(&self, range: Range<usize>) -> bool {
        self.text.get(range).is_some_and(|text| text.contains('\n'))
    }

    pub fn follows_blank_line(&self, offset: usize) -> bool {
        self.text[..offset]
            .bytes()
            .rev()
            .take_while(u8::is_ascii_whitespace)
            .filter(|byte| *byte == b'\n')
            .count()
            > 1
    }

    /// The `else` after the brace that ends at `offset`: on the same line, unless a comment comes between.
    pub fn else_after(&mut self, offset: usize, level: usize) {
        let keyword = skip_gap(self.text, offset);
        if self.has_comment_before(keyword) {
            self.comments_before(keyword, level);
            self.new_line(level);
        } else {
            self.write(" ");
        }
        self.write("else ");
    }

    /// One space, however many have been written.
    pub fn space(&mut self) {
        if !self.out.ends_with(' ') {
            self.write(" ");
        }
    }
}
