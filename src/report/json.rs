//! The JSON documents and events. Their fields are a promise to users: add, never change.

use kst_core::{Diagnostic, Label, SourceMap};
use kst_engine::{Event, HostOutcome, HostStatus, Listener, Outcome, ShownChange, Status};
use kst_resource::Cause;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Summary, Timings, to_stdout};

pub const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Document<'a> {
    version: u32,
    hosts: Vec<Host<'a>>,
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timings: Option<Value>,
}

#[derive(Serialize)]
struct Host<'a> {
    name: &'a str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    resources: Vec<Resource<'a>>,
    #[serde(flatten)]
    details: HostDetails<'a>,
}

#[derive(Serialize)]
struct HostDetails<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    leftovers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollback: Option<Vec<Resource<'a>>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

impl<'a> HostDetails<'a> {
    fn new(host: &'a HostOutcome) -> Self {
        Self {
            run: host.run.map(String::from),
            leftovers: host.leftovers.iter().map(ToString::to_string).collect(),
            rollback: host
                .rollback
                .as_ref()
                .map(|outcomes| outcomes.iter().map(Resource::new).collect()),
            warnings: &host.warnings,
        }
    }
}

#[derive(Serialize)]
struct Resource<'a> {
    id: String,
    kind: &'a str,
    name: &'a str,
    status: &'static str,
    changes: Vec<Change<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    certain: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    declared_at: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Change<'a> {
    attribute: &'a str,
    from: &'a Value,
    to: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
}

impl<'a> Document<'a> {
    pub fn new(
        hosts: &'a [HostOutcome],
        digest: Option<&'a str>,
        timings: Option<Timings>,
    ) -> Self {
        let host = |host: &'a HostOutcome| {
            let (status, error, reason) = host_status(&host.status);
            Host {
                name: host.name.as_str(),
                status,
                error,
                reason,
                resources: host.resources.iter().map(Resource::new).collect(),
                details: HostDetails::new(host),
            }
        };
        Self {
            version: VERSION,
            hosts: hosts.iter().map(host).collect(),
            summary: Summary::of(hosts),
            digest,
            timings: timings.as_ref().map(Timings::json),
        }
    }
}

impl<'a> Resource<'a> {
    fn new(outcome: &'a Outcome) -> Self {
        let (error, declared_at) = match &outcome.status {
            Status::Failed {
                message,
                output,
                place,
            } => (
                Some(format!("{message}\n{output}").trim_end().into()),
                Some(place.as_str()),
            ),
            _ => (None, None),
        };
        Self {
            id: outcome.id.to_string(),
            kind: &outcome.id.kind,
            name: &outcome.id.name,
            status: status_word(&outcome.status),
            changes: outcome.changes.iter().map(Change::new).collect(),
            certain: outcome.doubt.is_some().then_some(false),
            reason: if let Status::Skipped(reason) = &outcome.status {
                Some(reason)
            } else {
                outcome.doubt.as_deref()
            },
            error,
            declared_at,
            warnings: &outcome.warnings,
        }
    }
}

impl<'a> Change<'a> {
    fn new(change: &'a ShownChange) -> Self {
        let ShownChange {
            attribute,
            from,
            to,
            reason,
            diff,
            cause,
        } = change;
        Self {
            attribute,
            from,
            to,
            reason: reason.as_deref(),
            diff: diff.as_deref(),
            cause: cause.map(Cause::word),
        }
    }
}

pub fn resources<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Value {
    outcomes
        .map(|outcome| json!(Resource::new(outcome)))
        .collect()
}

pub(super) fn status_word(status: &Status) -> &'static str {
    match status {
        Status::Unchanged => "unchanged",
        Status::Changed => "changed",
        Status::Failed { .. } => "failed",
        Status::Skipped(_) => "skipped",
    }
}

/// The word, the error and the reason.
pub fn host_status(status: &HostStatus) -> (&'static str, Option<&str>, Option<&str>) {
    match status {
        HostStatus::Unchanged => ("unchanged", None, None),
        HostStatus::Changed => ("changed", None, None),
        HostStatus::Failed(error) => ("failed", error.as_deref(), None),
        HostStatus::Unreachable(error) => ("unreachable", Some(error), None),
        HostStatus::Skipped(reason) => ("skipped", None, Some(reason)),
    }
}

pub fn diagnostics(diagnostics: &[Diagnostic], sources: &SourceMap) -> Value {
    let place = |label: &Label| {
        let (source, start) = (sources.get(label.span.file), label.span.range().start);
        let line = source.line(start);
        let column = source
            .text
            .get(source.line_starts()[line - 1]..start)
            .map_or(0, |lead| lead.chars().count())
            + 1;
        json!({ "file": source.path.display().to_string(), "line": line, "column": column, "label": label.text })
    };
    let entry = |diagnostic: &Diagnostic| {
        json!({
            "severity": if diagnostic.is_error() { "error" } else { "warning" },
            "message": diagnostic.message,
            "help": diagnostic.help,
            "places": diagnostic.labels.iter().map(place).collect::<Vec<_>>(),
        })
    };
    diagnostics.iter().map(entry).collect()
}

pub fn print_document(document: &impl Serialize) {
    to_stdout(&(serde_json::to_string_pretty(document).unwrap_or_default() + "\n"));
}

pub fn print_line(event: &Value) {
    to_stdout(&format!("{event}\n"));
}

/// Prints each event as one line.
pub struct Stream;

impl Stream {
    pub fn finish(hosts: &[HostOutcome], digest: Option<&str>, timings: Option<Timings>) {
        let summary = Summary::of(hosts);
        let mut event =
            json!({ "event": "summary", "version": VERSION, "summary": summary, "digest": digest });
        if let Some(timings) = timings {
            event["timings"] = timings.json();
        }
        print_line(&event);
    }
}

impl Listener for Stream {
    fn on_event(&self, event: Event) {
        print_line(&match event {
            Event::Started { host, resources } => {
                json!({ "event": "started", "host": host.as_str(), "resources": resources })
            }
            Event::Working {
                host,
                resource,
                doing,
            } => {
                json!({ "event": "working", "host": host.as_str(), "id": resource.to_string(), "doing": doing })
            }
            Event::Output {
                host,
                resource,
                line,
            } => {
                json!({ "event": "output", "host": host.as_str(), "id": resource.to_string(), "line": line })
            }
            Event::Done { host, outcome } => {
                json!({ "event": "resource", "host": host.as_str(), "resource": Resource::new(outcome) })
            }
            Event::Finished(host) => {
                let (status, error, reason) = host_status(&host.status);
                let name = host.name.as_str();
                let mut event = json!({ "event": "finished", "host": name, "status": status, "error": error, "reason": reason });
                if let (Value::Object(event), Value::Object(more)) =
                    (&mut event, json!(HostDetails::new(host)))
                {
                    event.extend(more);
                }
                event
            }
        });
    }
}
