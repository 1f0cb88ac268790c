//! The text of a report as it is written, and its colours.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use kst_core::Palette;

use super::terminal::styled;

pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ALTERED: Style = AnsiColor::Yellow.on_default();
pub const FAILED: Style = AnsiColor::Red.on_default().bold();
pub const HEADING: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

/// The parts of one line.
pub type Spans = Vec<(Style, String)>;

pub struct Page {
    pub text: String,
    /// For all comparisons of words in this report together.
    pub diff_deadline: Instant,
    palette: Palette,
}

impl Page {
    pub fn new(palette: Palette) -> Self {
        Self {
            text: String::new(),
            diff_deadline: Instant::now() + Duration::from_secs(2),
            palette,
        }
    }

    pub fn line(&mut self, indent: usize, style: Style, text: &str) {
        _ = writeln!(
            self.text,
            "{:indent$}{}",
            "",
            styled(text, style, self.palette)
        );
    }

    pub fn spans(&mut self, indent: usize, spans: &Spans) {
        let line: String = spans
            .iter()
            .map(|(style, text)| styled(text, *style, self.palette))
            .collect();
        _ = writeln!(self.text, "{:indent$}{line}", "");
    }
}
