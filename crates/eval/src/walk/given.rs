//! The `given` of a test.

use kst_core::value::{RecordField, Type, Value};
use kst_syntax::ast::Expr;

use super::context::EvalContext;
use super::expression;
use super::typecheck::conformed;
use crate::host_data::facts_type;

/// The same record, of which any field may be left out.
fn partial(ty: &Type) -> Type {
    let Type::Record(fields) = ty else {
        return ty.clone();
    };
    let field = |field: &RecordField| RecordField {
        ty: partial(&field.ty).optional(),
        ..field.clone()
    };
    Type::Record(fields.iter().map(field).collect())
}

pub fn evaluate(cx: &mut EvalContext, expr: &Expr) -> Value {
    let data = || Type::map(Type::Any);
    let ty = partial(&Type::record([
        ("vars", data()),
        ("facts", facts_type()),
        ("host", Type::String),
        ("groups", Type::map(Type::list(Type::String))),
        ("host_vars", Type::map(data())),
        ("probes", Type::map(data())),
        ("fails", Type::String),
    ]));
    let value = expression::evaluate(cx, expr);
    conformed(cx, &value, &ty, "given", expr)
        .unwrap_or_else(|(cause, error)| cx.reporter.raise(cause, error))
}
