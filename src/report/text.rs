//! The report for people: what changed or failed, then one line for each host.

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;
use kst_core::Palette;
use kst_engine::{HostOutcome, HostStatus, Mode, Outcome, ShownChange, Status};
use kst_resource::Cause;
use serde_json::Value;

use super::{Summary, counted, first_few, styled_line};

const ADDED: Style = AnsiColor::Green.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
const ALTERED: Style = AnsiColor::Yellow.on_default();
const FAILED: Style = AnsiColor::Red.on_default().bold();
const HEADING: Style = Style::new().bold();
const QUIET: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();

const MOST_DIFF_LINES: usize = 200;
pub(super) const MOST_NAMED_HOSTS: usize = 12;
const MOST_NAMED_LEFTOVERS: usize = 5;

struct Page {
    text: String,
    palette: Palette,
}

pub fn render(hosts: &[HostOutcome], mode: Mode, palette: Palette) -> String {
    let mut page = Page {
        text: String::new(),
        palette,
    };
    let mut alike: IndexMap<Vec<Outcome>, Vec<&str>> = IndexMap::new();
    for host in hosts {
        // A host that broke off says so once, not for each resource that it never came to.
        let broke_off = matches!(host.status, HostStatus::Failed(Some(_)));
        let is_notable = |outcome: &&Outcome| match outcome.status {
            Status::Unchanged => outcome.doubt.is_some() || !outcome.warnings.is_empty(),
            Status::Skipped(_) => !broke_off,
            _ => true,
        };
        let as_shown = |outcome: &Outcome| Outcome {
            digest: None,
            ..outcome.clone()
        };
        alike
            .entry(
                host.resources
                    .iter()
                    .filter(is_notable)
                    .map(as_shown)
                    .collect(),
            )
            .or_default()
            .push(host.name.as_str());
    }
    for (outcomes, names) in alike.iter().filter(|(outcomes, _)| !outcomes.is_empty()) {
        page.line(0, HEADING, &first_few(names, MOST_NAMED_HOSTS));
        outcomes.iter().for_each(|outcome| page.outcome(outcome));
        page.text.push('\n');
    }
    for (host, outcomes) in hosts
        .iter()
        .filter_map(|host| Some((host, host.rollback.as_ref()?)))
    {
        page.line(0, HEADING, &format!("{}, rolling back", host.name));
        outcomes
            .iter()
            .filter(|outcome| outcome.status != Status::Unchanged)
            .for_each(|outcome| page.outcome(outcome));
        page.text.push('\n');
    }
    for host in hosts {
        page.summary(host, mode);
        page.remarks(host);
    }
    page.text
}

impl Page {
    fn line(&mut self, indent: usize, style: Style, text: &str) {
        self.text += &format!("{:indent$}{}", "", styled_line(text, style, self.palette));
    }

    fn outcome(&mut self, outcome: &Outcome) {
        let id = &outcome.id;
        match (&outcome.status, &outcome.doubt) {
            (
                Status::Failed {
                    message,
                    output,
                    place,
                },
                _,
            ) => {
                self.line(2, FAILED, &format!("! {id} failed ({place})"));
                message.lines().for_each(|line| self.line(6, PLAIN, line));
                output
                    .lines()
                    .for_each(|line| self.line(6, QUIET, &format!("| {line}")));
            }
            (Status::Skipped(reason), _) => {
                self.line(2, QUIET, &format!("· {id} skipped: {reason}"))
            }
            (Status::Unchanged, Some(_)) => self.line(2, QUIET, &format!("? {id} may change")),
            (Status::Unchanged, None) => self.line(2, QUIET, &format!("= {id}")),
            (Status::Changed, Some(doubt)) => {
                self.line(2, ALTERED, &format!("? {id} may change: {doubt}"))
            }
            (Status::Changed, None) if becomes(outcome, "present") => {
                self.line(2, ADDED, &format!("+ {id}"))
            }
            (Status::Changed, None) if becomes(outcome, "absent") => {
                self.line(2, REMOVED, &format!("- {id}"))
            }
            (Status::Changed, None) => self.line(2, ALTERED, &format!("~ {id}")),
        }
        if outcome.status == Status::Changed {
            // The sign has said it already.
            let is_said = |change: &ShownChange| {
                change.attribute == "ensure"
                    && change.reason.is_none()
                    && change.diff.is_none()
                    && telling_cause(change).is_none()
                    && outcome.doubt.is_none()
            };
            outcome
                .changes
                .iter()
                .filter(|change| !is_said(change))
                .for_each(|change| self.change(change));
        }
        outcome
            .warnings
            .iter()
            .for_each(|warning| self.line(6, ALTERED, &format!("warning: {warning}")));
    }

    fn change(&mut self, change: &ShownChange) {
        let is_in_diff = change.diff.is_some() && change.attribute == "content";
        let values = if is_in_diff {
            String::new()
        } else {
            transition(&change.from, &change.to)
        };
        let notes: Vec<_> = change
            .reason
            .as_deref()
            .into_iter()
            .chain(telling_cause(change))
            .collect();
        let notes = if notes.is_empty() {
            String::new()
        } else {
            format!(" ({})", notes.join("; "))
        };
        self.line(6, PLAIN, &format!("{}:{values}{notes}", change.attribute));
        let mut lines = change
            .diff
            .as_deref()
            .unwrap_or_default()
            .split_terminator('\n');
        for line in lines.by_ref().take(MOST_DIFF_LINES) {
            let style = match line.as_bytes().first() {
                Some(b'+') => ADDED,
                Some(b'-') => REMOVED,
                _ => QUIET,
            };
            self.line(8, style, line);
        }
        if let rest @ 1.. = lines.count() {
            self.line(
                8,
                QUIET,
                &format!("… and {rest} more lines, which `--format json` has"),
            );
        }
    }

    fn summary(&mut self, host: &HostOutcome, mode: Mode) {
        let all = Summary::of(std::slice::from_ref(host));
        let doubtful = |status: Status| {
            host.resources
                .iter()
                .filter(|outcome| outcome.doubt.is_some() && outcome.status == status)
                .count()
        };
        let (may_change, may_stay) = (doubtful(Status::Changed), doubtful(Status::Unchanged));
        let counts = [
            (
                all.changed - may_change,
                if mode == Mode::Plan {
                    "to change"
                } else {
                    "changed"
                },
            ),
            (may_change + may_stay, "may change"),
            (all.unchanged - may_stay, "unchanged"),
            (all.failed, "failed"),
            (all.skipped, "skipped"),
        ];
        // The number of changes is told even when it is 0.
        let told = counts
            .iter()
            .enumerate()
            .filter(|(place, (count, _))| *place == 0 || *count > 0);
        let counts = told
            .map(|(_, (count, word))| format!("{count} {word}"))
            .collect::<Vec<_>>()
            .join(", ");
        let (style, trouble) = match &host.status {
            HostStatus::Unchanged => (ADDED, None),
            HostStatus::Changed => (ALTERED, None),
            HostStatus::Failed(reason) => (
                FAILED,
                reason.as_ref().map(|reason| format!("failed: {reason}")),
            ),
            HostStatus::Unreachable(reason) => (FAILED, Some(format!("unreachable: {reason}"))),
            HostStatus::Skipped(reason) => (ALTERED, Some(format!("skipped: {reason}"))),
        };
        let said = match trouble {
            Some(trouble) if host.resources.is_empty() => trouble,
            Some(trouble) => format!("{trouble} ({counts})"),
            None => counts,
        };
        let undone = match &host.rollback {
            Some(outcomes) if outcomes.iter().any(Outcome::has_failed) => {
                "; the rollback failed too"
            }
            Some(_) => "; rolled back",
            None => "",
        };
        self.line(0, style, &format!("{}: {said}{undone}", host.name));
    }

    fn remarks(&mut self, host: &HostOutcome) {
        host.warnings
            .iter()
            .for_each(|warning| self.line(2, ALTERED, &format!("warning: {warning}")));
        if !host.leftovers.is_empty() {
            let named: Vec<_> = host
                .leftovers
                .iter()
                .take(MOST_NAMED_LEFTOVERS)
                .map(ToString::to_string)
                .collect();
            let more = if host.leftovers.len() > named.len() {
                ", …"
            } else {
                ""
            };
            let count = counted(host.leftovers.len(), "leftover");
            self.line(
                2,
                ALTERED,
                &format!(
                    "{count} that `--prune` would remove: {}{more}",
                    named.join(", ")
                ),
            );
        }
    }
}

/// Whether the resource's `ensure` changes to this state.
pub fn becomes(outcome: &Outcome, state: &str) -> bool {
    outcome
        .changes
        .iter()
        .any(|change| change.attribute == "ensure" && change.to == state)
}

/// That the states ask for a change goes without saying.
fn telling_cause(change: &ShownChange) -> Option<&'static str> {
    change
        .cause
        .filter(|cause| *cause != Cause::States)
        .map(Cause::word)
}

/// What follows an attribute's name and colon.
pub(super) fn transition(from: &Value, to: &Value) -> String {
    match (from, to) {
        (Value::Null, Value::Null) => String::new(),
        (Value::Null, to) => format!(" {}", shown(to)),
        (from, to) => format!(" {} → {}", shown(from), shown(to)),
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".into(),
        Value::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        other => other.to_string(),
    }
}
