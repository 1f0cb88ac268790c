//! Checking the value of an expression against a type, with an error at the part of the text that does not fit.

use std::path::PathBuf;
use std::sync::Arc;

use kst_core::value::conform::{Environment, Mismatch, Problem, Step, conform};
use kst_core::value::{Shapes, Type, Value};
use kst_core::{Diagnostic, HostName, Source, Span, real_path};
use kst_syntax::ast::{Expr, ExprKind, Piece};

use super::context::{EvalContext, Now};
use super::kinds::Kind;
use crate::compute::{Cause, Location, Meter};
use crate::host_data::HostLists;
use crate::operation::{Check, Later, is_later};
use crate::package::Package;
use crate::place::Place;

/// The value as the type has it. `subject` is what `expr` was given for.
pub fn conformed(
    cx: &mut EvalContext,
    value: &Value,
    ty: &Type,
    subject: &str,
    expr: &Expr,
) -> Result<Value, (Cause, Diagnostic)> {
    let (lists, module, package) = (cx.host_lists(), cx.scope.module(), cx.package());
    if matches!(ty.required(), Type::List(item) if matches!(**item, Type::Host | Type::Any))
        && lists.is_some_and(|lists| lists.members_of(value).is_some())
    {
        return Ok(value.clone());
    }
    if cx.is_checking() && matches!(ty.required(), Type::Secret) {
        conceal(&module.source, expr);
    }
    if !matches!(ty, Type::Any) && value.shapes().meets(Shapes::LIST.or(Shapes::MAP)) {
        let items = cx.meter.summary(value).items;
        let charged = cx.meter.list(items);
        charged.map_err(|fault| (fault.cause, fault.placed(&Location::at(expr.span), &[])))?;
    }
    let mut origin = Origin {
        subject,
        span: expr.span,
        directory: &module.directory,
        package,
        given_paths: &cx.given_paths,
        lists,
        meter: &mut cx.meter,
    };
    conform(value, ty, &mut origin).map_err(|mismatch| explained(*mismatch, ty, subject, expr))
}

/// Lets modules read the paths in an argument that is passed to one of them.
pub fn give_paths(cx: &mut EvalContext, value: &Value, ty: &Type) {
    match (ty, value.exposed()) {
        (Type::SourcePath, Value::String(path)) => {
            cx.given_paths.push(real_path(path.as_ref().as_ref()))
        }
        (Type::Optional(inner), _) => give_paths(cx, value, inner),
        (Type::List(inner), Value::List(items)) => {
            items.iter().for_each(|item| give_paths(cx, item, inner))
        }
        (Type::Map(inner), Value::Map(entries)) => entries
            .values()
            .for_each(|item| give_paths(cx, item, inner)),
        (Type::Record(fields), Value::Map(entries)) => {
            for field in fields.iter() {
                give_paths(
                    cx,
                    entries.get(&field.name).unwrap_or(&Value::Null),
                    &field.ty,
                );
            }
        }
        // In a union, a string need not have passed as a path, so it gives no more than its caller may read.
        (Type::Union(members), _) => {
            let (start, package) = (cx.given_paths.len(), cx.package());
            members
                .iter()
                .for_each(|member| give_paths(cx, value, member));
            let mut new = cx.given_paths.split_off(start);
            new.retain(|path| {
                package
                    .confine(&Place::Disk(path.clone()), &cx.given_paths)
                    .is_ok()
            });
            cx.given_paths.append(&mut new);
        }
        _ => {}
    }
}

/// The name of a resource of this kind: a string, if it is known.
pub fn resource_name(
    cx: &mut EvalContext,
    kind: Kind,
    name: &Value,
    expr: &Expr,
) -> Option<Arc<str>> {
    if name.is_secret() {
        let error = Diagnostic::error("the name of a resource cannot be secret")
            .label(expr.span, "this is secret");
        let help = "names appear in every plan and log: choose a plain one, and give the secret to an attribute";
        cx.reporter.report(error.help(help));
        return None;
    }
    if name.as_text() == Some("") {
        let error = Diagnostic::error("the name of a resource cannot be empty")
            .label(expr.span, "this is empty");
        cx.reporter.raise(Cause::Content, error);
        return None;
    }
    let name =
        conformed(cx, name, kind.name_type(), "name", expr).unwrap_or_else(|(cause, mut error)| {
            error.message =
                error
                    .message
                    .replacen("`name`", &format!("the name of a `{}`", kind.name()), 1);
            if name.shapes() == Shapes::LIST {
                error.help = Some("declare one for each: `for name in list { … }`".to_owned());
            }
            cx.reporter.raise(cause, error)
        });
    match cx.require_now(name, expr.span, "the name of a resource") {
        Now::Known(Value::String(name)) => Some(name),
        _ => None,
    }
}

/// Where a value was written.
struct Origin<'a> {
    subject: &'a str,
    span: Span,
    directory: &'a Place,
    package: &'a Arc<Package>,
    given_paths: &'a [PathBuf],
    lists: Option<&'a HostLists>,
    meter: &'a mut Meter,
}

impl Environment for Origin<'_> {
    fn source_path(&self, written: &str) -> Result<String, String> {
        self.package
            .source_path(self.directory, written, self.given_paths)
    }

    fn has_host(&self, host: &HostName) -> bool {
        self.lists
            .is_none_or(|lists| lists.fleet.members().contains_key(host))
    }

    fn unknown(&mut self, value: &Value, ty: &Type) -> Value {
        if !is_later(value) {
            return Value::unknown(ty.clone());
        }
        let check = Check {
            subject: self.subject.into(),
            ty: ty.clone(),
            directory: self.directory.clone(),
            package: self.package.clone(),
        };
        Later::checked(value, check, self.span, self.meter)
    }
}

/// Keeps a string that was written for a secret out of the quotes in errors.
fn conceal(source: &Source, expr: &Expr) {
    let is_text = match &expr.kind {
        ExprKind::Interpolation(pieces) => {
            pieces.iter().any(|piece| matches!(piece, Piece::Text(_)))
        }
        kind => matches!(kind, ExprKind::String(_)),
    };
    if is_text {
        let quoted = expr.span.range();
        source.conceal(quoted.start + 1..quoted.end.saturating_sub(1));
    }
}

/// The innermost part of a literal that `path` leads to.
pub fn narrowed<'e>(expr: &'e Expr, path: &[Step]) -> &'e Expr {
    let inner = match (&expr.kind, path.first()) {
        (ExprKind::List(items), Some(Step::Index(index))) => items.get(*index),
        (ExprKind::Map(entries), Some(Step::Key(key))) => {
            entry(entries, key).map(|(_, value)| value)
        }
        _ => None,
    };
    inner.map_or(expr, |inner| narrowed(inner, &path[1..]))
}

fn entry<'e>(
    entries: &'e [(Arc<Expr>, Arc<Expr>)],
    key: &str,
) -> Option<&'e (Arc<Expr>, Arc<Expr>)> {
    entries
        .iter()
        .find(|(written, _)| matches!(&written.kind, ExprKind::String(text) if **text == *key))
}

fn explained(mut mismatch: Mismatch, ty: &Type, subject: &str, expr: &Expr) -> (Cause, Diagnostic) {
    let expr = narrowed(expr, &mismatch.path);
    if *ty.required() == Type::Secret {
        (mismatch.found, mismatch.help) = (mismatch.found.into_secret(), None);
    }
    let error = Diagnostic::error(mismatch.message(subject));
    let error = match (&mismatch.problem, &expr.kind) {
        (Problem::Unusable(why), _) => {
            return (
                Cause::Content,
                (**why).clone().label(expr.span, "used here"),
            );
        }
        (Problem::UnknownField(field), ExprKind::Map(entries)) => error.label(
            entry(entries, field).map_or(expr.span, |(key, _)| key.span),
            "unknown field",
        ),
        (Problem::UnknownField(_) | Problem::MissingField(_), _) => {
            error.label(expr.span, "in this map")
        }
        _ => error.label(expr.span, format!("this is {}", mismatch.found.describe())),
    };
    let cause = if mismatch.found == Value::Null {
        Cause::Content
    } else {
        Cause::Type
    };
    (
        cause,
        mismatch.help.into_iter().fold(error, Diagnostic::help),
    )
}
