//! Writing to a terminal or a pipe.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use anstyle::Style;
use kst_core::Palette;
use regex::Regex;

static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Colour only on a terminal, and not where `NO_COLOR` or a dumb one forbids it.
pub fn palette(stream: &impl IsTerminal) -> Palette {
    let forbidden = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if stream.is_terminal() && !forbidden && !dumb {
        Palette::Colour
    } else {
        Palette::Plain
    }
}

/// A failure must not stop a run halfway, so it is kept for [`stdout_error`].
pub fn to_stdout(bytes: &(impl AsRef<[u8]> + ?Sized)) {
    let mut stdout = io::stdout().lock();
    let failure = stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush())
        .err();
    // A reader that has gone away, as `head` does, wants no more.
    if let Some(error) = failure.filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        _ = STDOUT_ERROR.set(error);
    }
}

/// Why some of the output so far was lost.
pub fn stdout_error() -> Option<&'static io::Error> {
    STDOUT_ERROR.get()
}

pub fn to_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// One line that cannot steer a terminal: colour codes are dropped and other control characters spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    static STEERING: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]|[[\p{Cc}\p{Bidi_Control}]--\t]").ok());
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let Some(steering) = STEERING.as_ref() else {
        return text.escape_debug().to_string().into();
    };
    steering.replace_all(text, |found: &regex::Captures| {
        match found[0].chars().count() {
            1 => found[0].escape_default().to_string(),
            _ => String::new(),
        }
    })
}

/// [`printable`], with a line ending.
pub fn printable_line(text: &str) -> String {
    format!("{}\n", printable(text))
}

/// [`printable_line`], in a style where the palette allows it.
pub fn styled_line(text: &str, style: Style, palette: Palette) -> String {
    let style = if palette == Palette::Colour {
        style
    } else {
        Style::new()
    };
    format!("{style}{}{style:#}\n", printable(text))
}

/// `a, b and 3 more`.
pub fn first_few(names: &[&str], most: usize) -> String {
    match names.split_at(names.len().min(most)) {
        (named, []) => named.join(", "),
        (named, others) => format!("{} and {} more", named.join(", "), others.len()),
    }
}

/// `1 host`, `2 hosts`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
