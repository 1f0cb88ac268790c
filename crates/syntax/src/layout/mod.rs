//! The canonical layout of a file without syntax errors.
//!
//! Spacing, indentation, commas and alignment are fixed. Whether brackets stay on one line or get a line for each item
//! follows the author, as do single blank lines and breaks after an operator. Literals are copied as written.

mod expression;
mod printer;
mod sequence;
mod statement;
mod types;

use super::ast::File;
use super::tree::Tree;
use printer::{Line, Printer};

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
