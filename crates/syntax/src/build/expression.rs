//! Expressions: precedence, and the limit on how tall one may grow.

use std::sync::Arc;

use kst_core::{Span, duration, limits};

use super::builder::Builder;
use crate::ast::{BinaryOperator, Each, Expr, ExprKind, Name, Piece, UnaryOperator};
use crate::long_string;
use crate::mistake::{self, Place};
use crate::tree::{Node, Nodes, Rule};

/// Words that mean something else where a value is expected, and so cannot name one.
const RESERVED: [&str; 7] = ["if", "else", "for", "in", "true", "false", "null"];

/// An expression, and the number of levels beneath it.
struct Measured {
    expr: Arc<Expr>,
    height: usize,
}

impl Builder<'_> {
    /// Takes one expression from the front of `nodes`. If there is none, a broken one at `end` stands in.
    pub(super) fn expression(&mut self, nodes: &mut Nodes, end: usize) -> Arc<Expr> {
        let Measured { expr, height } = self.binary(nodes, 0, end);
        self.tallest = self.tallest.max(height);
        expr
    }

    /// Every later stage recurses over the tree, so nothing taller than the limit is ever put together.
    fn measured(&mut self, kind: ExprKind, span: Span, height: usize) -> Measured {
        if self.depth + height <= limits::NESTING {
            return Measured {
                expr: Arc::new(Expr { kind, span }),
                height,
            };
        }
        self.fail(span.range().start, |_| mistake::too_tall(span).into());
        Measured {
            expr: self.broken(span.range()),
            height: 0,
        }
    }

    /// What `build` gives, and the height of a node that holds the expressions it built.
    fn enclosed<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (T, usize) {
        let outer = std::mem::take(&mut self.tallest);
        let built = build(self);
        (built, std::mem::replace(&mut self.tallest, outer) + 1)
    }

    fn binary(&mut self, nodes: &mut Nodes, tighter_than: u8, end: usize) -> Measured {
        let mut left = self.prefixed(nodes, end, Self::located);
        while let Some(symbol) = nodes.peek().filter(|next| next.rule == Rule::operator)
            && let Some(operator) = BinaryOperator::from_symbol(self.text(symbol))
            && operator.precedence() > tighter_than
        {
            nodes.next();
            let orders = |operator| BinaryOperator::ORDERINGS.contains(&operator);
            if orders(operator)
                && matches!(left.expr.kind, ExprKind::Binary { operator, .. } if orders(operator))
            {
                self.fail(symbol.start, |context| {
                    mistake::chained_comparison(context, symbol).into()
                });
            }
            let right = self.binary(nodes, operator.precedence(), end);
            let (span, height) = (
                left.expr.span.to(right.expr.span),
                left.height.max(right.height) + 1,
            );
            left = self.measured(
                ExprKind::Binary {
                    operator,
                    left: left.expr,
                    right: right.expr,
                },
                span,
                height,
            );
        }
        left
    }

    fn prefixed(
        &mut self,
        nodes: &mut Nodes,
        end: usize,
        rest: fn(&mut Self, &mut Nodes, usize) -> Measured,
    ) -> Measured {
        let prefixes: Vec<_> = std::iter::from_fn(|| nodes.next_of(Rule::prefix))
            .map(|node| node.start)
            .collect();
        let mut operand = rest(self, nodes, end);
        for start in prefixes.into_iter().rev() {
            let operator = if self.source.text[start..].starts_with('!') {
                UnaryOperator::Not
            } else {
                UnaryOperator::Negate
            };
            let span = self.source.span(start..operand.expr.span.range().end);
            operand = self.measured(
                ExprKind::Unary {
                    operator,
                    operand: operand.expr,
                },
                span,
                operand.height + 1,
            );
        }
        operand
    }

    /// `reference at host`.
    fn located(&mut self, nodes: &mut Nodes, end: usize) -> Measured {
        let mut left = self.postfixed(nodes, end);
        while nodes
            .peek()
            .is_some_and(|next| next.rule == Rule::operator && self.text(next) == "at")
        {
            nodes.next();
            let host = self.prefixed(nodes, end, Self::postfixed);
            let (span, height) = (
                left.expr.span.to(host.expr.span),
                left.height.max(host.height) + 1,
            );
            left = self.measured(
                ExprKind::At {
                    reference: left.expr,
                    host: host.expr,
                },
                span,
                height,
            );
        }
        left
    }

    fn postfixed(&mut self, nodes: &mut Nodes, end: usize) -> Measured {
        let Some(first) = nodes.next_if(starts_operand) else {
            return Measured {
                expr: self.broken(end..end),
                height: 0,
            };
        };
        let mut of = self.primary(first);
        while let Some(node) =
            nodes.next_if(|rule| matches!(rule, Rule::field | Rule::index | Rule::arguments))
        {
            let span = of.expr.span.to(self.span(node));
            let (kind, inner) = self.enclosed(|this| this.postfix(of.expr, node));
            of = self.measured(
                kind.unwrap_or(ExprKind::Broken),
                span,
                inner.max(of.height + 1),
            );
        }
        of
    }

    fn postfix(&mut self, of: Arc<Expr>, node: Node) -> Option<ExprKind> {
        match (node.rule, &of.kind) {
            (Rule::field, _) => Some(ExprKind::Field {
                name: self.field_name(node)?,
                of,
            }),
            (Rule::index, _) => Some(ExprKind::Index {
                index: self.sole_expression(node),
                of,
            }),
            _ => {
                let Some((module, function)) = self.callee(&of) else {
                    self.fail(node.start, |context| {
                        mistake::not_a_function(context, &of, node).into()
                    });
                    return None;
                };
                let mut nodes = node.children;
                let arguments = self.items(&mut nodes, node.end);
                self.close(node, nodes);
                Some(ExprKind::Call {
                    module,
                    function,
                    arguments,
                })
            }
        }
    }

    /// `name`, or `module.name`. In a file that imports nothing, the second can only be meant as a method.
    fn callee(&self, expr: &Expr) -> Option<(Option<Name>, Name)> {
        let word = |expr: &Expr| match &expr.kind {
            ExprKind::Name(text) => Some(Name {
                text: text.clone(),
                span: expr.span,
            }),
            _ => None,
        };
        match &expr.kind {
            ExprKind::Field { of, name } if self.has_imports => {
                Some((Some(word(of)?), name.clone()))
            }
            _ => Some((None, word(expr)?)),
        }
    }

    fn primary(&mut self, node: Node) -> Measured {
        let (kind, height) = match node.rule {
            Rule::word => (self.word(node), 0),
            Rule::number => (self.number(node), 0),
            Rule::if_expression => return self.if_expression(node),
            Rule::list => self.enclosed(|this| this.list(node)),
            Rule::map => self.enclosed(|this| this.map(node)),
            Rule::group => {
                self.enclosed(|this| ExprKind::Parenthesised(this.sole_expression(node)))
            }
            Rule::no_value => {
                self.mark(node, None);
                (ExprKind::Broken, 0)
            }
            _ => match self.enclosed(|this| this.string(node)) {
                (kind @ ExprKind::Interpolation(_), height) => (kind, height),
                (kind, _) => (kind, 0),
            },
        };
        self.measured(kind, self.span(node), height)
    }

    fn word(&mut self, node: Node) -> ExprKind {
        match self.text(node) {
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            "null" => ExprKind::Null,
            word if RESERVED.contains(&word) => {
                self.mark(
                    Node {
                        rule: Rule::no_value,
                        ..node
                    },
                    None,
                );
                ExprKind::Broken
            }
            word => ExprKind::Name(self.intern(word)),
        }
    }

    fn number(&mut self, node: Node) -> ExprKind {
        let text = self.text(node);
        let kind = text
            .parse()
            .ok()
            .map(ExprKind::Int)
            .or_else(|| duration::parse(text).map(ExprKind::Duration));
        kind.unwrap_or_else(|| {
            self.fail(node.start, |context| mistake::bad_number(context, node));
            ExprKind::Broken
        })
    }

    /// An expression with the marks around it; broken as a whole if there are any.
    pub(super) fn value(&mut self, nodes: &mut Nodes, end: usize) -> Arc<Expr> {
        self.marks(nodes);
        let value = self.expression(nodes, end);
        self.marks(nodes);
        if self.recovery.unit_failed {
            self.broken(value.span.range())
        } else {
            value
        }
    }

    pub(super) fn binding_name(&mut self, nodes: &mut Nodes) -> Option<Name> {
        let word = self.expect(nodes, Rule::word)?;
        if RESERVED.contains(&self.text(word)) {
            self.fail(word.start, |context| {
                mistake::reserved_name(context, word).into()
            });
            return None;
        }
        Some(self.name(word))
    }

    pub(super) fn each(&mut self, nodes: &mut Nodes, end: usize) -> Option<Each> {
        let mut names = self.expect(nodes, Rule::loop_names)?.children;
        let (first, second) = (self.binding_name(&mut names), self.binding_name(&mut names));
        let over = self.value(nodes, end);
        Some(match second {
            Some(item) => Each {
                key: Some(first?),
                item,
                over,
            },
            None => Each {
                key: None,
                item: first?,
                over,
            },
        })
    }

    pub(super) fn string(&mut self, node: Node) -> ExprKind {
        if node.rule == Rule::plain_string {
            return ExprKind::String(self.source.text[node.start + 1..node.end - 1].into());
        }
        let margin = long_string::common_margin(&self.source.text, node).unwrap_or("");
        let (mut pieces, mut sound) = (Vec::new(), true);
        for part in node.children {
            match part.rule {
                Rule::interpolation => pieces.push(Piece::Expr(self.interpolation(part))),
                Rule::unterminated => {
                    self.mark(part, Some(node));
                    sound = false;
                }
                _ => match self.text_part(node, part, margin) {
                    Some(text) if text.is_empty() => {}
                    Some(text) => pieces.push(Piece::Text(text.into())),
                    None => sound = false,
                },
            }
        }
        match pieces.as_slice() {
            _ if !sound => ExprKind::Broken,
            [] => ExprKind::String("".into()),
            [Piece::Text(text)] => ExprKind::String(text.clone()),
            _ => ExprKind::Interpolation(pieces),
        }
    }

    fn interpolation(&mut self, node: Node) -> Arc<Expr> {
        let is_mark =
            |inner: &Node| matches!(inner.rule, Rule::no_value | Rule::unclosed_interpolation);
        match node.children.clone().find(is_mark) {
            Some(mark) => {
                self.fail(node.start, |context| {
                    mistake::bad_interpolation(context, node, mark)
                });
                self.broken(node.range())
            }
            None => self.sole_expression(node),
        }
    }

    /// The expression in brackets that hold exactly one.
    pub(super) fn sole_expression(&mut self, brackets: Node) -> Arc<Expr> {
        let mut nodes = brackets.children;
        let inner = self.expression(&mut nodes, brackets.end);
        self.close(brackets, nodes);
        inner
    }

    fn items(&mut self, nodes: &mut Nodes, end: usize) -> Vec<Arc<Expr>> {
        let mut items = Vec::new();
        while nodes
            .peek()
            .is_some_and(|next| next.rule == Rule::prefix || starts_operand(next.rule))
        {
            items.push(self.expression(nodes, end));
        }
        items
    }

    fn list(&mut self, node: Node) -> ExprKind {
        let mut nodes = node.children;
        let mut items = self.items(&mut nodes, node.end);
        let kind = match nodes
            .next_of(Rule::comprehension)
            .map(|clause| (self.comprehension(clause), items.pop()))
        {
            Some((Some((each, filter)), Some(item))) => ExprKind::ListFor { item, each, filter },
            Some(_) => ExprKind::Broken,
            None => ExprKind::List(items),
        };
        self.close(node, nodes);
        kind
    }

    fn comprehension(&mut self, clause: Node) -> Option<(Box<Each>, Option<Arc<Expr>>)> {
        let mut parts = clause.children;
        let each = Box::new(self.each(&mut parts, clause.end)?);
        Some((
            each,
            parts.peek().map(|_| self.value(&mut parts, clause.end)),
        ))
    }

    fn map(&mut self, node: Node) -> ExprKind {
        let mut nodes = node.children;
        let (mut entries, mut clause, mut sound) = (Vec::new(), None, true);
        while let Some(first) = nodes.next_if(|rule| rule != Rule::unclosed_brace) {
            self.unit(Place::Entry, first.start, |this| {
                entries.extend(this.entry(first, &mut nodes));
                if let Some(found) = nodes.next_of(Rule::comprehension) {
                    clause = this.comprehension(found).map(|parts| (found, parts));
                    this.marks(&mut nodes);
                }
                sound &= !this.recovery.unit_failed;
            });
        }
        self.close(node, nodes);
        match (clause, entries.as_slice()) {
            _ if !sound => ExprKind::Broken,
            (None, _) => ExprKind::Map(entries),
            (Some((_, (each, filter))), [(key, value)]) => ExprKind::MapFor {
                key: key.clone(),
                value: value.clone(),
                each,
                filter,
            },
            (Some((found, _)), _) => {
                self.report(found.start, |context| {
                    mistake::crowded_comprehension(context, found)
                });
                ExprKind::Broken
            }
        }
    }

    fn entry(&mut self, first: Node, nodes: &mut Nodes) -> Option<(Arc<Expr>, Arc<Expr>)> {
        if first.rule.is_mistake() {
            self.mark(first, None);
            return None;
        }
        let key = match first.rule {
            Rule::word => {
                let word = self.intern(self.text(first));
                self.measured(ExprKind::String(word), self.span(first), 0)
            }
            _ => self.primary(first),
        };
        self.tallest = self.tallest.max(key.height);
        if nodes
            .peek()
            .is_some_and(|next| next.rule == Rule::no_equals)
        {
            self.marks(nodes);
            return None;
        }
        Some((key.expr, self.value(nodes, first.end)))
    }

    /// An `else if` becomes an `if` in the `else` of the one before.
    fn if_expression(&mut self, node: Node) -> Measured {
        let mut parts = node.children;
        let mut branches = Vec::new();
        self.marks(&mut parts);
        while parts.peek().is_some_and(|next| next.rule != Rule::braced)
            && !self.recovery.unit_failed
        {
            branches.push(self.enclosed(|this| {
                (
                    this.value(&mut parts, node.end),
                    this.branch_value(&mut parts, node),
                )
            }));
            self.marks(&mut parts);
        }
        let (expr, height) = self.enclosed(|this| this.branch_value(&mut parts, node));
        let mut chain = Measured {
            expr,
            height: height - 1,
        };
        while let Some(((condition, then), height)) = branches.pop() {
            let start = if branches.is_empty() {
                node.start
            } else {
                condition.span.range().start
            };
            let kind = ExprKind::If {
                condition,
                then,
                otherwise: chain.expr,
            };
            chain = self.measured(
                kind,
                self.source.span(start..node.end),
                height.max(chain.height + 1),
            );
        }
        chain
    }

    fn branch_value(&mut self, parts: &mut Nodes, whole: Node) -> Arc<Expr> {
        match self.expect(parts, Rule::braced) {
            Some(braces) => self.sole_expression(braces),
            None => self.broken(whole.range()),
        }
    }
}

fn starts_operand(rule: Rule) -> bool {
    use Rule::{group, if_expression, list, map, no_value, number, word};
    matches!(
        rule,
        word | number | list | map | group | if_expression | no_value
    ) || rule.quotes().is_some()
}
