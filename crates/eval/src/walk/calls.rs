//! Calls of functions, and the two that read files.

use std::sync::Arc;

use kst_core::value::{Map, Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Expr, Name};

use super::report::Now;
use super::{Walker, blank};
use crate::compute::{Cause, Operation, Site};
use crate::functions::{self, Body};
use crate::hints;
use crate::program::Place;

impl Walker<'_> {
    pub(super) fn call(&mut self, name: &Name, arguments: &[Arc<Expr>], span: Span) -> Value {
        let (values, spans): (Vec<_>, Vec<_>) =
            arguments.iter().map(|it| (self.expr(it), it.span)).unzip();
        let Some(function) = functions::named(&name.text) else {
            return self.unknown_function(name);
        };
        if let Body::Pure(_) = function.body {
            if let ("contains", [list, item]) = (function.name, values.as_slice())
                && let Some(found) = self.is_member(item, list)
            {
                return found.into();
            }
            return self.apply(&Operation::Call(function), &values, span, &spans);
        }
        let site = Site {
            whole: span,
            operand: &|index| spans.get(index).copied(),
        };
        if let Err(fault) = function.result_type(&values) {
            return self.fail(*fault, &site, &values);
        }
        let (Some(path), Some(path_span)) = (values.first(), spans.first().copied()) else {
            return blank();
        };
        let text = match self.now(path.clone(), path_span, "the path of a file") {
            Now::Known(path) => {
                let place = self
                    .module()
                    .directory
                    .join(path.as_text().unwrap_or_default());
                match function.body {
                    Body::Template if path.is_secret() => {
                        let error = Diagnostic::error("the path of a template cannot be secret");
                        Some(
                            self.report(
                                error
                                    .label(path_span, "this is secret")
                                    .help("errors name the template"),
                            ),
                        )
                    }
                    Body::Template => self.template(&place, &path, values.get(1), span),
                    _ if self.is_checking() => None,
                    _ => self.attempt(self.program.files.text(&place), path_span, &path),
                }
            }
            Now::Unknown(_) | Now::TooLate => None,
        };
        text.unwrap_or_else(|| Value::unknown(Type::String))
            .with_secrecy_of(path)
    }

    fn template(
        &mut self,
        place: &Place,
        path: &Value,
        passed: Option<&Value>,
        span: Span,
    ) -> Option<Value> {
        // A template is code: a mistake in it counts even where it is not rendered.
        let template = self
            .program
            .files
            .template(place)
            .map_err(|fault| fault.caused_by(Cause::Type));
        let template = self.attempt(template, span, path)?;
        let nothing = Value::from(Map::new());
        let passed = passed.unwrap_or(&nothing);
        if let Some(passed) = passed.as_map() {
            let unknown = template.unknown_names(passed);
            if !unknown.is_empty() {
                unknown
                    .into_iter()
                    .for_each(|error| drop(self.report(error.label(span, "rendered here"))));
                return None;
            }
        }
        let context = template.context(
            passed,
            self.views,
            self.surroundings.as_mut()?,
            &mut self.meter,
        );
        let context = self.attempt(context, span, &Value::Null)?;
        // A map that is not known yet joins the context once it is.
        let operands: Vec<_> = [context]
            .into_iter()
            .chain(passed.as_unknown().map(|_| passed.clone()))
            .collect();
        let text = self.apply(&Operation::Render(template.clone()), &operands, span, &[]);
        Some(if template.is_secret {
            text.into_secret()
        } else {
            text
        })
    }

    fn unknown_function(&mut self, name: &Name) -> Value {
        let word = &*name.text;
        let error = Diagnostic::error(format!("unknown function `{word}`"))
            .label(name.span, "not a function");
        self.report(
            match (
                hints::function(word).and_then(functions::named),
                hints::not_a_function(word),
            ) {
                (Some(function), _) if word == "file" => error.help(format!(
                    "a reference is `file[\"…\"]`; a file's text is `{}`",
                    function.signature()
                )),
                (Some(function), _) => error.help(format!("write `{}`", function.signature())),
                (_, Some(hint)) => error.help(hint),
                _ if self.is_kind(word) => error.help(format!(
                    "a reference has square brackets: `{word}[\"name\"]`"
                )),
                _ => error
                    .help("`kst doc` lists the functions")
                    .suggest(word, functions::functions().map(|it| it.name)),
            },
        )
    }
}
