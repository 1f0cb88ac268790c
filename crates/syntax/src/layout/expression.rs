//! Expressions.

use std::ops::Range;
use std::sync::Arc;

use kst_core::Span;

use super::printer::{INDENT, Printer};
use super::sequence::{Brackets, Commas, Item, Sequence, Shape};
use crate::ast::{Each, Expr, ExprKind, UnaryOperator};
use crate::lines::{self, skip_gap};
use crate::long_string;
use crate::tree::Rule;

impl<'a> Printer<'a> {
    pub(super) fn expression(&mut self, expr: &Expr) {
        let range = expr.span.range();
        if self.has_comment_before(range.start) {
            self.continue_below(range.start);
        }
        match &expr.kind {
            ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Int(_)
            | ExprKind::Duration(_)
            | ExprKind::String(_)
            | ExprKind::Interpolation(_)
            | ExprKind::Name(_)
            | ExprKind::Broken => self.literal(expr.span),
            ExprKind::List(items) => self.items(Brackets::Square, Commas::Always, range, items),
            ExprKind::Map(entries) => self.map(range, entries),
            ExprKind::ListFor { item, each, filter } => {
                self.comprehension(
                    Brackets::Square,
                    range,
                    (None, item),
                    each,
                    filter.as_deref(),
                );
            }
            ExprKind::MapFor {
                key,
                value,
                each,
                filter,
            } => {
                self.comprehension(
                    Brackets::Curly,
                    range,
                    (Some(key), value),
                    each,
                    filter.as_deref(),
                );
            }
            ExprKind::Field { of, name } => {
                self.expression(of);
                if self.spans_lines(of.span.range().end..name.span.range().start) {
                    self.continue_below(name.span.range().start);
                }
                self.write(&format!(".{}", name.text));
            }
            ExprKind::Index { of, index } => {
                self.expression(of);
                self.items(
                    Brackets::Square,
                    Commas::Never,
                    of.span.range().end..range.end,
                    std::slice::from_ref(index),
                );
            }
            ExprKind::Call {
                module,
                function,
                arguments,
            } => {
                if let Some(module) = module {
                    self.write(&format!("{}.", module.text));
                }
                self.write(&function.text);
                self.items(
                    Brackets::Round,
                    Commas::Always,
                    function.span.range().end..range.end,
                    arguments,
                );
            }
            ExprKind::At { reference, host } => self.infix(reference, "at", host),
            ExprKind::Binary {
                operator,
                left,
                right,
            } => self.infix(left, operator.symbol(), right),
            ExprKind::Unary { operator, operand } => {
                self.write(if *operator == UnaryOperator::Not {
                    "!"
                } else {
                    "-"
                });
                self.expression(operand);
            }
            ExprKind::If { .. } => self.conditional(expr),
            ExprKind::Parenthesised(inner) => self.items(
                Brackets::Round,
                Commas::Never,
                range,
                std::slice::from_ref(inner),
            ),
        }
    }

    fn infix(&mut self, left: &Expr, symbol: &str, right: &Expr) {
        self.expression(left);
        self.write(&format!(" {symbol}"));
        self.space_between(left.span, right.span);
        self.expression(right);
    }

    fn items(
        &mut self,
        brackets: Brackets,
        commas: Commas,
        range: Range<usize>,
        items: &[Arc<Expr>],
    ) {
        let sequence = Sequence::new(
            brackets,
            commas,
            range,
            items.iter().map(|item| item.span.range().into()),
        );
        self.sequence(&sequence, |this, index, _| this.expression(&items[index]));
    }

    fn map(&mut self, range: Range<usize>, entries: &[(Arc<Expr>, Arc<Expr>)]) {
        let width = |key: Range<usize>| {
            if self.spans_lines(key.clone()) {
                usize::MAX
            } else {
                self.text[key].chars().count()
            }
        };
        let items = entries.iter().map(|(key, value)| Item {
            range: key.span.to(value.span).range(),
            key_width: width(key.span.range()),
        });
        self.sequence(
            &Sequence::new(Brackets::Curly, Commas::Inline, range, items),
            |this, index, padding| {
                let (key, value) = &entries[index];
                this.expression(key);
                this.write(&format!("{padding} = "));
                this.expression(value);
            },
        );
    }

    fn comprehension(
        &mut self,
        brackets: Brackets,
        range: Range<usize>,
        (key, value): (Option<&Expr>, &Expr),
        each: &Each,
        filter: Option<&Expr>,
    ) {
        let result = key.unwrap_or(value).span.to(value.span).range();
        // Each clause starts with its keyword, the first thing after the part before it.
        let clause =
            |after: Span, last: Span| skip_gap(self.text, after.range().end)..last.range().end;
        let parts = [
            Some(result),
            Some(clause(value.span, each.over.span)),
            filter.map(|it| clause(each.over.span, it.span)),
        ];
        let sequence = Sequence::new(
            brackets,
            Commas::Never,
            range,
            parts.into_iter().flatten().map(Item::from),
        );
        self.sequence(&sequence, |this, index, _| match (index, filter) {
            (0, _) => {
                if let Some(key) = key {
                    this.expression(key);
                    this.write(" = ");
                }
                this.expression(value);
            }
            (2, Some(filter)) => {
                this.write("if ");
                this.expression(filter);
            }
            _ => this.each(each),
        });
    }

    pub(super) fn each(&mut self, each: &Each) {
        self.write("for ");
        each.key
            .iter()
            .for_each(|key| self.write(&format!("{}, ", key.text)));
        self.write(&format!("{} in ", each.item.text));
        self.expression(&each.over);
    }

    fn conditional(&mut self, whole: &Expr) {
        let (shape, level) = (self.shared_shape(whole.span.range()), self.line_level);
        let mut rest = whole;
        // `else { if … }` is an `if` in the same place of the tree, but one that ends before the brace.
        while let ExprKind::If {
            condition,
            then,
            otherwise,
        } = &rest.kind
            && rest.span.end == whole.span.end
        {
            self.write("if ");
            self.expression(condition);
            let end = self.braced(then, shape, level);
            self.else_after(end, level);
            rest = otherwise;
        }
        self.braced(rest, shape, level);
    }

    /// Gives the offset after the closing brace.
    fn braced(&mut self, value: &Expr, shape: Shape, level: usize) -> usize {
        let Range { start, end } = value.span.range();
        let close = skip_gap(self.text, end) + 1;
        let sequence = Sequence::new(
            Brackets::Curly,
            Commas::Never,
            start..close,
            [(start..end).into()].into_iter(),
        );
        self.space();
        self.sequence(
            &Sequence {
                level: Some(level),
                shape: Some(shape),
                ..sequence
            },
            |this, _, _| this.expression(value),
        );
        close
    }

    /// Copies text as it is, but for line endings and the indentation of a string in triple quotes.
    pub(super) fn literal(&mut self, span: Span) {
        // Comments inside `${…}` are copied with it.
        self.comments = &self.comments[self
            .comments
            .partition_point(|comment| comment.start < span.end)..];
        let Some((first, rest)) = self.text[span.range()].split_once('\n') else {
            return self.write(&self.text[span.range()]);
        };
        let margin = self.movable_margin(span);
        self.write(without_return(first));
        let mut below = rest.split('\n').map(without_return).peekable();
        while let Some(line) = below.next() {
            let only_quotes =
                below.peek().is_none() && line.len() == lines::margin(line).len() + "'''".len();
            let (level, line) = match margin {
                None => (0, line),
                Some(_) if only_quotes => (self.line_level, line.trim_start()),
                Some(margin) => match &line[long_string::shared_start(margin, line).len()..] {
                    "" => (0, ""),
                    text => (self.line_level + 1, text),
                },
            };
            self.write(&format!("\n{}{line}", INDENT.repeat(level)));
        }
    }

    /// The indentation that is no part of the string's value, if all of its lines can be moved.
    fn movable_margin(&self, span: Span) -> Option<&'a str> {
        let string = self.tree.node_at(span.start)?;
        let mut parts = string.children;
        let holds_lines_of_code =
            parts.any(|part| part.rule == Rule::interpolation && self.spans_lines(part.range()));
        if holds_lines_of_code {
            return None;
        }
        long_string::common_margin(self.text, string)
    }
}

/// A second carriage return is part of the text, and stays so only in front of the first.
fn without_return(line: &str) -> &str {
    line.strip_suffix('\r')
        .filter(|rest| !rest.ends_with('\r'))
        .unwrap_or(line)
}
