//! The attributes in a resource's body: their values, checked against a type, and the edges that those give.

use std::sync::Arc;

use kst_core::catalog::{DeclaredEdge, Relation};
use kst_core::value::conform::{Mismatch, Problem, Setting, Step, conform};
use kst_core::value::{Shapes, Type, Value};
use kst_core::{Diagnostic, HostName, Span};
use kst_syntax::ast::{Attribute, Expr, ExprKind, Piece, Resource};

use super::Walker;
use super::scope::Mention;
use crate::compute::{Cause, Check, Later, Meter, Site, is_later, refuse_unusable};
use crate::program::Place;
use crate::surroundings::Roster;

struct Here<'a> {
    subject: &'a str,
    span: Span,
    directory: &'a Place,
    roster: Option<&'a Roster>,
    meter: &'a mut Meter,
}

impl Setting for Here<'_> {
    fn source_path(&self, written: &str) -> Result<String, String> {
        self.directory.source_path(written)
    }

    fn has_host(&self, host: &HostName) -> bool {
        self.roster
            .is_none_or(|roster| roster.fleet.members().contains_key(host))
    }

    fn unknown(&mut self, value: &Value, ty: &Type) -> Value {
        if !is_later(value) {
            return Value::unknown(ty.clone());
        }
        let check = Check {
            subject: self.subject.into(),
            ty: ty.clone(),
            directory: self.directory.clone(),
        };
        Later::checked(value, check, self.span, self.meter)
    }
}

impl Walker<'_> {
    /// Checks the value of `expr` against a type. `subject` is what it was given for.
    pub(super) fn conformed(
        &mut self,
        value: &Value,
        ty: &Type,
        subject: &str,
        expr: &Expr,
    ) -> Result<Value, (Cause, Diagnostic)> {
        let roster = self
            .surroundings
            .as_ref()
            .map(|surroundings| surroundings.roster);
        if matches!(ty.required(), Type::List(item) if matches!(**item, Type::Host | Type::Any))
            && roster.is_some_and(|roster| roster.members_of(value).is_some())
        {
            return Ok(value.clone());
        }
        if self.is_checking() && *ty.required() == Type::Secret {
            self.conceal(expr);
        }
        if *ty != Type::Any && value.shapes().meets(Shapes::LIST.or(Shapes::MAP)) {
            let items = self.meter.summary(value).items;
            let paid = self.meter.list(items);
            paid.map_err(|fault| (fault.cause, fault.placed(&Site::at(expr.span), &[])))?;
        }
        let directory = &self.module().directory;
        let mut here = Here {
            subject,
            span: expr.span,
            directory,
            roster,
            meter: &mut self.meter,
        };
        conform(value, ty, &mut here).map_err(|mismatch| explained(*mismatch, ty, subject, expr))
    }

    /// Keeps a string that was written for a secret out of the quotes in errors.
    fn conceal(&self, expr: &Expr) {
        let is_text = match &expr.kind {
            ExprKind::Interpolation(pieces) => {
                pieces.iter().any(|piece| matches!(piece, Piece::Text(_)))
            }
            kind => matches!(kind, ExprKind::String(_)),
        };
        if is_text {
            self.module()
                .source
                .conceal(expr.span.range().start + 1..expr.span.range().end.saturating_sub(1));
        }
    }

    /// The checked value of an attribute and the resources that it read. None if it is null, which means "not given".
    pub(super) fn argument(
        &mut self,
        attribute: &Attribute,
        ty: &Type,
        explain: impl FnOnce(Diagnostic, &Value) -> Diagnostic,
    ) -> Option<(Value, Vec<Mention>)> {
        let (value, mentions) = self.mentioning(|walker| walker.expr(&attribute.value));
        if *value.exposed() == Value::Null {
            return None;
        }
        let may_be_null = value
            .as_unknown()
            .is_some_and(|unknown| unknown.ty.shapes().meets(Shapes::NULL));
        let optional =
            (may_be_null && !ty.shapes().meets(Shapes::NULL)).then(|| ty.clone().optional());
        let checked = self.conformed(
            &value,
            optional.as_ref().unwrap_or(ty),
            &attribute.name.text,
            &attribute.value,
        );
        Some((
            checked.unwrap_or_else(|(cause, error)| self.complain(cause, explain(error, &value))),
            mentions,
        ))
    }

    /// Reports attributes that are written twice, and returns the others.
    pub(super) fn distinct<'r>(&mut self, resource: &'r Resource) -> Vec<&'r Attribute> {
        if !self.is_checking() && self.program.faulty.is_empty()
            || are_few_and_distinct(&resource.attributes)
        {
            return resource.attributes.iter().collect();
        }
        let mut seen = indexmap::IndexMap::new();
        for attribute in &resource.attributes {
            let name = &attribute.name;
            let first: &Attribute = seen.entry(&name.text).or_insert(attribute);
            if first.name.span != name.span {
                let error = Diagnostic::error(format!("`{}` is given twice", name.text))
                    .label(name.span, "again here");
                self.report(
                    error
                        .label(first.name.span, "first here")
                        .help("keep one of them"),
                );
                self.mentioning(|walker| walker.expr(&attribute.value));
            }
        }
        seen.into_values().collect()
    }

    /// Adds an edge for each resource that a value names, waits for or has read.
    pub(super) fn edges_of(
        &mut self,
        value: &Value,
        mentions: Vec<Mention>,
        expr: &Expr,
        edges: &mut Vec<DeclaredEdge>,
    ) {
        edges.extend(mentions.into_iter().map(Mention::into_edge));
        let summary = self.meter.summary(value);
        if summary.unusable {
            self.attempt(refuse_unusable(value), expr.span, &Value::Null);
        }
        if !summary.reference && !summary.unknown {
            return;
        }
        self.meter.count(summary.items);
        for (index, part) in value
            .as_list()
            .unwrap_or(std::slice::from_ref(value))
            .iter()
            .enumerate()
        {
            let span = narrowed(expr, &[Step::Index(index)]).span;
            Later::resources_in(part, &mut |other| {
                edges.push(DeclaredEdge {
                    relation: Relation::Reference,
                    other: other.clone(),
                    span,
                });
            });
        }
    }

    /// Walks the value of an attribute that is itself a mistake. A bare word there is part of that mistake.
    pub(super) fn unjudged(&mut self, expr: &Expr) {
        if !matches!(&expr.kind, ExprKind::Name(word) if !self.is_bound(word)) {
            self.mentioning(|walker| walker.expr(expr));
        }
    }
}

/// The usual case, which is found sooner by comparing than by hashing.
fn are_few_and_distinct(attributes: &[Attribute]) -> bool {
    let is_new = |(index, attribute): (usize, &Attribute)| {
        attributes[..index]
            .iter()
            .all(|earlier| earlier.name.text != attribute.name.text)
    };
    attributes.len() <= 16 && attributes.iter().enumerate().all(is_new)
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
