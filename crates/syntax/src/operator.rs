//! How the binary operators are written, and how tightly they bind.

use super::ast::BinaryOperator::{self, *};

impl BinaryOperator {
    pub(super) fn from_symbol(symbol: &str) -> Option<Self> {
        [
            Add, Subtract, Multiply, Divide, Remainder, Default, Equal, NotEqual, In, And, Or,
        ]
        .into_iter()
        .chain(Self::ORDERINGS)
        .find(|operator| operator.symbol() == symbol)
    }

    pub(super) const ORDERINGS: [Self; 4] = [Less, LessOrEqual, Greater, GreaterOrEqual];

    pub fn symbol(self) -> &'static str {
        match self {
            Multiply => "*",
            Divide => "/",
            Remainder => "%",
            Add => "+",
            Subtract => "-",
            Default => "??",
            Equal => "==",
            NotEqual => "!=",
            Less => "<",
            LessOrEqual => "<=",
            Greater => ">",
            GreaterOrEqual => ">=",
            In => "in",
            And => "&&",
            Or => "||",
        }
    }

    /// Higher binds tighter.
    pub(super) fn precedence(self) -> u8 {
        match self {
            Multiply | Divide | Remainder => 6,
            Add | Subtract => 5,
            Default => 4,
            Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | In => 3,
            And => 2,
            Or => 1,
        }
    }
}
