//! Drawing a diagnostic with miette.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents,
};

use super::{Diagnostic, FileId, Label, Severity, Source, SourceMap};

/// A generated file can be one enormous line; only this much of it is quoted on either side of a label.
const WIDEST_CONTEXT: usize = 160;
/// A label on a whole block marks only its first line.
const TALLEST_LABEL: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Palette {
    Plain,
    Colour,
}

/// The diagnostic with its quoted source, ending in a newline.
pub fn render(diagnostic: &Diagnostic, sources: &SourceMap, palette: Palette) -> String {
    // miette quotes from the top down, but the place of the mistake must come first: what is far above it follows.
    let line = |label: &Label| sources.get(label.span.file).line(label.span.range().start);
    let is_far_above = |label: &Label| {
        let first = diagnostic
            .labels
            .first()
            .filter(|first| first.span.file == label.span.file);
        first.is_some_and(|first| line(label) + TALLEST_LABEL < line(first))
    };
    let mut by_file: IndexMap<(FileId, bool), Vec<&Label>> = IndexMap::new();
    for label in &diagnostic.labels {
        by_file
            .entry((label.span.file, is_far_above(label)))
            .or_default()
            .push(label);
    }
    let theme = match palette {
        Palette::Plain => GraphicalTheme::unicode_nocolor(),
        Palette::Colour => GraphicalTheme::unicode(),
    };
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .with_links(false);
    let mut quotes: Vec<_> = by_file
        .into_iter()
        .map(|((file, _), labels)| Some(Quote::new(sources.get(file), &labels)))
        .collect();
    if quotes.is_empty() {
        quotes.push(None);
    }
    let last = quotes.len() - 1;
    let mut text = String::new();
    // miette quotes one file at a time, so later files follow without their own headline.
    for (index, quote) in quotes.into_iter().enumerate() {
        let mut drawn = String::new();
        let part = Part {
            severity: diagnostic.severity,
            message: if index == 0 {
                printable(&diagnostic.message)
            } else {
                "(continued)".to_owned()
            },
            help: diagnostic
                .help
                .as_deref()
                .filter(|_| index == last)
                .map(printable),
            quote,
        };
        if handler.render_report(&mut drawn, &part).is_err() {
            drawn = format!("{}\n", part.message);
        }
        let drawn = drawn.trim_start_matches('\n');
        text.push_str(if index == 0 {
            drawn
        } else {
            drawn.split_once('\n').map_or("", |(_, rest)| rest)
        });
    }
    text
}

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "?")
}

#[derive(Debug)]
struct Part {
    severity: Severity,
    message: String,
    help: Option<String>,
    quote: Option<Quote>,
}

#[derive(Debug)]
struct Quote {
    source: Arc<Source>,
    masked: Arc<str>,
    labels: Vec<LabeledSpan>,
}

impl Quote {
    fn new(source: Arc<Source>, labels: &[&Label]) -> Self {
        let labelled = |(index, label): (usize, &&Label)| {
            let range = shortened(&source, label.span.range());
            let text = (!label.text.is_empty()).then(|| printable(&label.text));
            if index == 0 {
                LabeledSpan::new_primary_with_span(text, range)
            } else {
                LabeledSpan::new_with_span(text, range)
            }
        };
        Self {
            labels: labels.iter().enumerate().map(labelled).collect(),
            masked: source.masked(),
            source,
        }
    }
}

fn shortened(source: &Source, range: Range<usize>) -> Range<usize> {
    let text = &source.text;
    let start = text.floor_char_boundary(range.start.min(text.trim_end().len()));
    let end = text.floor_char_boundary(
        range
            .end
            .clamp(start, start + TALLEST_LABEL * WIDEST_CONTEXT),
    );
    let marked = &text[start..end];
    let marked = if marked.lines().count() > TALLEST_LABEL {
        marked.lines().next().unwrap_or(marked)
    } else {
        marked
    };
    start..start + marked.trim_end().len()
}

impl SourceCode for Quote {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (text, starts) = (&self.source.text, self.source.line_starts());
        let (from, to) = (span.offset(), span.offset() + span.len());
        let own_line = self.source.line(from) - 1;
        let (start, end) = if before + after == 0 {
            (from, to)
        } else {
            let start = starts[own_line.saturating_sub(before)]
                .max(from.saturating_sub(WIDEST_CONTEXT * (before + 1)));
            let end = starts
                .get(self.source.line(to) + after)
                .copied()
                .unwrap_or(text.len());
            (
                text.floor_char_boundary(start),
                text.floor_char_boundary(end.min(to + WIDEST_CONTEXT * (after + 1))),
            )
        };
        let line = self.source.line(start) - 1;
        let column = text
            .get(starts[line]..start)
            .map_or(0, |lead| lead.chars().count());
        let data = self
            .masked
            .as_bytes()
            .get(start..end)
            .ok_or(MietteError::OutOfBounds)?;
        let (name, lines) = (
            self.source.path.display().to_string(),
            self.source.line(end) - 1 - line,
        );
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            data,
            (start..end).into(),
            line,
            column,
            lines,
        )))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Part {}

impl miette::Diagnostic for Part {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        })
    }

    fn help<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        self.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.quote.as_ref().map(|quote| quote as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.quote
            .as_ref()
            .map(|quote| Box::new(quote.labels.iter().cloned()) as _)
    }
}
