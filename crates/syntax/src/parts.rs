//! What a node of the syntax tree holds, for those who walk it without caring what each node means.

use super::ast::{Block, Expr, ExprKind, Piece, Statement, StatementKind};

impl Statement {
    pub fn blocks(&self) -> Vec<&Block> {
        match &self.kind {
            StatementKind::If {
                branches,
                otherwise,
            } => branches
                .iter()
                .map(|(_, body)| body)
                .chain(otherwise)
                .collect(),
            StatementKind::For { body, .. } | StatementKind::On { body, .. } => vec![body],
            StatementKind::State(state) => vec![&state.body],
            StatementKind::Test(test) => vec![&test.body],
            _ => Vec::new(),
        }
    }
}

impl Expr {
    /// The expressions directly inside this one.
    pub fn parts(&self) -> Vec<&Expr> {
        let parts = match &self.kind {
            ExprKind::Interpolation(pieces) => pieces
                .iter()
                .filter_map(|piece| {
                    if let Piece::Expr(inner) = piece {
                        Some(inner)
                    } else {
                        None
                    }
                })
                .collect(),
            ExprKind::List(items)
            | ExprKind::Call {
                arguments: items, ..
            } => items.iter().collect(),
            ExprKind::Map(entries) => entries
                .iter()
                .flat_map(|(key, value)| [key, value])
                .collect(),
            ExprKind::ListFor { item, each, filter } => {
                [item, &each.over].into_iter().chain(filter).collect()
            }
            ExprKind::MapFor {
                key,
                value,
                each,
                filter,
            } => [key, value, &each.over].into_iter().chain(filter).collect(),
            ExprKind::Field { of: inner, .. }
            | ExprKind::Unary { operand: inner, .. }
            | ExprKind::Parenthesised(inner) => vec![inner],
            ExprKind::Index {
                of: left,
                index: right,
            }
            | ExprKind::At {
                reference: left,
                host: right,
            }
            | ExprKind::Binary { left, right, .. } => vec![left, right],
            ExprKind::If {
                condition,
                then,
                otherwise,
            } => vec![condition, then, otherwise],
            ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Int(_)
            | ExprKind::Duration(_)
            | ExprKind::String(_)
            | ExprKind::Name(_)
            | ExprKind::Broken => Vec::new(),
        };
        parts.into_iter().map(|part| &**part).collect()
    }
}
