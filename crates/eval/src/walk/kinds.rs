//! Finding the built-in kind or the state that a word names.

use std::sync::Arc;

use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Expr, ExprKind, Name, Qualified};

use super::Walker;
use super::names::Lookup;
use crate::{DefinedState, Module, hints};

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Builtin(&'a Arc<Schema>),
    State(&'a DefinedState),
}

impl<'a> Kind<'a> {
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
}

fn states<'a>(module: &'a Module, name: &str) -> Option<(&'a DefinedState, Span)> {
    module
        .states
        .get(name)
        .map(|state| (&**state, state.definition.name.span))
}

impl<'a> Walker<'a> {
    pub(super) fn is_kind(&self, name: &str) -> bool {
        self.program.files.context.schemas.contains_key(name)
            || self.module().states.contains_key(name)
    }

    /// The kind in an id.
    pub(super) fn kind_of(&self, kind: &str) -> Option<Kind<'a>> {
        let builtin = self
            .program
            .files
            .context
            .schemas
            .get(kind)
            .map(Kind::Builtin);
        builtin.or_else(|| self.program.state(kind).map(Kind::State))
    }

    fn plain_kind(&mut self, name: &str, span: Span) -> Option<Kind<'a>> {
        if let Some(schema) = self.program.files.context.schemas.get(name) {
            return Some(Kind::Builtin(schema));
        }
        if let Lookup::Found((_, state)) = self.find(name, span, states) {
            Some(Kind::State(state))
        } else {
            None
        }
    }

    /// The kind that `expr` names, if it is the `file` of `file["/x"]` or the `k8s.server` of `k8s.server["main"]`.
    pub(super) fn as_kind(&mut self, expr: &Expr) -> Option<Kind<'a>> {
        match &expr.kind {
            ExprKind::Name(name) => self.plain_kind(name, expr.span),
            ExprKind::Field { of, name } => {
                let ExprKind::Name(qualifier) = &of.kind else {
                    return None;
                };
                match self.find_in(self.import_named(qualifier)?, &name.text, states) {
                    Lookup::Found((_, state)) => Some(Kind::State(state)),
                    Lookup::Lost | Lookup::Missing => None,
                }
            }
            _ => None,
        }
    }

    pub(super) fn kind(&mut self, written: &Qualified) -> Option<Kind<'a>> {
        let name = &written.name;
        let Some(qualifier) = &written.module else {
            let kind = self.plain_kind(&name.text, name.span);
            if kind.is_none() {
                self.unknown_kind(&name.text, name.span);
            }
            return kind;
        };
        let Some(import) = self.import_named(&qualifier.text) else {
            self.unknown_import(qualifier);
            return None;
        };
        match (self.find_in(import, &name.text, states), import.module) {
            (Lookup::Found((_, state)), _) => return Some(Kind::State(state)),
            (Lookup::Missing, Some(id)) => {
                let module = &self.program.modules[id];
                let known: Vec<_> = self
                    .program
                    .names_offered_by(id, |module| &module.states)
                    .collect();
                let error =
                    Diagnostic::error(format!("`{}` has no state `{}`", qualifier.text, name.text))
                        .label(
                            name.span,
                            format!("not defined in {}", module.source.path.display()),
                        )
                        .help(format!("its states are: {}", known.join(", ")));
                self.report(error.suggest(&name.text, known));
            }
            _ => {}
        }
        None
    }

    pub(super) fn unknown_import(&mut self, qualifier: &Name) {
        let name = &*qualifier.text;
        if self.may_be_lost(name) {
            return;
        }
        let error = Diagnostic::error(format!("nothing is imported as `{name}`"))
            .label(qualifier.span, "here");
        let standard =
            crate::standard_modules().find(|module| module.strip_prefix("std/") == Some(name));
        self.report(match (standard, hints::kind(name)) {
            (Some(module), _) => error.help(format!("add `import \"{module}\" as {name}`")),
            _ if self.is_kind(name) => {
                error.help(format!("a kind is one word: `{name} \"name\" {{ … }}`"))
            }
            (_, Some(hint)) => error.help(hint),
            _ => error
                .help(format!("add `import \"{name}.kst\" as {name}`"))
                .suggest(
                    name,
                    self.module()
                        .imports
                        .iter()
                        .map(|import| import.qualifier()),
                ),
        });
    }

    pub(super) fn unknown_kind(&mut self, name: &str, span: Span) {
        if self.may_be_lost(name) || self.program.faulty.contains(&span) {
            return;
        }
        let error = Diagnostic::error(format!("unknown kind `{name}`"))
            .label(span, "neither built in nor a state");
        let (program, imports) = (self.program, &self.module().imports);
        let error = if let Some(import) = imports
            .iter()
            .find(|import| self.offered(import, name, states).is_some())
        {
            self.note_use(import.path.span);
            error.help(format!("write `{}.{name}`", import.qualifier()))
        } else if let Some(hint) = hints::kind(name) {
            error.help(hint)
        } else {
            let open = imports
                .iter()
                .filter(|import| import.alias.is_none())
                .filter_map(|import| import.module);
            let defined = open
                .chain([self.frame.module])
                .flat_map(|id| program.names_offered_by(id, |it| &it.states));
            let known = program.files.context.schemas.keys().copied().chain(defined);
            error.help("`kst doc` lists the kinds").suggest(name, known)
        };
        self.report(error);
    }
}
