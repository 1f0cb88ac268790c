//! Topics as plain text.

use std::fmt::Write;

use textwrap::{Options, WordSeparator, WordSplitter};

use super::{Chapter, Topic};

const WIDTH: usize = 100;

/// Every topic on a line of its own.
pub fn index(chapters: &[Chapter]) -> String {
    let mut text = String::new();
    for Chapter { title, topics } in chapters {
        let column = topics
            .iter()
            .map(|topic| topic.name.len())
            .max()
            .unwrap_or(0);
        _ = writeln!(text, "{title}");
        for topic in topics {
            text += &wrapped(&topic.summary(), &format!("  {:column$}  ", topic.name));
        }
        text.push('\n');
    }
    text + "`kst doc NAME` says more about one of them.\n"
}

impl Topic {
    pub fn plain_text(&self) -> String {
        let mut text = format!("{}\n", self.form);
        if !self.doc.is_empty() {
            text = text + "\n" + &wrapped(&self.doc, "  ");
        }
        for (title, parts) in self.parts() {
            _ = writeln!(text, "\n{title}s");
            for part in parts {
                _ = writeln!(
                    text,
                    "  {}",
                    [&*part.name, &*part.form].join("  ").trim_end()
                );
                if !part.doc.is_empty() {
                    text += &wrapped(&part.doc, "      ");
                }
            }
        }
        text
    }
}

/// `lead` starts the first line, and as many spaces each later one. Lines that are laid out by hand stay apart.
fn wrapped(doc: &str, lead: &str) -> String {
    let indent = " ".repeat(lead.len());
    let paragraphs = doc.split("\n\n").enumerate().map(|(index, paragraph)| {
        let laid_out = paragraph
            .lines()
            .any(|line| line.starts_with([' ', '-', '|']) || line.starts_with("```"));
        let paragraph = if laid_out {
            paragraph.to_owned()
        } else {
            paragraph.replace('\n', " ")
        };
        // Only at spaces, so that paths and flags stay whole.
        let options = Options::new(WIDTH)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        let options = options.initial_indent(if index == 0 { lead } else { &indent });
        textwrap::fill(
            &paragraph,
            options.subsequent_indent(&indent).break_words(false),
        )
        .trim_end()
        .to_owned()
            + "\n"
    });
    paragraphs.collect::<Vec<_>>().join("\n")
}
