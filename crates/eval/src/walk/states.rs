//! Using a typed state.

use std::mem::replace;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kst_core::catalog::{Call, Ensure, Footing, Instance};
use kst_core::value::{Map, Shapes, Type, Value};
use kst_core::{Diagnostic, ResourceId, Span, limits};
use kst_syntax::ast::{Attribute, Expr, ExprKind, Name, Parameter, Resource};

use super::common::Common;
use super::declarations::{Head, disagreement};
use super::scope::{Binding, Frame};
use super::{Walker, blank};
use crate::DefinedState;
use crate::compute::{Cause, Operation, agree, is_later};
use crate::program::defined_twice;

/// One use of a state, in steps.
const USE_COST: usize = 24;

/// What the uses of states around a statement give it, and take from it.
#[derive(Default)]
pub struct Enclosing {
    pub calls: Arc<[Call]>,
    pub common: Common,
    /// Those of the innermost use. None outside a state.
    pub outputs: Option<IndexMap<Arc<str>, (Span, Value)>>,
}

pub struct Use {
    pub instance: Instance,
    pub footing: Footing,
    /// The value of each parameter, and where it was given.
    arguments: Vec<(Span, Value)>,
}

impl<'a> Walker<'a> {
    pub(super) fn use_state(
        &mut self,
        state: &'a DefinedState,
        resource: &Resource,
        mut head: Head,
    ) {
        let parameters = &state.definition.parameters;
        let mut given: Vec<Option<&Attribute>> = vec![None; parameters.len()];
        let mut is_whole = resource.broken.is_empty();
        for written in self.distinct(resource) {
            match parameters
                .iter()
                .zip(&mut given)
                .find(|(parameter, _)| parameter.name.text == written.name.text)
            {
                Some((_, slot)) => *slot = Some(written),
                None => {
                    let own = parameters.iter().map(|parameter| &*parameter.name.text);
                    is_whole &= self.common(&mut head.common, written, &state.kind, own);
                }
            }
        }
        let cost = USE_COST
            + parameters.len() * (1 + resource.attributes.len() / 16)
            + self.enclosing.calls.len();
        if !self.work(cost, head.span) {
            return;
        }
        let mut inner = self.state_frame(
            state,
            head.id.as_ref().map(|id| &id.name),
            head.common.ensure,
        );
        let mut arguments = Vec::with_capacity(parameters.len());
        let mut missing = Vec::new();
        for (parameter, written) in parameters.iter().zip(given) {
            let binding = self
                .parameter(parameter, written, &mut inner, (state, &head))
                .unwrap_or_else(|| {
                    missing.push(parameter);
                    blank().into()
                });
            arguments.push((binding.given.unwrap_or(head.span), binding.value.clone()));
            inner.bind(&parameter.name.text, parameter.name.span, binding);
        }
        if is_whole {
            self.report_missing(state, &missing, head.span);
        }
        if self.is_checking() {
            return self.survey.note_call(state, head.span);
        }
        if self.may_enter(state, head.span) {
            // With an argument misspelt, its default stands in, and may be what the state's assertions refuse.
            let doubtful = self.doubtful;
            self.doubtful |= !is_whole;
            self.enter(state, inner, head, arguments);
            self.doubtful = doubtful;
        } else {
            self.made.incomplete = true;
        }
    }

    /// A state's scope before its parameters.
    pub(super) fn state_frame(
        &self,
        state: &DefinedState,
        name: Option<&Arc<str>>,
        ensure: Option<Ensure>,
    ) -> Frame {
        let mut frame = Frame::new(state.module);
        let word = ensure.map(|ensure| Arc::from(ensure.as_str()));
        for (key, text) in [("name", name.cloned()), ("ensure", word)] {
            let text = text.filter(|_| !self.is_checking());
            let value = text.map_or_else(|| Value::unknown(Type::String), Value::String);
            frame.bind(&key.into(), state.definition.name.span, value.into());
        }
        frame
    }

    fn inside<T>(&mut self, frame: &mut Frame, walk: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.frame, frame);
        let result = walk(self);
        std::mem::swap(&mut self.frame, frame);
        result
    }

    /// None if it has no value and needs one.
    fn parameter(
        &mut self,
        parameter: &Parameter,
        written: Option<&Attribute>,
        inner: &mut Frame,
        (state, head): (&DefinedState, &Head),
    ) -> Option<Binding> {
        let ty = self.inside(inner, |walker| {
            walker.mentioning(|walker| walker.ty(&parameter.ty)).0
        });
        let declared = parameter.name.span.to(parameter.ty.span);
        let argument = written.and_then(|it| {
            self.argument(it, &ty, |error, _| error.label(declared, "declared here"))
        });
        let mut default = |walker: &mut Self, expr: &Expr| {
            let calls = walker.calls_with(state, head);
            let outer = replace(&mut walker.enclosing.calls, calls);
            let binding = walker.inside(inner, |walker| walker.default_of(parameter, expr, &ty));
            walker.enclosing.calls = outer;
            binding
        };
        let given = written.map(|written| written.value.span);
        match (argument, &parameter.default) {
            (Some((value, mut mentions)), Some(expr))
                if is_later(&value) && value.shapes().meets(Shapes::NULL) =>
            {
                let fallback = default(self, expr);
                mentions.extend(fallback.mentions);
                let value = self.apply(
                    &Operation::Default,
                    &[value, fallback.value],
                    head.span,
                    &[],
                );
                Some(Binding {
                    value,
                    mentions,
                    given,
                })
            }
            (Some((value, mentions)), _) if !self.is_checking() => Some(Binding {
                value,
                mentions,
                given,
            }),
            (Some(_), _) | (None, Some(_)) if self.is_checking() => Some(Value::unknown(ty).into()),
            (_, Some(expr)) => Some(default(self, expr)),
            _ if self.is_checking() && ty.shapes().meets(Shapes::NULL) => {
                Some(Value::unknown(ty).into())
            }
            _ => matches!(ty, Type::Optional(_)).then(|| Value::Null.into()),
        }
    }

    pub(super) fn default_of(&mut self, parameter: &Parameter, expr: &Expr, ty: &Type) -> Binding {
        let (value, mentions) = self.mentioning(|walker| walker.expr(expr));
        let value = self
            .conformed(&value, ty, &parameter.name.text, expr)
            .unwrap_or_else(|(cause, error)| {
                if matches!(expr.kind, ExprKind::Null) {
                    return self.report(error.help(format!(
                        "to allow null, write the type as `{}`",
                        ty.clone().optional()
                    )));
                }
                self.complain(cause, error)
            });
        Binding {
            value,
            mentions,
            given: None,
        }
    }

    fn report_missing(&mut self, state: &DefinedState, missing: &[&Parameter], span: Span) {
        let Some(first) = missing.first() else { return };
        let names: Vec<_> = missing
            .iter()
            .map(|parameter| format!("`{}`", parameter.name.text))
            .collect();
        let error = Diagnostic::error(format!(
            "this `{}` needs {}",
            state.kind,
            names.join(" and ")
        ))
        .label(span, "not given here, or null")
        .label(first.name.span.to(first.ty.span), "it has no default");
        let doc = first
            .doc
            .as_ref()
            .and_then(|doc| doc.lines().next())
            .map(|doc| format!(": {doc}"));
        self.complain(
            self.missing_cause(),
            error.help(format!(
                "add `{} = …`{}",
                first.name.text,
                doc.unwrap_or_default()
            )),
        );
    }

    fn calls_with(&self, state: &DefinedState, head: &Head) -> Arc<[Call]> {
        let id = head
            .id
            .clone()
            .unwrap_or_else(|| ResourceId::new(state.kind.clone(), "…"));
        self.enclosing
            .calls
            .iter()
            .cloned()
            .chain([Call {
                id,
                span: head.span,
            }])
            .collect()
    }

    /// Recursion has been reported by the check that needs no host.
    fn may_enter(&mut self, state: &DefinedState, span: Span) -> bool {
        if self.enclosing.calls.len() >= limits::NESTING {
            let error = Diagnostic::error(format!(
                "states are nested deeper than the limit of {}",
                limits::NESTING
            ));
            self.complain(Cause::Limit, error.label(span, "here"));
        }
        !self.halted
            && self
                .enclosing
                .calls
                .iter()
                .all(|call| call.id.kind != state.kind)
    }

    fn enter(
        &mut self,
        state: &'a DefinedState,
        mut frame: Frame,
        head: Head,
        arguments: Vec<(Span, Value)>,
    ) {
        let footing = self.footing;
        let earlier = head
            .id
            .as_ref()
            .and_then(|id| self.made.uses.get(id).map(|earlier| (id, earlier)));
        if let Some((id, earlier)) =
            earlier.filter(|(_, it)| it.footing == Footing::Firm && footing == Footing::Firm)
        {
            let mut pairs = state
                .definition
                .parameters
                .iter()
                .zip(arguments.iter().zip(&earlier.arguments));
            if let Some((parameter, (new, old))) =
                pairs.find(|(_, (new, old))| !agree(&new.1, &old.1))
            {
                self.report(disagreement(
                    id,
                    &parameter.name.text,
                    (new.0, Some(&new.1)),
                    (old.0, Some(&old.1)),
                ));
                return;
            }
        }
        let calls = self.calls_with(state, &head);
        let outer = replace(
            &mut self.enclosing,
            Enclosing {
                calls,
                common: head.common,
                outputs: Some(IndexMap::new()),
            },
        );
        let mark = self.made.members.len();
        self.inside(&mut frame, |walker| walker.block(&state.definition.body));
        let outputs = replace(&mut self.enclosing, outer)
            .outputs
            .unwrap_or_default();
        let members: IndexSet<_> = self.made.members.drain(mark..).collect();
        let paid = self.meter.list(members.len() * 2);
        self.attempt(paid, head.span, &Value::Null);
        if !self.enclosing.calls.is_empty() {
            self.made.members.extend(members.iter().cloned());
        }
        let Some(id) = head.id else { return };
        if self
            .made
            .uses
            .get(&id)
            .is_none_or(|earlier| earlier.footing == Footing::Possible)
        {
            let value = |name: &Name| {
                outputs
                    .get(&name.text)
                    .map_or(Value::Null, |(_, value)| value.clone())
            };
            let outputs: Map = state
                .outputs
                .iter()
                .map(|name| (name.text.clone(), value(name)))
                .collect();
            let instance = Instance {
                members: members.into_iter().collect(),
                outputs,
            };
            self.made.uses.insert(
                id,
                Use {
                    instance,
                    footing,
                    arguments,
                },
            );
        }
    }

    pub(super) fn output(&mut self, name: &Name, expr: &Expr) {
        let value = self.binding(expr).value;
        let is_firm = self.footing == Footing::Firm;
        let Some(outputs) = &mut self.enclosing.outputs else {
            let error = Diagnostic::error("`output` belongs inside a state")
                .label(name.span, "outside any state");
            return drop(self.report(error.help("a file shares its values with `let`")));
        };
        let value = if is_firm { value } else { blank() };
        if let Some((first, _)) = outputs
            .insert(name.text.clone(), (name.span, value))
            .filter(|_| is_firm)
        {
            self.complain(
                Cause::Content,
                defined_twice(name, first).help("an output is set once in each use"),
            );
        }
    }
}
