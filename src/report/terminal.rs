//! Writing to a terminal or a pipe.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, OnceLock};

use anstyle::Style;
use kst_core::{Palette, locked};
use regex::Regex;

static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();
/// What is drawn at the end of standard error. Each row ends with a newline.
static PROGRESS_AREA: Mutex<String> = Mutex::new(String::new());

const MOST_PROGRESS_ROWS: usize = 24;

pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

fn is_capable_terminal(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Colour only on a terminal, and not where `NO_COLOR` or a dumb one forbids it.
pub fn palette(stream: &impl IsTerminal) -> Palette {
    let forbidden = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if is_capable_terminal(stream) && !forbidden {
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

/// Prints whole lines above the progress area.
pub fn to_stderr(text: &str) {
    let area = locked(&PROGRESS_AREA);
    _ = io::stderr().write_all(format!("{}{text}{area}", erasing(&area)).as_bytes());
}

/// None where standard error cannot show one.
pub fn progress_area_size() -> Option<Size> {
    if !is_capable_terminal(&io::stderr()) {
        return None;
    }
    let window = rustix::termios::tcgetwinsize(io::stderr()).ok()?;
    // A serial line has no size, and the cursor needs a row of its own.
    let (rows, columns) = match (window.ws_row, window.ws_col) {
        (0, _) | (_, 0) => (23, 80),
        (rows, columns) => (usize::from(rows - 1), usize::from(columns)),
    };
    Some(Size {
        rows: rows.min(MOST_PROGRESS_ROWS),
        columns,
    })
}

pub fn set_progress_area(rows: &[String], columns: usize) {
    let mut drawn = String::new();
    for row in rows {
        let row: String = printable(row).chars().take(columns).collect();
        // With wrapping off, tabs and wide characters cannot make two rows of one.
        drawn += &format!("\x1b[?7l{row}\x1b[?7h\n");
    }
    let mut area = locked(&PROGRESS_AREA);
    if *area != drawn {
        _ = io::stderr().write_all((erasing(&area) + &drawn).as_bytes());
        *area = drawn;
    }
}

/// Moves the cursor to the start of the area, and clears the screen from there.
fn erasing(area: &str) -> String {
    match area.lines().count() {
        0 => String::new(),
        rows => format!("\r\x1b[{rows}A\x1b[J"),
    }
}

/// One line that is safe for a terminal: colour codes are dropped and other control characters spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    static CONTROLS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]|[[\p{Cc}\p{Bidi_Control}]--\t]").ok());
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let Some(controls) = CONTROLS.as_ref() else {
        return text.escape_debug().to_string().into();
    };
    controls.replace_all(text, |found: &regex::Captures| {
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

/// [`printable`], in a style where the palette allows it.
pub fn styled(text: &str, style: Style, palette: Palette) -> String {
    let style = if palette == Palette::Colour {
        style
    } else {
        Style::new()
    };
    format!("{style}{}{style:#}", printable(text))
}
