//! The functions that need to know the file that calls them.

use std::path::Path;

use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Span};

use super::context::{EvalContext, Now, Target};
use super::jinja::{self, Owner};
use super::reporter::placeholder;
use crate::compute::{Cause, Fault, Location, Outcome};
use crate::functions::{Body, Function};
use crate::jinja::Task;
use crate::operation::{Missing, Operation};
use crate::place::Place;

/// `spans` are those of the arguments.
pub fn call(
    cx: &mut EvalContext,
    function: &Function,
    arguments: &[Value],
    span: Span,
    spans: &[Span],
) -> Value {
    let result = match function.result_type(arguments) {
        Ok(result) => result,
        Err(fault) => {
            let location = Location {
                whole: span,
                operand: &|index| spans.get(index).copied(),
            };
            return cx.reporter.fail(*fault, &location, arguments);
        }
    };
    let (Some(path), Some(&path_span)) = (arguments.first(), spans.first()) else {
        return placeholder();
    };
    let text = match cx.require_now(path.clone(), path_span, "the path of a file") {
        Now::Known(path) => {
            let place = cx
                .scope
                .module()
                .directory
                .join(path.as_text().unwrap_or_default());
            let allowed = cx.package().confine(&place, &cx.given_paths);
            match function.body {
                _ if cx.reporter.attempt(allowed, path_span, &path).is_none() => None,
                Body::Template | Body::Jinja if path.is_secret() => {
                    let error = Diagnostic::error("the path of a template cannot be secret")
                        .label(path_span, "this is secret")
                        .help("errors name the template");
                    Some(cx.reporter.report(error))
                }
                Body::Template => render(cx, &place, &path, arguments.get(1), span),
                Body::Jinja => render_jinja(cx, &place, arguments.get(1), span),
                _ if cx.is_checking() => None,
                Body::ReadVars => {
                    cx.reporter
                        .attempt(cx.definitions.files.variables(&place), path_span, &path)
                }
                Body::Exists => Some(place.exists().into()),
                Body::Glob => {
                    let found = glob(cx, path.as_text().unwrap_or_default());
                    cx.reporter.attempt(found, path_span, &path)
                }
                _ => cx
                    .reporter
                    .attempt(cx.definitions.files.text(&place), path_span, &path),
            }
        }
        Now::Unknown(_) | Now::TooLate => None,
    };
    text.unwrap_or_else(|| Value::unknown(result))
        .with_secrecy_of(path)
}

/// The paths are written as the pattern is: relative to this file, unless it is absolute.
fn glob(cx: &mut EvalContext, pattern: &str) -> Outcome {
    let directory = &cx.scope.module().directory;
    let base = if pattern.starts_with('/') {
        String::new()
    } else {
        directory.source_path(".").map_err(Fault::content)?
    };
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let whole = Path::new(&glob::Pattern::escape(&base)).join(pattern);
    let found = glob::glob_with(&whole.to_string_lossy(), options)
        .map_err(|error| Fault::content(format!("invalid pattern: {}", error.msg)).blame(0))?;
    let mut paths = Vec::new();
    for path in found {
        let path = path.map_err(|error| Fault::content(error.to_string()))?;
        cx.package()
            .confine(&Place::Disk(path.clone()), &cx.given_paths)?;
        let written = path.strip_prefix(&base).unwrap_or(&path).to_str();
        let written = written.ok_or_else(|| {
            Fault::content(format!("the name of {} is not UTF-8", path.display()))
        })?;
        cx.meter.text(written.len())?;
        paths.push(written.to_owned());
    }
    paths.sort();
    Ok(Value::from_iter(paths))
}

fn render_jinja(
    cx: &mut EvalContext,
    place: &Place,
    passed: Option<&Value>,
    span: Span,
) -> Option<Value> {
    let shared = &cx.definitions.files.jinja;
    // A template is code: a mistake in it counts even where it is not rendered.
    let file = shared.read(place.path()).map_err(|why| {
        Fault::new(
            if cx.is_checking() {
                Cause::Type
            } else {
                Cause::Content
            },
            why,
        )
    });
    let file = cx.reporter.attempt(file, span, &Value::Null)?;
    if let Some(error) = shared.engine.templates().check(&file) {
        return Some(cx.reporter.report(error.label(span, "rendered here")));
    }
    let (task, variables) = (
        Task::File(place.path().to_owned()),
        passed.unwrap_or(&Value::Null),
    );
    Some(jinja::evaluate(
        cx,
        task,
        Owner::Variables(variables),
        span,
        Missing::Fails,
    ))
}

fn render(
    cx: &mut EvalContext,
    place: &Place,
    path: &Value,
    passed: Option<&Value>,
    span: Span,
) -> Option<Value> {
    // A template is code: a mistake in it counts even where it is not rendered.
    let template = cx
        .definitions
        .files
        .template(place, cx.package())
        .map_err(|fault| fault.caused_by(Cause::Type));
    let template = cx.reporter.attempt(template, span, path)?;
    let nothing = Value::from(Map::new());
    let passed = passed.unwrap_or(&nothing);
    let errors = passed
        .as_map()
        .map_or_else(Vec::new, |passed| template.unknown_names(passed));
    if !errors.is_empty() {
        for error in errors {
            cx.reporter.report(error.label(span, "rendered here"));
        }
        return None;
    }
    let Target {
        views, site, data, ..
    } = cx.target.as_mut()?;
    let context = template.context(passed, views, site, data, &mut cx.meter);
    let mut operands = vec![cx.reporter.attempt(context, span, &Value::Null)?];
    // A map that is not known yet joins the context once it is.
    if passed.as_unknown().is_some() {
        operands.push(passed.clone());
    }
    let text = cx.apply(&Operation::Render(template.clone()), &operands, span, &[]);
    Some(if template.is_secret {
        text.into_secret()
    } else {
        text
    })
}
