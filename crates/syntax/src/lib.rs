//! From text to a syntax tree and back. Knows nothing of what the statements mean.
//!
//! The [`parser`], which is compiled from `grammar/kst.pest`, turns any text into a [`tree`], with marks where the text
//! does not fit. [`build`] makes the [`ast`] from that and asks [`mistake`] to explain each mark. [`layout`] prints the
//! result again.

pub mod ast;
mod build;
mod conceal;
mod cursor_context;
mod layout;
mod lines;
pub mod literal;
mod long_string;
mod mistake;
mod operator;
mod parser;
mod parts;
mod tree;

pub use cursor_context::{CursorContext, cursor_context};
pub use lines::doc_above;
pub use parser::{Match, Rule, matches};

use kst_core::{Diagnostic, Source, SourceMap};

/// The file's tree and every syntax error in it, in order. What does not parse becomes a `Broken` node.
///
/// Also conceals the strings inside `secret(…)`, so that no later error quotes them.
pub fn parse(source: &Source) -> (ast::File, Vec<Diagnostic>) {
    read(source, &tree::Tree::new(source))
}

/// The file in the canonical layout, or its syntax errors.
pub fn format(source: &Source) -> Result<String, Vec<Diagnostic>> {
    let tree = tree::Tree::new(source);
    let (file, errors) = read(source, &tree);
    if !errors.is_empty() {
        return Err(errors);
    }
    let formatted = layout::file(&source.text, &tree, &file);
    let comments = file.comments.len();
    drop((tree, file));
    if formatted != source.text {
        // The result replaces the user's file, so a fault in the layout must not get that far.
        let (again, errors) = parse(&SourceMap::default().add(&source.path, formatted.clone()));
        if !errors.is_empty() || again.comments.len() != comments {
            let message = format!("formatting would damage {}", source.path.display());
            return Err(vec![
                Diagnostic::error(message).help("this is a fault in kst; please report it"),
            ]);
        }
    }
    Ok(formatted)
}

fn read(source: &Source, tree: &tree::Tree) -> (ast::File, Vec<Diagnostic>) {
    conceal::secrets(source, tree);
    build::file(source, tree)
}
