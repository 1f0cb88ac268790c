//! `-v` and `KST_LOG`: which events are logged, and how they reach standard error.

use std::fmt;
use std::io;
use std::time::Instant;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use tracing_subscriber::layer::SubscriberExt;

use crate::report::{printable_line, to_stderr};
use kst_core::Diagnostic;

/// The name of each of kst's crates starts with this. Others are never logged, since they do not know what is secret.
const OWN_PREFIX: &str = "kst";

/// `verbosity` is how often `-v` was given.
pub fn start(verbosity: u8) -> Result<(), Diagnostic> {
    let directives = std::env::var_os("KST_LOG").unwrap_or_default();
    if verbosity == 0 && directives.is_empty() {
        return Ok(());
    }
    let filter = filter(verbosity, &directives.to_string_lossy())?;
    let is_detailed = verbosity > 1 || !directives.is_empty();
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| StderrLine)
        .with_timer(SecondsSince(Instant::now()))
        .with_level(is_detailed)
        .with_target(is_detailed);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(filter).with(lines))
        .map_err(|error| Diagnostic::error(format!("cannot start logging: {error}")))
}

/// The directives of `KST_LOG` take precedence over `-v`.
fn filter(verbosity: u8, directives: &str) -> Result<Targets, Diagnostic> {
    let default = match verbosity {
        0 => LevelFilter::OFF,
        1 => LevelFilter::INFO,
        2 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let mut filter = Targets::new().with_target(OWN_PREFIX, default);
    for directive in directives
        .split(',')
        .map(str::trim)
        .filter(|directive| !directive.is_empty())
    {
        let (module, level) = match directive.split_once('=') {
            Some((module, level)) => (module.trim(), level.trim()),
            None if directive.starts_with(OWN_PREFIX) => (directive, "trace"),
            None => (OWN_PREFIX, directive),
        };
        let is_path = module
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | ':'));
        if !module.starts_with(OWN_PREFIX) || !is_path {
            return Err(invalid(module, "a module of kst"));
        }
        match level.parse::<LevelFilter>() {
            Ok(parsed) if !level.is_empty() => filter = filter.with_target(module, parsed),
            _ => return Err(invalid(level, "a level")),
        }
    }
    Ok(filter)
}

fn invalid(word: &str, expected: &str) -> Diagnostic {
    Diagnostic::error(format!(
        "KST_LOG has `{}`, which is not {expected}",
        word.escape_debug()
    ))
    .help(
        "write a level (off, error, warn, info, debug or trace), or modules with levels, as in \
         `KST_LOG=info,kst_host=debug`; `-vv` shows the module of each line",
    )
}

/// Each write is one event, and becomes one line whatever a host has put into it.
struct StderrLine;

impl io::Write for StderrLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        to_stderr(&printable_line(String::from_utf8_lossy(event).trim_end()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct SecondsSince(Instant);

impl FormatTime for SecondsSince {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        write!(writer, "{:7.3}s", self.0.elapsed().as_secs_f64())
    }
}
