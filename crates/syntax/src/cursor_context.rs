//! What may be written at a place in a file, which need not be free of errors. For editors.

use kst_core::Source;

use super::tree::{Node, Rule, Tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CursorContext {
    Comment,
    /// The text of the string whose quotes are at these offsets, the second past its end.
    Text {
        start: usize,
        end: usize,
    },
    /// The first word of a statement.
    Statement,
    /// The name of an attribute.
    Attribute,
    /// The key of a map entry.
    Key,
    /// A name that is being declared.
    NewName,
    Type,
    Value,
}

/// The context of the character at `offset`.
pub fn cursor_context(source: &Source, offset: usize) -> CursorContext {
    let tree = Tree::new(source);
    if tree
        .comments
        .iter()
        .any(|comment| comment.range().contains(&offset))
    {
        return CursorContext::Comment;
    }
    let holds = |node: &Node| node.range().contains(&offset);
    let path: Vec<_> = std::iter::successors(tree.roots().find(holds), |node| {
        node.children.clone().find(holds)
    })
    .collect();
    let opens_item = || {
        source.text[..offset]
            .trim_end_matches([' ', '\t'])
            .ends_with(['{', ',', '\n'])
    };
    let mut outwards = path.iter().rev().peekable();
    let is_name = path
        .last()
        .is_some_and(|node| node.rule == Rule::word && node.start == offset);
    while let Some(node) = outwards.next() {
        let is_first_part = is_name
            && node
                .children
                .peek()
                .is_some_and(|first| first.start == offset);
        return match node.rule {
            rule if rule.quotes().is_some() => CursorContext::Text {
                start: node.start,
                end: node.end,
            },
            _ if node.start == offset
                && outwards
                    .peek()
                    .is_none_or(|parent| parent.rule == Rule::block) =>
            {
                CursorContext::Statement
            }
            Rule::body if opens_item() => CursorContext::Attribute,
            Rule::map if opens_item() => CursorContext::Key,
            Rule::type_expression => CursorContext::Type,
            Rule::loop_names | Rule::junk_parameter | Rule::import_statement => {
                CursorContext::NewName
            }
            Rule::let_statement
            | Rule::output_statement
            | Rule::state_statement
            | Rule::kind_statement
            | Rule::fn_statement
            | Rule::type_statement
            | Rule::parameter
                if is_first_part =>
            {
                CursorContext::NewName
            }
            Rule::interpolation | Rule::body | Rule::map | Rule::parameter | Rule::block => {
                CursorContext::Value
            }
            _ => continue,
        };
    }
    CursorContext::Value
}
