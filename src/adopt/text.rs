//! Drafts as `.kst`.

use kst_core::value::Value;
use kst_core::{Diagnostic, HostName, SourceMap, duration};
use kst_syntax::literal::{block, fits_block, is_hidden, quoted};

use super::Draft;
use crate::report::printable;

const WIDTH: usize = 100;
const MOST_INLINED_BYTES: usize = 2048;
const MOST_INLINED_LINES: usize = 40;

/// In the canonical layout. It begins with a comment, which does no harm at the end of an unfinished line.
pub fn render(
    drafts: &[Draft],
    host: &HostName,
    sources: &SourceMap,
) -> Result<String, Vec<Diagnostic>> {
    let mut text = comment(&format!("Adopted from {host}."));
    let mut previous: Option<(&str, bool)> = None;
    for draft in drafts {
        let written = draft
            .notes
            .iter()
            .map(|note| comment(note))
            .collect::<String>()
            + &resource(draft);
        let shape = (&*draft.id.kind, written.lines().count() == 1);
        // One-liners of a kind stand together.
        if previous != Some(shape) || !shape.1 {
            text.push('\n');
        }
        text += &written;
        previous = Some(shape);
    }
    kst_syntax::format(&sources.add("(adopted)", text))
}

/// The content of a file, if it reads well in a string and survives an editor there.
pub(super) fn inlined(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| text.len() <= MOST_INLINED_BYTES)?;
    let is_line =
        text.lines().count() <= 1 && text.len() <= WIDTH && !text.trim_end().contains(is_hidden);
    (is_line || fits_block(text) && text.lines().count() <= MOST_INLINED_LINES).then_some(text)
}

fn comment(text: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent("# ")
        .subsequent_indent("# ")
        .break_words(false);
    textwrap::fill(
        &printable(text),
        options.word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

fn resource(draft: &Draft) -> String {
    let head = format!("{} {}", draft.id.kind, quoted(&draft.id.name));
    let attributes = draft
        .attributes
        .iter()
        .map(|(name, value)| format!("{name} = {}", literal(value)));
    let attributes: Vec<_> = attributes.collect();
    let line = format!("{head} {{ {} }}", attributes.join(", "));
    if line.len() <= WIDTH && !line.contains('\n') {
        line + "\n"
    } else {
        format!("{head} {{\n{}\n}}\n", attributes.join("\n"))
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Duration(length) => duration::format(*length),
        Value::Ref(other) => format!("{}[{}]", other.id.kind, quoted(&other.id.name)),
        Value::String(text) if text.lines().count() > 1 && fits_block(text) => block(text),
        Value::String(text) => quoted(text),
        Value::List(items) => {
            let items: Vec<_> = items.iter().map(literal).collect();
            let line = items.join(", ");
            if line.len() <= WIDTH {
                format!("[{line}]")
            } else {
                format!("[\n{},\n]", items.join(",\n"))
            }
        }
        _ => "null".into(),
    }
}
