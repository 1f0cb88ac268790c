//! The report for people: what changed or failed, then one line for each host.

use anstyle::Style;
use indexmap::IndexMap;
use kst_core::{HostName, Palette, counted, first_few};
use kst_engine::{HostOutcome, HostStatus, Mode, Outcome, Status};

use super::Summary;
use super::page::{ADDED, ALTERED, FAILED, HEADING, Page};
use super::resources::{self, Entry};

pub use super::resources::Detail;

pub(super) const MOST_NAMED_HOSTS: usize = 12;
const MOST_NAMED_LEFTOVERS: usize = 5;

pub fn render(hosts: &[HostOutcome], mode: Mode, detail: Detail, palette: Palette) -> String {
    let mut page = Page::new(palette);
    let mut alike: IndexMap<Vec<Entry>, Vec<&HostName>> = IndexMap::new();
    for host in hosts {
        let notable = host
            .resources
            .iter()
            .filter(|outcome| is_notable(host, outcome));
        let entries = notable.map(|outcome| Entry::new(&host.name, outcome, detail));
        alike.entry(entries.collect()).or_default().push(&host.name);
    }
    for (entries, names) in alike.iter().filter(|(entries, _)| !entries.is_empty()) {
        page.line(0, HEADING, &first_few(names, MOST_NAMED_HOSTS));
        resources::write(&mut page, entries);
        page.line(0, Style::new(), "");
    }
    for host in hosts {
        let Some(outcomes) = &host.rollback else {
            continue;
        };
        let undone = outcomes
            .iter()
            .filter(|outcome| outcome.status != Status::Unchanged);
        let entries: Vec<_> = undone
            .map(|outcome| Entry::new(&host.name, outcome, detail))
            .collect();
        page.line(0, HEADING, &format!("{}, rolling back", host.name));
        resources::write(&mut page, &entries);
        page.line(0, Style::new(), "");
    }
    for host in hosts {
        summary(&mut page, host, mode);
        remarks(&mut page, host);
    }
    page.text
}

fn is_notable(host: &HostOutcome, outcome: &Outcome) -> bool {
    match outcome.status {
        Status::Unchanged => outcome.doubt.is_some() || !outcome.warnings.is_empty(),
        // A host that failed as a whole says so once, not for each resource that it never came to.
        Status::Skipped(_) => !matches!(host.status, HostStatus::Failed(Some(_))),
        Status::Changed | Status::Failed { .. } => true,
    }
}

fn summary(page: &mut Page, host: &HostOutcome, mode: Mode) {
    let (style, problem) = match &host.status {
        HostStatus::Unchanged => (ADDED, None),
        HostStatus::Changed => (ALTERED, None),
        HostStatus::Failed(reason) => (
            FAILED,
            reason.as_ref().map(|reason| format!("failed: {reason}")),
        ),
        HostStatus::Unreachable(reason) => (FAILED, Some(format!("unreachable: {reason}"))),
        HostStatus::Skipped(reason) => (ALTERED, Some(format!("skipped: {reason}"))),
    };
    let result = match problem {
        Some(problem) if host.resources.is_empty() => problem,
        Some(problem) => format!("{problem} ({})", counts(host, mode)),
        None => counts(host, mode),
    };
    let undone = match &host.rollback {
        Some(outcomes) if outcomes.iter().any(Outcome::has_failed) => "; the rollback failed too",
        Some(_) => "; rolled back",
        None => "",
    };
    page.line(0, style, &format!("{}: {result}{undone}", host.name));
}

/// The number of changes is there even when it is 0.
fn counts(host: &HostOutcome, mode: Mode) -> String {
    let all = Summary::of(std::slice::from_ref(host));
    let uncertain = |status: Status| {
        host.resources
            .iter()
            .filter(|outcome| outcome.doubt.is_some() && outcome.status == status)
            .count()
    };
    let (may_change, may_stay) = (uncertain(Status::Changed), uncertain(Status::Unchanged));
    let verb = if mode == Mode::Plan {
        "to change"
    } else {
        "changed"
    };
    let mut text = format!("{} {verb}", all.changed - may_change);
    for (count, word) in [
        (may_change + may_stay, "may change"),
        (all.unchanged - may_stay, "unchanged"),
        (all.failed, "failed"),
        (all.skipped, "skipped"),
    ] {
        if count > 0 {
            text += &format!(", {count} {word}");
        }
    }
    text
}

fn remarks(page: &mut Page, host: &HostOutcome) {
    for warning in &host.warnings {
        page.line(2, ALTERED, &format!("warning: {warning}"));
    }
    if !host.leftovers.is_empty() {
        let count = counted(host.leftovers.len(), "leftover");
        let named = first_few(&host.leftovers, MOST_NAMED_LEFTOVERS);
        page.line(
            2,
            ALTERED,
            &format!("{count} that `--prune` would remove: {named}"),
        );
    }
}
