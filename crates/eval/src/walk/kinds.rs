//! Finding the built-in kind or the state that a word names.

use std::sync::Arc;

use kst_core::Span;
use kst_core::schema::{FieldOrigin, OUTCOMES, Role, Schema};
use kst_core::value::Type;
use kst_syntax::ast::{Expr, ExprKind, Qualified};

use super::context::EvalContext;
use super::scope::Lookup;
use super::unknown;
use crate::compute::{Cause, Fault, Outcome};
use crate::load::{DefinedState, Definitions};
use crate::reserved::is_reserved;

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Builtin(&'a Arc<Schema>),
    State(&'a DefinedState),
}

impl<'a> Kind<'a> {
    /// The kind in an id.
    pub fn of_id(definitions: &'a Definitions, kind: &str) -> Option<Self> {
        let state = definitions.state(kind).map(Self::State);
        state.or_else(|| definitions.schemas().get(kind).map(Self::Builtin))
    }

    pub fn name(self) -> Arc<str> {
        match self {
            Self::Builtin(schema) => schema.kind.into(),
            Self::State(state) => state.kind.clone(),
        }
    }

    pub fn name_type(self) -> &'a Type {
        match self {
            Self::Builtin(schema) => &schema.name,
            Self::State(_) => &Type::String,
        }
    }

    pub fn is_defined_kind(self) -> bool {
        matches!(self, Self::State(state) if state.definition.is_kind)
    }

    /// Whether the field may decide what is declared.
    pub fn is_answer(self, field: &str) -> bool {
        match self {
            Self::Builtin(schema) => schema.role == Role::Probe || OUTCOMES.contains(&field),
            Self::State(_) => self.is_defined_kind() && OUTCOMES.contains(&field),
        }
    }

    /// A test reads attributes as if they were fields.
    pub fn attribute_type(self, name: &str) -> Option<Type> {
        match self {
            Self::Builtin(_) if name == "ensure" => Some(Type::String),
            Self::Builtin(schema) => schema
                .attribute(name)
                .map(|attribute| attribute.ty.clone().optional()),
            Self::State(state) => {
                let is_parameter = state
                    .definition
                    .parameters
                    .iter()
                    .any(|it| *it.name.text == *name);
                (self.is_defined_kind() && (is_parameter || name == "ensure")).then_some(Type::Any)
            }
        }
    }

    pub fn field(self, field: &str) -> Outcome<(Type, FieldOrigin)> {
        if OUTCOMES.contains(&field) && self.is_answer(field) {
            return Ok((Type::Bool, FieldOrigin::Host));
        }
        if self.is_defined_kind() {
            return Ok((
                if field == "name" {
                    Type::String
                } else {
                    Type::Any
                },
                FieldOrigin::Host,
            ));
        }
        let (sort, known): (_, Vec<&str>) = match self {
            Self::Builtin(schema) => match schema.field_named(field) {
                Some(found) => return Ok((found.ty.clone(), found.origin)),
                None => (
                    "field",
                    schema.fields.iter().map(|field| field.name).collect(),
                ),
            },
            Self::State(state) if state.outputs.iter().any(|output| *output.text == *field) => {
                return Ok((Type::Any, FieldOrigin::Attribute));
            }
            Self::State(state) => (
                "output",
                state.outputs.iter().map(|output| &*output.text).collect(),
            ),
        };
        let help = match self {
            _ if !known.is_empty() => format!("its {sort}s are {}", known.join(", ")),
            Self::Builtin(_) => "it has none: share a value through a `let`".to_owned(),
            Self::State(_) => format!("add `output {field} = …` to the state"),
        };
        let fault = Fault::new(
            Cause::Type,
            format!("`{}` has no {sort} `{field}`", self.name()),
        );
        Err(fault.help(help).suggest(field, known))
    }
}

/// The kind of a resource or of a type `Ref(…)`. An unknown one is reported.
pub fn resolve<'a>(
    cx: &mut EvalContext<'a>,
    Qualified { module, name }: &Qualified,
) -> Option<Kind<'a>> {
    let Some(qualifier) = module else {
        let kind = unqualified(cx, &name.text, name.span);
        if kind.is_none() {
            unknown::kind(cx, &name.text, name.span);
        }
        return kind;
    };
    let Some(import) = cx.scope.import_named(&qualifier.text) else {
        unknown::import(cx, qualifier);
        return None;
    };
    match cx.scope.find_in(import, &name.text) {
        Lookup::Found(_, state) => return Some(Kind::State(state)),
        Lookup::Missing => unknown::imported_state(cx, import, name),
        Lookup::Unloaded => {}
    }
    None
}

/// The kind that `expr` names, if it is the `file` of `file["/x"]` or the `k8s.server` of `k8s.server["main"]`.
pub fn named_by<'a>(cx: &mut EvalContext<'a>, expr: &Expr) -> Option<Kind<'a>> {
    match &expr.kind {
        ExprKind::Name(name) => match unqualified(cx, name, expr.span)? {
            Kind::Builtin(_) if cx.scope.is_bound(name) && !is_reserved(name) => None,
            Kind::State(state)
                if cx.scope.is_bound(name)
                    && cx
                        .definitions
                        .prelude
                        .get(&**name)
                        .is_some_and(|it| it.kind == state.kind) =>
            {
                None
            }
            kind => Some(kind),
        },
        ExprKind::Field { of, name } => {
            let ExprKind::Name(qualifier) = &of.kind else {
                return None;
            };
            let import = cx.scope.import_named(qualifier)?;
            state(cx.scope.find_in(import, &name.text))
        }
        _ => None,
    }
}

fn unqualified<'a>(cx: &mut EvalContext<'a>, name: &str, span: Span) -> Option<Kind<'a>> {
    let state = if is_reserved(name) {
        None
    } else {
        state(cx.scope.find(name, span, &mut cx.reporter))
    };
    let definitions = cx.definitions;
    let built_in = || definitions.schemas().get(name).map(Kind::Builtin);
    state.or_else(built_in).or_else(|| {
        definitions
            .prelude
            .get(name)
            .map(|state| Kind::State(state))
    })
}

fn state(lookup: Lookup<DefinedState>) -> Option<Kind> {
    match lookup {
        Lookup::Found(_, state) => Some(Kind::State(state)),
        Lookup::Unloaded | Lookup::Missing => None,
    }
}
