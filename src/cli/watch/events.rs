//! What a watch tells: as text or JSON on standard output, and to the command of `--on-change`.

use std::process::Stdio;
use std::time::Duration;

use clap::ValueEnum;
use kst_core::HostName;
use kst_engine::journal::Moment;
use kst_engine::{HostOutcome, Mode, Status};
use serde_json::{Value, json};
use time::OffsetDateTime;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc;

use super::job::Cause;
use crate::report::text::{self, Detail};
use crate::report::{json, palette, printable_line, to_stderr, to_stdout};

const MOST_QUEUED: usize = 10_000;
const COMMAND_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One event on each line
    Jsonl,
}

pub struct Events {
    format: Format,
    queue: Option<mpsc::Sender<String>>,
}

impl Events {
    pub fn start(format: Format, on_change: Option<String>) -> Self {
        let queue = on_change.map(|script| {
            let (queue, mut queued) = mpsc::channel::<String>(MOST_QUEUED);
            tokio::spawn(async move {
                while let Some(event) = queued.recv().await {
                    let outcome = tokio::time::timeout(COMMAND_TIME, deliver(&script, event)).await;
                    if let Err(error) = outcome.unwrap_or_else(|late| Err(late.into())) {
                        to_stderr(&format!("the command of `--on-change` failed: {error}\n"));
                    }
                }
            });
            queue
        });
        Self { format, queue }
    }

    /// `event` and the keys of `details` are a promise to users. `message` is for people.
    pub fn tell(&self, event: &str, host: Option<&HostName>, message: &str, mut details: Value) {
        let time = String::from(Moment(OffsetDateTime::now_utc().truncate_to_second()));
        let common = json!({ "version": json::VERSION, "event": event, "time": time, "host": host.map(HostName::as_str), "message": message });
        for (key, value) in common.as_object().into_iter().flatten() {
            details[key] = value.clone();
        }
        match self.format {
            Format::Jsonl => json::print_line(&details),
            Format::Text => {
                let lead = host.map(|host| format!("{host}: ")).unwrap_or_default();
                to_stdout(&printable_line(&format!("{time}  {lead}{message}")));
            }
        }
        if self
            .queue
            .as_ref()
            .is_some_and(|queue| queue.try_send(format!("{details}\n")).is_err())
        {
            to_stderr("the command of `--on-change` does not keep up, and misses an event\n");
        }
    }

    pub fn tell_outcome(&self, event: &str, outcome: &HostOutcome, mode: Mode, cause: Cause) {
        let notable = outcome
            .resources
            .iter()
            .filter(|it| it.status == Status::Changed || it.has_failed());
        let details = json!({ "cause": cause.word(), "run": outcome.run, "resources": json::resources(notable) });
        let (_, error, reason) = json::host_status(&outcome.status);
        let why = error
            .or(reason)
            .map(|why| format!(": {why}"))
            .unwrap_or_default();
        self.tell(
            event,
            Some(&outcome.name),
            &format!("{event} ({}){why}", cause.word()),
            details,
        );
        if self.format == Format::Text {
            to_stdout(&text::render(
                std::slice::from_ref(outcome),
                mode,
                Detail::Full,
                palette(&std::io::stdout()),
            ));
        }
    }
}

async fn deliver(script: &str, event: String) -> std::io::Result<()> {
    let mut command = Command::new("sh");
    let mut child = command
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(std::io::stderr())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // The command need not read it.
        _ = input.write_all(event.as_bytes()).await;
    }
    let status = child.wait().await?;
    if status.success() {
        Ok(())
    } else {
        Err(std::io::Error::other(status.to_string()))
    }
}
