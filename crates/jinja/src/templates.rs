//! The compiled templates, which all hosts share, and the places in them that errors point at.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use kst_core::value::{Reason, Unusable};
use kst_core::{Diagnostic, Span, limits, locked};
use minijinja::{Error, ErrorKind};

use crate::header::Settings;
use crate::lower::Lowered;
use crate::marker::Marker;
use crate::world::File;

/// A unit is one instruction or 64 bytes, so this also limits memory.
pub const FUEL: u64 = limits::COMPUTED_BYTES as u64 / 64;

#[derive(Default)]
pub struct Templates(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_source: HashMap<(Span, Arc<str>, Settings), Arc<Template>>,
    /// A template's name is its place in here.
    all: Vec<Arc<Template>>,
}

pub struct Template {
    pub name: String,
    pub lowered: Lowered,
    pub settings: Settings,
    /// All of a file but its header, or a value in a data file.
    span: Span,
    is_file: bool,
    pub trailing_newlines: usize,
}

impl Template {
    /// Of a part of the text. A value in a data file has been unquoted, so there it is the whole value.
    fn place(span: Span, is_file: bool, part: Option<Range<usize>>) -> Span {
        match part.filter(|_| is_file) {
            Some(part) => Span::new(
                span.file,
                span.range().start + part.start..span.range().start + part.end,
            ),
            None => span,
        }
    }
}

impl Templates {
    pub(crate) fn named(&self, name: &str) -> Option<Arc<Template>> {
        locked(&self.0)
            .all
            .get(name.parse::<usize>().ok()?)
            .cloned()
    }

    /// The mistakes that show without evaluating a file.
    pub fn check(&self, file: &File) -> Option<Diagnostic> {
        let whole = file.source.span(0..file.source.text.len());
        let error = self
            .compile(
                &file.source.text.as_str().into(),
                whole,
                true,
                Settings::default(),
            )
            .err()?;
        Some(if file.is_secret {
            Diagnostic::error("an encrypted template has invalid Jinja").label(whole, "in here")
        } else {
            error
        })
    }

    /// The same for the Jinja of a value.
    pub fn check_value(&self, text: &Arc<str>, span: Span) -> Option<Diagnostic> {
        self.compile(text, span, false, Settings::default()).err()
    }

    /// The names that the templates so far may read.
    pub fn names_read(&self) -> Vec<String> {
        locked(&self.0)
            .all
            .iter()
            .flat_map(|it| it.lowered.names.clone())
            .collect()
    }

    pub(crate) fn compile(
        &self,
        text: &Arc<str>,
        mut span: Span,
        is_file: bool,
        mut settings: Settings,
    ) -> Result<Arc<Template>, Diagnostic> {
        let key = (span, text.clone(), settings.clone());
        if let Some(known) = locked(&self.0).by_source.get(&key) {
            return Ok(known.clone());
        }
        let header = Template::place(span, is_file, Some(0..text.find('\n').unwrap_or(0)));
        let start = settings
            .read_header(text)
            .map_err(|why| Diagnostic::error(why).label(header, "here"))?;
        span = Template::place(span, is_file, Some(start..text.len()));
        let lowered = Lowered::new(&text[start..], &settings, !is_file).map_err(|error| {
            let message = format!(
                "invalid Jinja: {}",
                error
                    .detail()
                    .map_or(error.kind().to_string(), str::to_owned)
            );
            Diagnostic::error(message).label(Template::place(span, is_file, error.range()), "here")
        })?;
        let trailing_newlines = text.len() - text.trim_end_matches(['\n', '\r']).len();
        let trailing_newlines = text[text.len() - trailing_newlines..].matches('\n').count();
        let mut templates = locked(&self.0);
        let name = templates.all.len().to_string();
        let template = Arc::new(Template {
            name,
            lowered,
            settings,
            span,
            is_file,
            trailing_newlines,
        });
        templates.all.push(template.clone());
        templates.by_source.insert(key, template.clone());
        Ok(template)
    }

    pub(crate) fn explain(&self, error: &Error, outermost: &Template) -> Unusable {
        let causes = std::iter::successors(Some(error), |&it| {
            std::error::Error::source(it)?.downcast_ref()
        });
        let inner = causes
            .filter(|it| it.name().is_some())
            .last()
            .unwrap_or(error);
        let template = inner.name().and_then(|name| self.named(name));
        let template = template.as_deref().unwrap_or(outermost);
        let written = inner
            .range()
            .and_then(|range| template.lowered.original(&range));
        let span = Template::place(template.span, template.is_file, written);
        let (error, reason) = match (Marker::behind(error), inner.kind()) {
            (Some(Marker(cause)), _) => ((*cause.error).clone(), cause.reason.clone()),
            (None, ErrorKind::OutOfFuel) => (too_much_work(), Reason::Wrong),
            (None, kind) => {
                let detail = inner.detail().map_or(kind.to_string(), str::to_owned);
                (
                    Diagnostic::error(format!("the Jinja failed: {detail}")),
                    Reason::Wrong,
                )
            }
        };
        let label = if error.labels.is_empty() {
            "here"
        } else {
            "used here"
        };
        let error = if error.labels.len() < 8 {
            error.label(span, label)
        } else {
            error
        };
        Unusable {
            error: Arc::new(error),
            reason,
        }
    }
}

pub fn too_much_work() -> Diagnostic {
    Diagnostic::error(format!(
        "the Jinja takes more than the limit of {FUEL} steps"
    ))
    .help("look for loops inside loops, or large values in one")
}
