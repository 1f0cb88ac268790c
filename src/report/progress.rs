//! What shows on stderr while a run goes on: a line for each working host on a terminal, and commands' output anywhere.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use kst_core::{HostName, locked};
use kst_engine::{Event, Listener};

use super::{printable, printable_line, to_stderr};

pub struct Progress {
    /// Only on a terminal.
    display: Option<MultiProgress>,
    bars: Mutex<HashMap<HostName, ProgressBar>>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            display: std::io::stderr().is_terminal().then(MultiProgress::new),
            bars: Mutex::default(),
        }
    }
}

impl Listener for Progress {
    fn hear(&self, event: Event) {
        if let Event::Output {
            host,
            resource,
            line,
        } = event
        {
            let line = printable_line(&format!("{host} {resource} | {line}"));
            return match &self.display {
                Some(display) => display.suspend(|| to_stderr(&line)),
                None => to_stderr(&line),
            };
        }
        let Some(display) = &self.display else { return };
        let mut bars = locked(&self.bars);
        match event {
            Event::Started { host, resources } => {
                let style =
                    ProgressStyle::with_template("{spinner} {prefix} {pos}/{len} {wide_msg}")
                        .unwrap_or(ProgressStyle::default_spinner());
                let bar = display.add(
                    ProgressBar::new(resources as u64)
                        .with_style(style)
                        .with_prefix(printable(host.as_str()).into_owned()),
                );
                bar.enable_steady_tick(Duration::from_millis(120));
                bars.insert(host.clone(), bar);
            }
            Event::Working {
                host,
                resource,
                doing,
            } => {
                bars.get(host).inspect(|bar| {
                    bar.set_message(printable(&format!("{resource}: {doing}")).into_owned())
                });
            }
            Event::Settled { host, .. } => {
                if let Some(bar) = bars.get(host) {
                    bar.set_message("");
                    bar.inc(1);
                }
            }
            Event::Finished(host) => {
                if let Some(bar) = bars.remove(&host.name) {
                    bar.finish_and_clear();
                    display.remove(&bar);
                }
            }
            Event::Output { .. } => {}
        }
    }
}
