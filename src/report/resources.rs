//! The resources of one host in the text report.

use anstyle::Style;
use indexmap::{IndexMap, IndexSet};
use kst_core::{HostName, ResourceId, ResourceRef, counted, first_few};
use kst_engine::{Outcome, ShownChange, Status};
use kst_resource::Cause;
use serde_json::Value;

use super::diff;
use super::page::{ADDED, ALTERED, FAILED, PLAIN, Page, QUIET, REMOVED};

const MOST_DIFF_LINES: usize = 200;
const MOST_NAMED_CAUSES: usize = 4;
const MOST_NAMED_ATTRIBUTES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// One line for each resource.
    Brief,
    Full,
}

/// All that is shown of one resource, and nothing that names its host. Hosts with equal entries are shown once.
#[derive(PartialEq, Eq, Hash)]
pub struct Entry<'a> {
    id: &'a ResourceId,
    sign: char,
    style: Style,
    /// Why it is skipped or uncertain. Resources with the same explanation are listed under it.
    explanation: Option<String>,
    /// The rest of its first line.
    suffix: String,
    /// The lines below that.
    notes: Vec<(Style, String)>,
    changes: Vec<&'a ShownChange>,
    warnings: &'a [String],
}

impl<'a> Entry<'a> {
    pub fn new(host: &HostName, outcome: &'a Outcome, detail: Detail) -> Self {
        let (sign, style) = sign(outcome);
        let mut entry = Self {
            id: &outcome.id,
            sign,
            style,
            explanation: explanation(host, outcome),
            suffix: String::new(),
            notes: Vec::new(),
            changes: Vec::new(),
            warnings: &outcome.warnings,
        };
        if let Status::Failed {
            message,
            output,
            place,
        } = &outcome.status
        {
            entry.suffix = format!(" failed ({place})");
            entry
                .notes
                .extend(message.lines().map(|line| (PLAIN, line.to_owned())));
            entry
                .notes
                .extend(output.lines().map(|line| (QUIET, format!("| {line}"))));
        }
        if outcome.status == Status::Changed {
            for change in &outcome.changes {
                if !is_told_by_sign(change, sign) {
                    entry.changes.push(change);
                } else if detail == Detail::Full {
                    entry.suffix += &notes(change);
                }
            }
        }
        if detail == Detail::Brief {
            entry.on_one_line()
        } else {
            entry
        }
    }

    fn on_one_line(mut self) -> Self {
        if let Some((_, first)) = self.notes.first() {
            self.suffix += &format!(": {first}");
        }
        if self.sign == '~' && !self.changes.is_empty() {
            let attributes: IndexSet<_> = self
                .changes
                .iter()
                .map(|change| &change.attribute)
                .collect();
            self.suffix += &format!(
                ": {}",
                first_few(&Vec::from_iter(attributes), MOST_NAMED_ATTRIBUTES)
            );
        }
        for warning in self.warnings {
            self.suffix += &format!(" (warning: {warning})");
        }
        Self {
            notes: Vec::new(),
            changes: Vec::new(),
            warnings: &[],
            ..self
        }
    }

    fn write(&self, page: &mut Page, indent: usize, explanation: &str) {
        let Self {
            id, sign, suffix, ..
        } = self;
        page.line(
            indent,
            self.style,
            &format!("{sign} {id}{explanation}{suffix}"),
        );
        for (style, note) in &self.notes {
            page.line(indent + 4, *style, note);
        }
        for change in &self.changes {
            write_change(page, indent + 4, change);
        }
        for warning in self.warnings {
            page.line(indent + 4, ALTERED, &format!("warning: {warning}"));
        }
    }
}

/// In their order, except that those with the same explanation all come where the first of them does.
pub fn write(page: &mut Page, entries: &[Entry]) {
    let mut groups: IndexMap<&str, Vec<&Entry>> = IndexMap::new();
    for entry in entries {
        if let Some(explanation) = &entry.explanation {
            groups.entry(explanation).or_default().push(entry);
        }
    }
    for entry in entries {
        let Some(explanation) = &entry.explanation else {
            entry.write(page, 2, "");
            continue;
        };
        match groups.swap_remove(explanation.as_str()).unwrap_or_default()[..] {
            [] => {}
            [only] => only.write(page, 2, explanation),
            ref members => {
                page.line(
                    2,
                    PLAIN,
                    &format!("{}{explanation}", counted(members.len(), "resource")),
                );
                members.iter().for_each(|member| member.write(page, 4, ""));
            }
        }
    }
}

fn sign(outcome: &Outcome) -> (char, Style) {
    match outcome.status {
        Status::Failed { .. } => ('!', FAILED),
        Status::Skipped(_) => ('·', QUIET),
        Status::Unchanged if outcome.doubt.is_some() => ('?', QUIET),
        Status::Unchanged => ('=', QUIET),
        Status::Changed if outcome.doubt.is_some() => ('?', ALTERED),
        Status::Changed if becomes(outcome, "present") => ('+', ADDED),
        Status::Changed if becomes(outcome, "absent") => ('-', REMOVED),
        Status::Changed => ('~', ALTERED),
    }
}

/// What follows the id of a resource, or the number of several.
fn explanation(host: &HostName, outcome: &Outcome) -> Option<String> {
    if let Status::Skipped(reason) = &outcome.status {
        return Some(format!(" skipped: {reason}"));
    }
    let doubt = outcome.doubt.as_ref()?;
    if outcome.waits_for.is_empty() {
        return Some(format!(" may change: {doubt}"));
    }
    let name = |cause: &ResourceRef| {
        if cause.host == *host {
            cause.id.to_string()
        } else {
            cause.to_string()
        }
    };
    let causes: Vec<_> = outcome.waits_for.iter().map(name).collect();
    Some(format!(
        " may change, depending on {}",
        first_few(&causes, MOST_NAMED_CAUSES)
    ))
}

fn write_change(page: &mut Page, indent: usize, change: &ShownChange) {
    let mut line = vec![(PLAIN, format!("{}:", change.attribute))];
    let is_digest = change
        .to
        .as_str()
        .is_some_and(|to| to.starts_with("sha256:"));
    let is_told_by_diff = change.diff.is_some() && (change.attribute == "content" || is_digest);
    if !is_told_by_diff {
        match diff::changed_words(&shown(&change.from), &shown(&change.to), page.diff_deadline) {
            Some(marked) => line.extend([(PLAIN, " ".into())].into_iter().chain(marked)),
            None => line.push((PLAIN, transition(&change.from, &change.to))),
        }
    }
    line.push((PLAIN, notes(change)));
    page.spans(indent, &line);

    let lines = diff::render(
        change.diff.as_deref().unwrap_or_default(),
        page.diff_deadline,
    );
    for line in lines.iter().take(MOST_DIFF_LINES) {
        page.spans(indent + 2, line);
    }
    if let rest @ 1.. = lines.len().saturating_sub(MOST_DIFF_LINES) {
        page.line(
            indent + 2,
            QUIET,
            &format!("… and {rest} more lines, which `--format json` has"),
        );
    }
}

/// Whether the resource's `ensure` changes to this state.
pub fn becomes(outcome: &Outcome, state: &str) -> bool {
    outcome
        .changes
        .iter()
        .any(|change| change.attribute == "ensure" && change.to == state)
}

fn is_told_by_sign(change: &ShownChange, sign: char) -> bool {
    change.attribute == "ensure" && change.diff.is_none() && matches!(sign, '+' | '-')
}

/// The reason and the cause in brackets, if there are any.
fn notes(change: &ShownChange) -> String {
    // That the states ask for a change goes without saying.
    let cause = change
        .cause
        .filter(|cause| *cause != Cause::States)
        .map(Cause::word);
    let notes: Vec<_> = change.reason.as_deref().into_iter().chain(cause).collect();
    if notes.is_empty() {
        String::new()
    } else {
        format!(" ({})", notes.join("; "))
    }
}

/// What follows an attribute's name and colon.
pub fn transition(from: &Value, to: &Value) -> String {
    let cut = |value| diff::cut_middle(&shown(value), diff::LONGEST_NEW_TEXT);
    match (from, to) {
        (Value::Null, Value::Null) => String::new(),
        (Value::Null, to) => format!(" {}", cut(to)),
        (from, to) => format!(" {} → {}", cut(from), cut(to)),
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".into(),
        Value::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        other => other.to_string(),
    }
}
