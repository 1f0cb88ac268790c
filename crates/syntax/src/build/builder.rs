//! The state of a build, and the steps that all constructs share.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use kst_core::{Diagnostic, Source, Span};

use super::recovery::Recovery;
use crate::ast::{Expr, ExprKind, Name, Qualified};
use crate::mistake::{self, Context, Finding, Place, Unit};
use crate::tree::{Node, Nodes, Rule, Tree};

pub struct Builder<'a> {
    pub source: &'a Source,
    pub tree: &'a Tree,
    pub recovery: Recovery,
    /// The statement, attribute, map entry or parameter being built.
    pub unit: Unit,
    /// The blocks around the statement being built.
    pub depth: usize,
    /// The height of the tallest expression finished inside the brackets being built.
    pub tallest: usize,
    pub has_imports: bool,
    /// A file repeats few words many times, so each is allocated once.
    words: HashSet<Arc<str>>,
}

impl<'a> Builder<'a> {
    pub fn new(source: &'a Source, tree: &'a Tree) -> Self {
        let unit = Unit {
            place: Place::Statement,
            start: 0,
        };
        Self {
            source,
            tree,
            recovery: Recovery::default(),
            unit,
            depth: 0,
            tallest: 0,
            has_imports: tree.roots().any(|node| node.rule == Rule::import_statement),
            words: HashSet::default(),
        }
    }

    pub fn text(&self, node: Node) -> &'a str {
        &self.source.text[node.range()]
    }

    pub fn span(&self, node: Node) -> Span {
        self.source.span(node.range())
    }

    pub fn intern(&mut self, word: &str) -> Arc<str> {
        if let Some(known) = self.words.get(word) {
            return known.clone();
        }
        let new = Arc::<str>::from(word);
        self.words.insert(new.clone());
        new
    }

    pub fn name(&mut self, node: Node) -> Name {
        let word = Node {
            start: node.start + usize::from(node.rule == Rule::field),
            ..node
        };
        Name {
            text: self.intern(self.text(word)),
            span: self.span(word),
        }
    }

    pub fn field_name(&mut self, field: Node) -> Option<Name> {
        let name = self.name(field);
        if name.text.starts_with(|c: char| !c.is_ascii_digit()) {
            return Some(name);
        }
        self.fail(field.start, |context| mistake::bad_field(context, field));
        None
    }

    /// `name` or `module.name`.
    pub fn qualified(&mut self, nodes: &mut Nodes) -> Option<Qualified> {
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

    pub fn broken(&self, range: Range<usize>) -> Arc<Expr> {
        Arc::new(Expr {
            kind: ExprKind::Broken,
            span: self.source.span(range),
        })
    }

    /// The next node if it is of this rule. Marks before it are reported.
    pub fn expect<'t>(&mut self, nodes: &mut Nodes<'t>, rule: Rule) -> Option<Node<'t>> {
        self.marks(nodes);
        nodes.next_of(rule)
    }

    /// Builds one unit of recovery. A mistake in it silences the rest of it, and nothing outside it.
    pub fn unit<T>(&mut self, place: Place, start: usize, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.unit, Unit { place, start });
        let failed = self.recovery.unit_failed;
        let built = build(self);
        self.unit = outer;
        self.recovery.unit_failed = failed;
        built
    }

    /// Builds a block, whose mistakes are its own whatever went wrong in the line that opens it.
    pub fn isolated<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let failed = std::mem::take(&mut self.recovery.unit_failed);
        let built = build(self);
        self.recovery.unit_failed = failed;
        built
    }

    /// Reports the marks at the front of `nodes`, short of those that belong to the next unit or to the enclosing one.
    pub fn marks(&mut self, nodes: &mut Nodes) {
        let own = |rule: Rule| {
            use Rule::{
                junk, junk_parameter, no_value, stray_brace, unclosed, unclosed_brace, unterminated,
            };
            rule.is_mistake()
                && !matches!(
                    rule,
                    junk | junk_parameter
                        | no_value
                        | stray_brace
                        | unclosed
                        | unclosed_brace
                        | unterminated
                )
        };
        while let Some(mark) = nodes.next_if(own) {
            self.mark(mark, None);
        }
    }

    /// Reports why `brackets` do not end where they should, if they do not. `rest` is what is left of their children.
    pub fn close(&mut self, brackets: Node, rest: Nodes) {
        for mark in rest.filter(|node| node.rule.is_mistake()) {
            self.mark(mark, Some(brackets));
        }
    }

    pub fn mark(&mut self, mark: Node, parent: Option<Node>) {
        let about_braces = matches!(mark.rule, Rule::unclosed_brace | Rule::stray_brace);
        if !(about_braces && self.recovery.braces_unreliable) {
            self.fail(mark.start, |context| {
                mistake::explain(context, mark, parent)
            });
        }
        self.recovery.unit_failed = true;
    }

    /// Reports a mistake after which the rest of the unit cannot be trusted.
    pub fn fail(&mut self, offset: usize, explain: impl FnOnce(&Context) -> Finding) {
        self.fail_if(offset, |context| Some(explain(context)));
        self.recovery.unit_failed = true;
    }

    /// The same, for what may turn out to be no mistake.
    pub fn fail_if(&mut self, offset: usize, explain: impl FnOnce(&Context) -> Option<Finding>) {
        if self.recovery.accepts(offset)
            && let Some(finding) = explain(&Context::new(self.source, self.tree, self.unit))
        {
            self.recovery.fail(finding);
        }
    }

    /// Reports a mistake that leaves the text around it readable.
    pub fn report(&mut self, offset: usize, explain: impl FnOnce(&Context) -> Diagnostic) {
        if self.recovery.accepts(offset) {
            self.recovery
                .report(explain(&Context::new(self.source, self.tree, self.unit)));
        }
    }
}
