//! From text to a syntax tree and back. Knows nothing of what the statements mean.
//!
//! `grammar/kst.pest` turns any text into a [`tree`], with marks where the text does not fit. [`build`] makes the
//! [`ast`] from that and asks [`mistake`] to explain each mark.

pub mod ast;
mod build;
mod conceal;
mod lines;
mod mistake;
mod operator;
mod tree;

pub use lines::doc_above;

use crate::base::{Diagnostic, Source};

/// The file's tree and every syntax error in it, in order. What does not parse becomes a `Broken` node.
///
/// Also conceals the strings inside `secret(…)`, so that no later error quotes them.
pub fn parse(source: &Source) -> (ast::File, Vec<Diagnostic>) {
    let tree = tree::Tree::new(source);
    conceal::secrets(source, &tree);
    build::file(source, &tree)
}
