//! Literals, operators and choices.

use kst_core::Span;
use kst_core::value::{Type, Value};
use kst_syntax::ast::{BinaryOperator, Expr, ExprKind, Piece};

use super::{Walker, blank};
use crate::compute::{Collection, Missing, Operation, Site, is_later};

impl Walker<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Value {
        self.lookup(expr, Missing::Fails)
    }

    /// `missing` applies to the chain of fields and indexes that `expr` ends in.
    pub(super) fn lookup(&mut self, expr: &Expr, missing: Missing) -> Value {
        if !self.work(1, expr.span) {
            return blank();
        }
        self.depth += 1;
        let value = self.dispatch(expr, missing);
        self.depth -= 1;
        value
    }

    fn dispatch(&mut self, expr: &Expr, missing: Missing) -> Value {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Null => Value::Null,
            ExprKind::Bool(value) => Value::Bool(*value),
            ExprKind::Int(number) => Value::Int(*number),
            ExprKind::Duration(length) => Value::Duration(*length),
            ExprKind::String(text) if self.is_jinja(text, span) => blank(),
            ExprKind::String(text) => Value::String(text.clone()),
            ExprKind::Interpolation(pieces) => self.interpolation(pieces, span),
            ExprKind::Name(name) => self.name(name, span),
            ExprKind::List(items) => self.list(items, span),
            ExprKind::Map(entries) => self.map(entries, span),
            ExprKind::ListFor { item, each, filter } => self.comprehension(
                Collection::List,
                each,
                filter.as_deref(),
                (None, item),
                span,
            ),
            ExprKind::MapFor {
                key,
                value,
                each,
                filter,
            } => self.comprehension(
                Collection::Map,
                each,
                filter.as_deref(),
                (Some(key), value),
                span,
            ),
            ExprKind::Field { of, name } => self.field(of, name, span, missing),
            ExprKind::Index { of, index } => self.index(of, index, span, missing),
            ExprKind::Call {
                function,
                arguments,
            } => self.call(function, arguments, span),
            ExprKind::At { reference, host } => self.at(reference, host),
            ExprKind::Unary { operator, operand } => {
                let value = self.expr(operand);
                self.apply(
                    &Operation::Unary(*operator),
                    &[value],
                    span,
                    &[operand.span],
                )
            }
            ExprKind::Binary {
                operator,
                left,
                right,
            } => self.binary(*operator, left, right, span, missing),
            ExprKind::If {
                condition,
                then,
                otherwise,
            } => {
                let test = self.condition(condition);
                self.choose(
                    test,
                    condition.span,
                    |walker| walker.expr(then),
                    |walker| walker.expr(otherwise),
                )
            }
            ExprKind::Parenthesised(inner) => self.lookup(inner, missing),
            ExprKind::Broken => blank(),
        }
    }

    pub(super) fn apply(
        &mut self,
        operation: &Operation,
        operands: &[Value],
        whole: Span,
        spans: &[Span],
    ) -> Value {
        self.apply_at(
            operation,
            operands,
            &Site {
                whole,
                operand: &|index| spans.get(index).copied(),
            },
        )
    }

    fn apply_at(&mut self, operation: &Operation, operands: &[Value], site: &Site) -> Value {
        let outcome = if self.is_checking() {
            operation.result_type(operands).map(Value::unknown)
        } else {
            operation.apply(operands, site, &mut self.meter)
        };
        outcome.unwrap_or_else(|fault| self.fail(*fault, site, operands))
    }

    fn interpolation(&mut self, pieces: &[Piece], span: Span) -> Value {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) if self.is_jinja(text, span) => blank(),
            Piece::Text(text) => Value::String(text.clone()),
            Piece::Expr(expr) => self.expr(expr),
        };
        let values: Vec<_> = pieces.iter().map(piece).collect();
        let place = |index: usize| {
            pieces.get(index).map(|piece| {
                if let Piece::Expr(expr) = piece {
                    expr.span
                } else {
                    span
                }
            })
        };
        self.apply_at(
            &Operation::Interpolate,
            &values,
            &Site {
                whole: span,
                operand: &place,
            },
        )
    }

    /// A bool, which may be secret or unknown.
    pub(super) fn condition(&mut self, expr: &Expr) -> Value {
        let value = self.expr(expr);
        match self.attempt(Operation::check_condition(&value), expr.span, &value) {
            Some(()) if !self.is_checking() => value,
            _ => Value::unknown(Type::Bool),
        }
    }

    /// Walks only the side that is taken, if the condition is known.
    pub(super) fn choose(
        &mut self,
        condition: Value,
        span: Span,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (then, otherwise) = match condition.as_bool() {
            Some(true) => return then(self).with_secrecy_of(&condition),
            Some(false) => return otherwise(self).with_secrecy_of(&condition),
            None => self.depending_on(&condition, |walker| (then(walker), otherwise(walker))),
        };
        if matches!(then, Value::Bool(_)) && then == otherwise && !is_later(&condition) {
            return then;
        }
        let is_secret = then.is_secret() || otherwise.is_secret();
        let chosen = self.apply(
            &Operation::Choose,
            &[condition, then, otherwise],
            span,
            &[span],
        );
        if is_secret {
            chosen.into_secret()
        } else {
            chosen
        }
    }

    /// Walks code that runs or not as an unknown value turns out. What waits for the run must be sound either way,
    /// because there will be no second evaluation to tell.
    pub(super) fn depending_on<T>(
        &mut self,
        unknown: &Value,
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if is_later(unknown) {
            walk(self)
        } else {
            self.doubtfully(walk)
        }
    }

    fn binary(
        &mut self,
        operator: BinaryOperator,
        left: &Expr,
        right: &Expr,
        span: Span,
        missing: Missing,
    ) -> Value {
        match operator {
            BinaryOperator::And => {
                let test = self.condition(left);
                self.choose(
                    test,
                    left.span,
                    |walker| walker.condition(right),
                    |_| false.into(),
                )
            }
            BinaryOperator::Or => {
                let test = self.condition(left);
                self.choose(
                    test,
                    left.span,
                    |_| true.into(),
                    |walker| walker.condition(right),
                )
            }
            BinaryOperator::Default => {
                let value = self.lookup(left, Missing::IsNull);
                // In `a ?? b ?? c`, `b` is on the left of a `??` too.
                let fallback = match value.exposed() {
                    _ if self.is_checking() => self.lookup(right, missing),
                    Value::Null => return self.lookup(right, missing),
                    Value::Unknown(_) => {
                        self.depending_on(&value, |walker| walker.lookup(right, missing))
                    }
                    _ => return value,
                };
                self.apply(
                    &Operation::Default,
                    &[value, fallback],
                    span,
                    &[left.span, right.span],
                )
            }
            BinaryOperator::Subtract if self.is_dashed_name(left, right) => blank(),
            _ => {
                let operands = [self.expr(left), self.expr(right)];
                match (operator, &operands) {
                    (BinaryOperator::Equal | BinaryOperator::NotEqual, _) => {
                        self.warn_if_never_equal(&operands, span)
                    }
                    (BinaryOperator::In, [item, list]) => {
                        if let Some(found) = self.is_member(item, list) {
                            return found.into();
                        }
                    }
                    _ => {}
                }
                self.apply(
                    &Operation::Binary(operator),
                    &operands,
                    span,
                    &[left.span, right.span],
                )
            }
        }
    }
}
