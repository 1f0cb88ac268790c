//! Rendering within the limits, and saying where it failed.

use std::io;
use std::sync::Arc;

use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, limits};
use tera::ErrorKind;

use super::metering::{lend, metered};
use super::shared::Render;
use super::{Template, filters, scan};
use crate::compute::{Fault, Meter, Outcome};

/// Starting to render, in steps.
const RENDER_COST: usize = 16;

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.0.len() + bytes.len();
        if length > limits::STRING_BYTES {
            metered(|meter| meter.text(length)).map_err(io::Error::other)?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Template {
    pub fn render<'v>(
        &self,
        variables: impl Iterator<Item = (&'v Arc<str>, &'v Value)>,
        meter: &mut Meter,
    ) -> Outcome {
        let variables: Map = variables
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if let Some(earlier) = self.renders.find(&variables) {
            meter.charge(earlier.cost)?;
            return Ok(earlier.text.clone());
        }
        let before = meter.total();
        let text = self.render_anew(&variables, meter)?;
        self.renders.keep(Render {
            variables,
            text: text.clone(),
            cost: meter.since(before),
        });
        Ok(text)
    }

    fn render_anew(&self, variables: &Map, meter: &mut Meter) -> Outcome {
        meter.work(RENDER_COST)?;
        let mut context = tera::Context::new();
        for (name, value) in variables {
            context.insert_value(name.to_string(), self.conversions.to_tera(value));
        }
        let mut output = Bounded(Vec::new());
        let name = self.parts.keys().next().map_or("", String::as_str);
        let (rendered, limit) = lend(meter, || self.tera.render_to(name, &context, &mut output));
        if let Err(error) = rendered {
            let located = || {
                Fault::elsewhere(Arc::new(
                    self.without_secrets(self.located(&error, variables)),
                ))
            };
            return Err(limit.unwrap_or_else(located));
        }
        meter.text(output.0.len())?;
        Ok(String::from_utf8_lossy(&output.0).as_ref().into())
    }

    fn located(&self, error: &tera::Error, variables: &Map) -> Diagnostic {
        let ErrorKind::RenderingError(report) = error.kind() else {
            return Diagnostic::error(format!("the template failed: {error}"));
        };
        let message = report.message();
        let Some(part) = self.parts.get(report.filename()) else {
            return Diagnostic::error(message);
        };
        let range = part.guarded.original(report.span().range.clone());
        let help = match message {
            filters::NULL => {
                "test it with `{% if … %}`, or write `… | default(value=\"\", boolean=true)`"
            }
            filters::UNDEFINED => {
                "check its spelling, test it with `is defined`, or write `… | default(value=…)`"
            }
            _ => {
                // Tera goes on to list the fields that there are, of which it was given only a few.
                let message = message.split(". Available").next().unwrap_or(message);
                return Diagnostic::error(format!("the template failed: {message}"))
                    .label(part.source.span(range), "here");
            }
        };
        // The error is at our filter, which stands right after what it checks.
        let tags = scan::tags(&part.source.text);
        let ends_here = |tag: &&scan::Tag| {
            tag.prints
                && tag
                    .tokens
                    .last()
                    .is_some_and(|it| it.range().end == range.end)
        };
        let printed = tags
            .iter()
            .find(ends_here)
            .and_then(|tag| Some(tag.tokens.first()?.start..range.end));
        let read = || {
            tags.iter()
                .flat_map(scan::reads)
                .map(|read| read.range)
                .find(|read| read.end == range.end)
        };
        let range = printed.or_else(read).unwrap_or(range);
        let written = part.source.text.get(range.clone()).unwrap_or_default();
        let error = Diagnostic::error(format!("`{written}` {message} in a template")).help(help);
        let read = tags
            .iter()
            .flat_map(scan::reads)
            .find(|read| read.range == range);
        let error = match read.and_then(|read| first_missing(&read, variables)) {
            Some((key, map)) => error.suggest(key, map.keys().map(|key| &**key)),
            None => error,
        };
        error.label(part.source.span(range), "here")
    }
}

/// The first key of a read that is not there, and the map that lacks it.
fn first_missing<'t, 'v>(read: &scan::Read<'t>, variables: &'v Map) -> Option<(&'t str, &'v Map)> {
    let mut map = variables.get(read.root)?.as_map()?;
    for key in &read.path {
        let Some(inner) = map.get(*key) else {
            return Some((key, map));
        };
        map = inner.as_map()?;
    }
    None
}
