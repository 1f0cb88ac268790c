//! The journals of some hosts, for people and as JSON. The JSON fields are a promise to users.

use std::collections::HashSet;

use kst_core::{AbsPath, HostName, counted};
use kst_engine::journal::{ChangedResource, Ending, Moment, RecordedRun};
use serde_json::{Value, json};

use super::json::VERSION;
use super::resources::transition;
use super::{printable, printable_line};

const MOST_LISTED: usize = 8;

pub struct HostHistory {
    pub name: HostName,
    /// Each account has its own. None if the host was not reached.
    pub state_dir: Option<AbsPath>,
    /// Latest first.
    pub runs: Vec<RecordedRun>,
    /// Why the host, or one of its runs, could not be read.
    pub errors: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The first few of each run, with the names of their attributes.
    Resources,
    Changes,
}

/// A resource that failed together with others and was tried again alone is on record twice.
fn resources(run: &RecordedRun) -> Vec<&ChangedResource> {
    let mut seen = HashSet::new();
    let all = run.entries.iter().flat_map(|entry| &entry.resources);
    all.filter(|resource| seen.insert(json!(resource).to_string()))
        .collect()
}

fn started(run: &RecordedRun) -> String {
    Moment(run.begin.started.0.truncate_to_second()).into()
}

fn has_failed(run: &RecordedRun, resource: &ChangedResource) -> bool {
    run.failed.contains(&resource.id().to_string())
}

/// Such as `run 1a2b3c4d  2026-03-01T10:00:00Z  converge by ann@laptop  project shop  commit 0123456789ab`.
pub fn headline(run: &RecordedRun) -> String {
    let begin = &run.begin;
    let command = begin.undoes.map_or_else(
        || begin.command.clone(),
        |undone| format!("rollback of {undone}"),
    );
    let modified = if begin.modified {
        " with local edits"
    } else {
        ""
    };
    let ending = match run.ending {
        Ending::Done => None,
        Ending::Failed => Some("failed".into()),
        Ending::CutOff => Some("did not finish".into()),
        Ending::RolledBack(_) => Some("rolled back".into()),
        Ending::Unconfirmed => Some("undone by the host: no login confirmed it".to_owned()),
    };
    let parts = [
        Some(format!(
            "run {}  {}  {command} by {}",
            run.place.id,
            started(run),
            begin.by
        )),
        begin.cause.as_ref().map(|cause| format!("cause {cause}")),
        begin
            .project
            .as_ref()
            .map(|project| format!("project {project}")),
        begin
            .commit
            .as_ref()
            .map(|commit| format!("commit {commit:.12}{modified}")),
        ending.map(|ending| format!("({ending})")),
    ];
    printable(&parts.into_iter().flatten().collect::<Vec<_>>().join("  ")).into_owned()
}

pub fn text(hosts: &[HostHistory], detail: Detail) -> String {
    let mut lines = Vec::new();
    for host in hosts {
        let is_empty = host.runs.is_empty() && host.errors.is_empty();
        lines.push(match &host.state_dir {
            Some(state_dir) if is_empty => {
                format!("{}: no run is on record in {state_dir}", host.name)
            }
            _ => host.name.to_string(),
        });
        lines.extend(host.errors.iter().map(|error| format!("  ! {error}")));
        for run in &host.runs {
            lines.push(format!("  {}", headline(run)));
            let resources = resources(run);
            let listed = if detail == Detail::Changes {
                resources.len()
            } else {
                MOST_LISTED
            };
            lines.extend(
                resources
                    .iter()
                    .take(listed)
                    .flat_map(|resource| resource_lines(run, resource, detail)),
            );
            if let rest @ 1.. = resources.len().saturating_sub(listed) {
                lines.push(format!(
                    "    … and {}, which `--run {}` shows",
                    counted(rest, "other"),
                    run.place.id
                ));
            }
        }
    }
    lines.iter().map(|line| printable_line(line)).collect()
}

fn resource_lines(run: &RecordedRun, resource: &ChangedResource, detail: Detail) -> Vec<String> {
    let becomes = |state: &str| {
        resource
            .changes
            .iter()
            .any(|change| change.attribute == "ensure" && change.to == state)
    };
    let sign = match () {
        () if has_failed(run, resource) => '!',
        () if becomes("present") => '+',
        () if becomes("absent") => '-',
        () => '~',
    };
    let head = format!("    {sign} {}", resource.id());
    let changes = resource
        .changes
        .iter()
        .filter(|change| change.attribute != "ensure");
    if detail == Detail::Changes {
        let lines = changes.map(|change| {
            let cause = change
                .cause
                .as_ref()
                .map(|cause| format!(" ({cause})"))
                .unwrap_or_default();
            format!(
                "        {}:{}{cause}",
                change.attribute,
                transition(&change.from, &change.to)
            )
        });
        return [head].into_iter().chain(lines).collect();
    }
    let attributes: indexmap::IndexSet<_> =
        changes.map(|change| change.attribute.as_str()).collect();
    vec![if sign == '~' {
        format!("{head}: {}", Vec::from_iter(attributes).join(", "))
    } else {
        head
    }]
}

pub fn document(hosts: &[HostHistory]) -> Value {
    let host = |host: &HostHistory| {
        let runs = Value::from_iter(host.runs.iter().map(run));
        json!({ "name": host.name.as_str(), "runs": runs, "errors": host.errors })
    };
    json!({ "version": VERSION, "hosts": Value::from_iter(hosts.iter().map(host)) })
}

fn run(run: &RecordedRun) -> Value {
    let resource = |resource: &ChangedResource| {
        json!({
            "id": resource.id().to_string(),
            "kind": resource.kind,
            "name": resource.name,
            "status": if has_failed(run, resource) { "failed" } else { "changed" },
            "changes": resource.changes,
        })
    };
    let status = match run.ending {
        Ending::Done => "done",
        Ending::Failed => "failed",
        Ending::CutOff => "unfinished",
        Ending::RolledBack(_) => "rolled_back",
        Ending::Unconfirmed => "unconfirmed",
    };
    json!({
        "id": run.place.id,
        "started": started(run),
        "by": run.begin.by,
        "command": run.begin.command,
        "cause": run.begin.cause,
        "project": run.begin.project,
        "commit": run.begin.commit,
        "modified": run.begin.modified,
        "undoes": run.begin.undoes,
        "status": status,
        "resources": Value::from_iter(resources(run).into_iter().map(resource)),
    })
}
