//! A diagnostic as text, with the source that it is about.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{Annotation, AnnotationKind, Level, Renderer, Snippet};

use super::{Diagnostic, Severity, Source, SourceMap};

/// Longer lines are cut to the part around their labels.
const WIDTH: usize = 200;
/// A label on a whole block marks only its first line, and labels further apart are quoted separately.
const MOST_LINES: usize = 6;
/// The same in bytes, since a generated file can be one enormous line.
const MOST_BYTES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Palette {
    Plain,
    Colour,
}

impl SourceMap {
    /// A mistake that shows only during a run, as one line.
    pub fn describe(&self, error: &Diagnostic) -> String {
        let place = error
            .labels
            .first()
            .map(|label| format!("{}: ", self.locate(label.span)));
        let help = error.help.as_ref().map(|help| format!("; {help}"));
        format!(
            "{}{}{}",
            place.unwrap_or_default(),
            error.message,
            help.unwrap_or_default()
        )
    }
}

/// The diagnostic with its quoted source, ending in a newline.
pub fn render(diagnostic: &Diagnostic, sources: &SourceMap, palette: Palette) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let renderer = match palette {
        Palette::Plain => Renderer::plain(),
        Palette::Colour => Renderer::styled(),
    };
    let excerpts = excerpts(diagnostic, sources);
    let help = diagnostic
        .help
        .as_deref()
        .map(|help| Level::HELP.message(printable(help)));
    let report = level
        .primary_title(printable(&diagnostic.message))
        .elements(excerpts.iter().map(Excerpt::snippet))
        .elements(help);
    renderer.term_width(WIDTH).render(&[report]) + "\n"
}

/// Labels that stand close together in one file.
struct Excerpt {
    source: Arc<Source>,
    masked: Arc<str>,
    marks: Vec<Mark>,
}

struct Mark {
    kind: AnnotationKind,
    range: Range<usize>,
    text: String,
}

/// In the order of the labels, so the place of the mistake comes first.
fn excerpts(diagnostic: &Diagnostic, sources: &SourceMap) -> Vec<Excerpt> {
    let mut excerpts: Vec<Excerpt> = Vec::new();
    for label in &diagnostic.labels {
        let source = sources.get(label.span.file);
        let mark = Mark {
            kind: if excerpts.is_empty() {
                AnnotationKind::Primary
            } else {
                AnnotationKind::Context
            },
            range: shortened(&source.text, label.span.range()),
            text: printable(&label.text),
        };
        match excerpts
            .iter_mut()
            .find(|excerpt| excerpt.is_near(&source, mark.range.start))
        {
            Some(excerpt) => excerpt.marks.push(mark),
            None => excerpts.push(Excerpt {
                masked: source.masked(),
                source,
                marks: vec![mark],
            }),
        }
    }
    excerpts
}

impl Excerpt {
    fn is_near(&self, source: &Source, offset: usize) -> bool {
        let first = self.marks[0].range.start;
        self.source.id == source.id
            && first.abs_diff(offset) <= MOST_BYTES
            && source.line(first).abs_diff(source.line(offset)) <= MOST_LINES
    }

    /// The marked lines, with one more above and below.
    fn snippet(&self) -> Snippet<'_, Annotation<'_>> {
        let (source, line_starts) = (&self.source, self.source.line_starts());
        let first_marked = self
            .marks
            .iter()
            .map(|mark| mark.range.start)
            .min()
            .unwrap_or(0);
        let last_marked = self
            .marks
            .iter()
            .map(|mark| mark.range.end)
            .max()
            .unwrap_or(0);
        let first_line = (source.line(first_marked) - 1).max(1);
        let start = line_starts[first_line - 1];
        let end = line_starts
            .get(source.line(last_marked) + 1)
            .copied()
            .unwrap_or(source.text.len());
        let end = source
            .text
            .floor_char_boundary(end.min(last_marked + MOST_BYTES));
        let end = last_marked + self.masked[last_marked..end].trim_end().len();
        let annotations = self.marks.iter().map(|mark| {
            let annotation = mark
                .kind
                .span(mark.range.start - start..mark.range.end - start);
            annotation.label((!mark.text.is_empty()).then_some(mark.text.as_str()))
        });
        Snippet::source(&self.masked[start..end])
            .path(printable(&source.path.to_string_lossy()))
            .line_start(first_line)
            .fold(false)
            .annotations(annotations)
    }
}

/// The part of a label's range that is underlined.
fn shortened(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text.floor_char_boundary(range.start.min(text.trim_end().len()));
    let end = text.floor_char_boundary(range.end.clamp(start, start + MOST_BYTES));
    let mut marked = &text[start..end];
    if marked.lines().count() > MOST_LINES {
        marked = marked.lines().next().unwrap_or(marked);
    }
    start..start + marked.trim_end().len()
}

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "?")
}
