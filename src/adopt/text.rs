//! Drafts as `.kst`.

use kst_core::value::Value;
use kst_core::{Diagnostic, HostName, SourceMap, duration};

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

/// Whether a reader would not see the character for what it is.
fn is_hidden(letter: char) -> bool {
    // Rust escapes all that is not printable, and quotes.
    !"\t\"'\\".contains(letter) && letter.escape_debug().len() > 1
}

/// Triple quotes drop the common indentation and carriage returns, and editors drop spaces at the end of a line.
fn fits_block(text: &str) -> bool {
    let is_clean = |line: &str| line.trim_end() == line && !line.contains(is_hidden);
    let is_flush = |line: &str| line.starts_with(|first: char| !first.is_whitespace());
    text.ends_with('\n')
        && text.split('\n').all(is_clean)
        && text.lines().any(is_flush)
        && !text.contains("'''")
}

fn block(text: &str) -> String {
    let is_plain = !["\\", "${", "{{", "\"\"\""]
        .iter()
        .any(|special| text.contains(special));
    let quotes = if is_plain { "\"\"\"" } else { "'''" };
    format!("{quotes}\n{}    {quotes}", indented(text))
}

fn indented(text: &str) -> String {
    text.lines()
        .map(|line| {
            if line.is_empty() {
                "\n".into()
            } else {
                format!("    {line}\n")
            }
        })
        .collect()
}

fn quoted(text: &str) -> String {
    let spell = |(at, letter): (usize, char)| {
        let opens = text[at + letter.len_utf8()..].starts_with('{');
        match letter {
            '\n' | '\t' | '\r' | '"' | '\\' => letter.escape_default().to_string(),
            '$' if opens => r"\$".into(),
            // Two braces in double quotes would be taken for a slip into Jinja.
            '{' if opens => letter.escape_unicode().to_string(),
            _ if is_hidden(letter) => letter.escape_unicode().to_string(),
            _ => letter.to_string(),
        }
    };
    format!("\"{}\"", text.char_indices().map(spell).collect::<String>())
}
