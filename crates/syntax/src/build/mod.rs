//! From the grammar's tree to the syntax tree. Decides which marks in it are mistakes of their own, and which only
//! follow from an earlier one; the wording is in [`mistake`](super::mistake).
//!
//! Each file uses only those before it: `recovery`, `builder`, `string`, `expression`, `types`, `statement`.

mod builder;
mod expression;
mod recovery;
mod statement;
mod string;
mod types;

use kst_core::{Diagnostic, Source};

use super::ast::File;
use super::mistake;
use super::tree::{Rule, Tree};
use builder::Builder;

pub fn file(source: &Source, tree: &Tree) -> (File, Vec<Diagnostic>) {
    let mut builder = Builder::new(source, tree);
    // Past this mark the grammar read nothing, so every bracket around it looks unclosed.
    if let Some(mark) = tree
        .roots()
        .flattened()
        .find(|node| node.rule == Rule::too_deep)
    {
        builder.fail(mark.start, |context| mistake::too_deep(context, mark));
    }
    let statements = builder.statements(&mut tree.roots());
    (
        File {
            statements,
            comments: tree.comments.clone(),
        },
        builder.recovery.into_errors(),
    )
}
