//! Using a typed state: binding its parameters, and recording what its body declares.

use std::mem::replace;
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::catalog::{Applicability, Call, Ensure, Instance};
use kst_core::value::{Shapes, Type, Value};
use kst_core::{Diagnostic, ResourceId, Span, limits};
use kst_syntax::ast::{Attribute, Expr, Parameter, Resource};

use super::arguments::{self, argument};
use super::catalog::Arguments;
use super::common::Common;
use super::context::EvalContext;
use super::frame::{Binding, Frame};
use super::reporter::placeholder;
use super::resource::Header;
use super::typecheck::give_paths;
use super::types::TypeResolver;
use crate::compute::Cause;
use crate::load::DefinedState;
use crate::operation::{Operation, is_later};

/// One use of a state, in steps.
const USE_COST: usize = 24;

/// The outputs that a state's body has set, each with the place of its name.
pub type Outputs = IndexMap<Arc<str>, (Span, Value)>;

/// A state's scope before its parameters. What is not given is unknown.
pub fn frame(state: &DefinedState, name: Option<Arc<str>>, ensure: Option<Ensure>) -> Frame {
    let mut frame = Frame::new(state.module);
    for (key, text) in [
        ("name", name),
        ("ensure", ensure.map(|ensure| ensure.as_str().into())),
    ] {
        let value = text.map_or_else(|| Value::unknown(Type::String), Value::String);
        frame.bind(&key.into(), state.definition.name.span, value.into());
    }
    frame
}

/// One use of a state, before its body.
pub struct StateCall<'a> {
    pub state: &'a DefinedState,
    pub header: Header,
    pub frame: Frame,
    /// The uses of states that lead into the body, this one last.
    calls: Arc<[Call]>,
    arguments: Arguments,
    /// Whether all its attributes parsed and are known ones.
    pub is_whole: bool,
    /// The parameters of an absent use of a kind that have no value. Its removal may not need them.
    pub left_out: Vec<&'a Parameter>,
}

impl<'a> StateCall<'a> {
    /// Evaluates the arguments and the defaults. None at a limit.
    pub fn bind(
        cx: &mut EvalContext,
        types: &mut TypeResolver,
        state: &'a DefinedState,
        resource: &Resource,
        mut header: Header,
    ) -> Option<Self> {
        let parameters = &state.definition.parameters;
        let mut given: Vec<Option<&Attribute>> = vec![None; parameters.len()];
        let mut is_whole = resource.broken.is_empty();
        for written in arguments::distinct(cx, &resource.attributes) {
            let names = || parameters.iter().map(|parameter| &*parameter.name.text);
            match names().position(|name| *name == *written.name.text) {
                Some(index) => given[index] = Some(written),
                None => is_whole &= header.common.take(cx, written, &state.kind, names()),
            }
        }
        let cost = USE_COST
            + parameters.len() * (1 + resource.attributes.len() / 16)
            + cx.reporter.calls.len();
        if !cx.work(cost, header.span) {
            return None;
        }
        let frame = if cx.is_checking() {
            frame(state, None, None)
        } else {
            frame(
                state,
                header.id.as_ref().map(|id| id.name.clone()),
                header.common.ensure,
            )
        };
        let id = header
            .id
            .clone()
            .unwrap_or_else(|| ResourceId::new(state.kind.clone(), "…"));
        let calls = cx
            .reporter
            .calls
            .iter()
            .cloned()
            .chain([Call {
                id,
                span: header.span,
            }])
            .collect();
        let arguments = Vec::with_capacity(parameters.len());
        let mut call = Self {
            state,
            header,
            frame,
            calls,
            arguments,
            is_whole,
            left_out: Vec::new(),
        };
        let mut missing = Vec::new();
        for (parameter, written) in parameters.iter().zip(given) {
            let binding = call
                .parameter(cx, types, parameter, written)
                .unwrap_or_else(|| {
                    missing.push(parameter);
                    placeholder().into()
                });
            call.arguments.push((
                binding.given.unwrap_or(call.header.span),
                binding.value.clone(),
            ));
            call.frame
                .bind(&parameter.name.text, parameter.name.span, binding);
        }
        if state.definition.is_kind && call.header.common.ensure != Some(Ensure::Present) {
            call.left_out = missing;
        } else if is_whole {
            call.report_missing(cx, &missing);
        }
        Some(call)
    }

    /// None if it has no value and needs one.
    fn parameter(
        &mut self,
        cx: &mut EvalContext,
        types: &mut TypeResolver,
        parameter: &Parameter,
        written: Option<&Attribute>,
    ) -> Option<Binding> {
        let (ty, _) = cx.in_frame(&mut self.frame, |cx| {
            cx.tracking(|cx| types.resolve(cx, &parameter.ty))
        });
        let declared = parameter.name.span.to(parameter.ty.span);
        let given = written.and_then(|it| {
            argument(cx, it, &ty, |error, _| {
                error.label(declared, "declared here")
            })
        });
        if let Some(given) = &given
            && cx.definitions.modules[self.state.module]
                .package
                .root
                .is_some()
        {
            give_paths(cx, &given.value, &ty);
        }
        if cx.is_checking() {
            let has_value =
                given.is_some() || parameter.default.is_some() || ty.shapes().meets(Shapes::NULL);
            return has_value.then(|| Value::unknown(ty).into());
        }
        match (given, &parameter.default) {
            (Some(mut given), Some(expr))
                if is_later(&given.value) && given.value.shapes().meets(Shapes::NULL) =>
            {
                let fallback = self.default(cx, parameter, expr, &ty);
                given.dependencies.extend(fallback.dependencies);
                given.value = cx.apply(
                    &Operation::Default,
                    &[given.value, fallback.value],
                    self.header.span,
                    &[],
                );
                Some(given)
            }
            (Some(given), _) => Some(given),
            (None, Some(expr)) => Some(self.default(cx, parameter, expr, &ty)),
            (None, None) => matches!(ty, Type::Optional(_)).then(|| Value::Null.into()),
        }
    }

    fn default(
        &mut self,
        cx: &mut EvalContext,
        parameter: &Parameter,
        expr: &Expr,
        ty: &Type,
    ) -> Binding {
        self.inside(cx, |cx| arguments::default(cx, parameter, expr, ty))
    }

    pub fn inside<'c, T>(
        &mut self,
        cx: &mut EvalContext<'c>,
        walk: impl FnOnce(&mut EvalContext<'c>) -> T,
    ) -> T {
        let outer = replace(&mut cx.reporter.calls, self.calls.clone());
        let result = cx.in_frame(&mut self.frame, walk);
        cx.reporter.calls = outer;
        result
    }

    pub fn report_missing(&self, cx: &mut EvalContext, missing: &[&Parameter]) {
        let Some(first) = missing.first() else { return };
        let names: Vec<_> = missing
            .iter()
            .map(|parameter| format!("`{}`", parameter.name.text))
            .collect();
        let doc = first.doc.as_ref().and_then(|doc| doc.lines().next());
        let doc = doc.map(|doc| format!(": {doc}")).unwrap_or_default();
        let error = Diagnostic::error(format!(
            "this `{}` needs {}",
            self.state.kind,
            names.join(" and ")
        ))
        .label(self.header.span, "not given here, or null")
        .label(first.name.span.to(first.ty.span), "it has no default")
        .help(format!("add `{} = …`{doc}", first.name.text));
        arguments::report_missing(cx, error);
    }

    /// Has `body` walk the state's body, with the attributes that its resources inherit. Without a host that is done
    /// once for each state, not for each use.
    pub fn run<'c>(
        self,
        cx: &mut EvalContext<'c>,
        body: impl FnOnce(&mut EvalContext<'c>, Common) -> Outputs,
    ) {
        if let Some(usage) = &mut cx.scope.usage {
            return usage.note_state_use(&self.state.kind, self.header.span);
        }
        if !self.may_enter(cx) {
            cx.catalog.incomplete = true;
            return;
        }
        // With an argument misspelt, its default stands in, and may be what the state's assertions refuse.
        let speculative = cx.reporter.speculative;
        cx.reporter.speculative |= !self.is_whole;
        if self.header.id.is_some() {
            self.enter(cx, body);
        } else {
            cx.speculatively(|cx| self.enter(cx, body));
        }
        cx.reporter.speculative = speculative;
    }

    /// Recursion has been reported by the check that needs no host.
    fn may_enter(&self, cx: &mut EvalContext) -> bool {
        if cx.reporter.calls.len() >= limits::NESTING {
            let error = Diagnostic::error(format!(
                "states are nested deeper than the limit of {}",
                limits::NESTING
            ));
            cx.reporter
                .raise(Cause::Limit, error.label(self.header.span, "here"));
        }
        !cx.reporter.is_halted()
            && cx
                .reporter
                .calls
                .iter()
                .all(|call| call.id.kind != self.state.kind)
    }

    fn enter<'c>(
        mut self,
        cx: &mut EvalContext<'c>,
        body: impl FnOnce(&mut EvalContext<'c>, Common) -> Outputs,
    ) {
        if let Some(id) = &self.header.id
            && let Err(error) =
                cx.catalog
                    .check_use(id, &self.state.definition.parameters, &self.arguments)
        {
            cx.reporter.report(error);
            return;
        }
        let common = std::mem::take(&mut self.header.common);
        if let Some(id) = &self.header.id
            && cx.catalog.applicability == Applicability::Possible
        {
            cx.waits.note_possible(id.clone(), &[]);
        }
        cx.catalog.open_use();
        let set = self.inside(cx, |cx| body(cx, common));
        let members = cx.catalog.close_use();
        let charged = cx.meter.list(members.len() * 2);
        cx.reporter.attempt(charged, self.header.span, &Value::Null);
        let Some(id) = self.header.id else { return };
        let outputs = self.state.outputs.iter().map(|name| {
            let value = set
                .get(&name.text)
                .map_or(Value::Null, |(_, value)| value.clone());
            (name.text.clone(), value)
        });
        cx.catalog.add_use(
            id,
            Instance {
                members,
                outputs: outputs.collect(),
            },
            self.arguments,
        );
    }
}
