//! What people write out of habit from Ansible, Salt, Puppet, HCL, Python and the shell.
//!
//! Habits are consulted only where the grammar has found a mistake, so a pattern need not rule out valid text.

mod definition;
mod openings;
mod values;

use std::sync::LazyLock;

use kst_core::Diagnostic;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::context::{Context, Finding, LONGEST_LOOK};
use crate::lines;
use definition::{Extent, Habit};

/// In the patterns of [`values`], the place where the grammar stopped.
const CARET: &str = "‸";

type Table = LazyLock<Vec<(Regex, &'static Habit)>>;

static OPENINGS: Table = LazyLock::new(|| compiled(openings::HABITS));
static VALUES: Table = LazyLock::new(|| compiled(values::HABITS));

fn compiled(habits: &'static [Habit]) -> Vec<(Regex, &'static Habit)> {
    let regex = |pattern| {
        RegexBuilder::new(pattern)
            .unicode(false)
            .build()
            .expect("the patterns are constants")
    };
    habits
        .iter()
        .map(|habit| (regex(habit.pattern), habit))
        .collect()
}

/// The habit behind a mistake at `at`, judged by how its unit opens or else by the text around it.
pub fn recognise(context: &Context, at: usize) -> Option<Finding> {
    let on_first_line = context.source.line(context.unit.start) == context.source.line(at);
    on_first_line
        .then(|| opening(context))
        .flatten()
        .or_else(|| near(context, at))
}

/// The habit that the start of the unit shows.
pub fn opening(context: &Context) -> Option<Finding> {
    first_fit(
        context,
        &OPENINGS,
        context.rest_of_line(context.unit.start),
        context.unit.start,
    )
}

/// The habit that the text around `at` shows.
pub fn near(context: &Context, at: usize) -> Option<Finding> {
    let earliest = lines::around(context.source, at)
        .start
        .max(at.saturating_sub(LONGEST_LOOK));
    let start = context.text.floor_char_boundary(earliest.min(at));
    let line = format!(
        "{}{CARET}{}",
        &context.text[start..at],
        context.rest_of_line(at)
    );
    // The user's own caret would be mistaken for ours.
    (line.matches(CARET).count() == 1).then(|| first_fit(context, &VALUES, &line, start))?
}

fn first_fit(context: &Context, table: &Table, line: &str, line_start: usize) -> Option<Finding> {
    let mut candidates = table
        .iter()
        .filter(|(_, habit)| habit.places.contains(&context.unit.place));
    let (groups, habit) =
        candidates.find_map(|(regex, habit)| Some((regex.captures(line.as_bytes())?, habit)))?;
    let in_source = |offset: usize| {
        let past_caret = line.find(CARET).is_some_and(|caret| caret < offset);
        context.text.ceil_char_boundary(
            line_start + offset.saturating_sub(if past_caret { CARET.len() } else { 0 }),
        )
    };
    let underlined = groups
        .get(1)
        .map(|group| in_source(group.start())..in_source(group.end()))?;
    let mut below = lines::after(context.source, underlined.start);
    let last_line = match habit.extent {
        Extent::Line => None,
        Extent::Yaml => below.take_while(|(_, line)| could_be_yaml(line)).last(),
        Extent::Heredoc => {
            let terminator = filled("<2>", &groups);
            below.find(|(_, line)| line.trim() == terminator)
        }
    };
    let diagnostic = Diagnostic::error(filled(habit.message, &groups))
        .label(context.span(underlined), "")
        .help(filled(habit.help, &groups));
    let reach = last_line.map_or(0, |(start, line)| start + line.len() + 1);
    Some(Finding {
        diagnostic,
        reach,
        unbalances_braces: last_line.is_some(),
    })
}

fn filled(template: &str, groups: &Captures) -> String {
    groups
        .iter()
        .enumerate()
        .fold(template.to_owned(), |text, (number, group)| {
            let found = String::from_utf8_lossy(group.map_or(&[], |group| group.as_bytes()))
                .replace(CARET, "");
            text.replace(&format!("<{number}>"), found.trim())
        })
}

fn could_be_yaml(line: &str) -> bool {
    let first_word = line.split(' ').next().unwrap_or(line);
    first_word.is_empty() || first_word.ends_with(':') || line.starts_with(['-', '#', '{', '\t'])
}
