//! From the grammar's tree to the syntax tree. Decides which marks in it are mistakes of their own, and which only
//! follow from an earlier one; the wording is in [`mistake`](super::mistake).

mod expression;
mod recovery;
mod statement;
mod string;
mod types;

use std::ops::Range;
use std::sync::Arc;

use kst_core::{Diagnostic, Source, Span};

use super::ast::{Expr, ExprKind, File, Name, Qualified};
use super::mistake::{self, Place, Unit};
use super::tree::{Node, Nodes, Rule, Tree};
use recovery::Recovery;

pub fn file(source: &Source, tree: &Tree) -> (File, Vec<Diagnostic>) {
    let unit = Unit {
        place: Place::Statement,
        start: 0,
    };
    let mut builder = Builder {
        source,
        tree,
        recovery: Recovery::default(),
        unit,
        depth: 0,
        tallest: 0,
    };
    // Past this mark the grammar read nothing, so every bracket around it looks unclosed.
    if let Some(mark) = tree
        .roots()
        .flattened()
        .find(|node| node.rule == Rule::too_deep)
    {
        builder.derail(mark.start, |scene| mistake::too_deep(scene, mark));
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

struct Builder<'a> {
    source: &'a Source,
    tree: &'a Tree,
    recovery: Recovery,
    /// The statement, attribute, map entry or parameter being built.
    unit: Unit,
    /// The blocks around the statement being built.
    depth: usize,
    /// The height of the tallest expression finished inside the brackets being built.
    tallest: usize,
}

impl<'a> Builder<'a> {
    fn text(&self, node: Node) -> &'a str {
        &self.source.text[node.range()]
    }

    fn span(&self, node: Node) -> Span {
        self.source.span(node.range())
    }

    fn name(&self, node: Node) -> Name {
        let start = node.start + usize::from(node.rule == Rule::field);
        Name {
            text: self.source.text[start..node.end].into(),
            span: self.source.span(start..node.end),
        }
    }

    fn broken(&self, range: Range<usize>) -> Arc<Expr> {
        Arc::new(Expr {
            kind: ExprKind::Broken,
            span: self.source.span(range),
        })
    }

    /// The next node if it is of this rule. Marks before it are reported.
    fn expect<'t>(&mut self, nodes: &mut Nodes<'t>, rule: Rule) -> Option<Node<'t>> {
        self.marks(nodes);
        nodes.next_of(rule)
    }

    /// `name` or `module.name`.
    fn qualified(&mut self, nodes: &mut Nodes) -> Option<Qualified> {
        let first = self.name(nodes.next_of(Rule::word)?);
        Some(match nodes.next_of(Rule::field) {
            Some(field) => Qualified {
                module: Some(first),
                name: self.field_name(field)?,
            },
            None => Qualified {
                module: None,
                name: first,
            },
        })
    }
}
