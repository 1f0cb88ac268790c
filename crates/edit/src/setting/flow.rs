//! Adding to and removing from a map in braces, which JSON and YAML write alike.

use super::node::{Child, Node};
use super::tree::Keys;
use crate::lines::{self, Splice, from, line_at, slice, splice, starts_line};

/// Where the comma after an entry is.
fn comma_after(text: &str, entry: &Child) -> Option<usize> {
    let rest = from(text, entry.value.span.end).trim_start();
    rest.starts_with(',').then_some(text.len() - rest.len())
}

/// The indentation of the map's entries, if the last has a line of its own.
pub fn entry_indentation<'a>(text: &'a str, map: &Node) -> Option<&'a str> {
    let start = map.children.last()?.key_span.start;
    starts_line(text, start).then(|| lines::indentation(line_at(text, start).text))
}

/// Appends entries, each a key with its value.
pub fn insert(text: &str, map: &Node, entries: &[String]) -> Vec<Splice> {
    let at = |offset: usize, new: &str| splice(text, offset..offset, new);
    let Some(last) = map.children.last() else {
        return vec![at(map.span.start + 1, &entries.join(", "))];
    };
    let end = last.value.span.end;
    let gap = match entry_indentation(text, map) {
        Some(indentation) => format!("\n{indentation}"),
        None if slice(text, map.span.clone()).contains(": ") => " ".to_owned(),
        None => String::new(),
    };
    let new = gap.clone() + &entries.join(&format!(",{gap}"));
    // Past the last entry's comment, unless the map closes on that line.
    let line_end = if gap.starts_with('\n') {
        line_at(text, end).end()
    } else {
        map.span.end
    };
    match comma_after(text, last) {
        _ if line_end >= map.span.end => vec![at(end, &format!(",{new}"))],
        Some(_) => vec![at(line_end, &format!("{new},"))],
        None => vec![at(end, ","), at(line_end, &new)],
    }
}

pub fn remove(text: &str, map: &Node, keys: &Keys) -> Option<Splice> {
    let mut ranges = Vec::new();
    let last = map.children.last()?;
    if last.is_among(keys) && comma_after(text, last).is_none() {
        let new_last = map.children.iter().rfind(|entry| !entry.is_among(keys));
        ranges.extend(
            new_last
                .and_then(|entry| comma_after(text, entry))
                .map(|comma| comma..comma + 1),
        );
    }
    for (position, entry) in map
        .children
        .iter()
        .enumerate()
        .filter(|(_, entry)| entry.is_among(keys))
    {
        let limit = map
            .children
            .get(position + 1)
            .map_or(map.span.end, |next| next.key_span.start);
        let comma = comma_after(text, entry);
        let (start, end) = (
            entry.key_span.start,
            comma.map_or(entry.value.span.end, |comma| comma + 1),
        );
        let is_first_on_line = starts_line(text, start);
        ranges.push(match comma {
            _ if is_first_on_line && line_at(text, end).end() < limit => {
                line_at(text, start).start..line_at(text, end).next
            }
            Some(_) => start..end + lines::indentation(from(text, end)).len(),
            None if is_first_on_line => start..end,
            None => slice(text, 0..start).trim_end().len()..end,
        });
    }
    ranges.sort_by_key(|range| range.start);
    let inside = map.span.start + 1..map.span.end - 1;
    let relative = |offset: usize| offset.saturating_sub(inside.start);
    let ranges = ranges
        .into_iter()
        .map(|range| relative(range.start)..relative(range.end));
    let kept = lines::remove(slice(text, inside.clone()), ranges);
    Some(Splice {
        range: inside,
        new: if kept.trim().is_empty() {
            String::new()
        } else {
            kept
        },
    })
}
