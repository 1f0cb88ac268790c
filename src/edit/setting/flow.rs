//! Adding to and removing from a map in braces, which JSON and YAML write alike.

use super::node::{Child, Node};
use crate::edit::lines::{self, from, line_at, slice, splice, starts_line};

/// Where the comma after an entry is.
fn comma_after(text: &str, entry: &Child) -> Option<usize> {
    let rest = from(text, entry.value.span.end).trim_start();
    rest.starts_with(',').then_some(text.len() - rest.len())
}

/// The indentation of the map's entries, if the last has a line of its own.
pub fn entry_indentation<'a>(text: &'a str, map: &Node) -> Option<&'a str> {
    let start = map.children.last()?.lead.start;
    starts_line(text, start).then(|| lines::indentation(line_at(text, start).text))
}

/// Appends `entry`, which is a key with its value.
pub fn insert(text: &str, map: &Node, entry: &str) -> String {
    let Some(last) = map.children.last() else {
        return splice(text, map.span.start + 1..map.span.start + 1, entry);
    };
    let end = last.value.span.end;
    let Some(indentation) = entry_indentation(text, map) else {
        let tight = !slice(text, map.span.clone()).contains(": ");
        return splice(text, end..end, &format!(",{}{entry}", if tight { "" } else { " " }));
    };
    // Past the last entry's comment, unless the map closes on that line.
    let line_end = line_at(text, end).end();
    match comma_after(text, last) {
        _ if line_end >= map.span.end => splice(text, end..end, &format!(",\n{indentation}{entry}")),
        Some(_) => splice(text, line_end..line_end, &format!("\n{indentation}{entry},")),
        None => splice(&splice(text, line_end..line_end, &format!("\n{indentation}{entry}")), end..end, ","),
    }
}

pub fn remove(text: &str, map: &Node, key: &str) -> Option<String> {
    let position = map.position(key)?;
    let entry = map.children.get(position)?;
    let previous = position.checked_sub(1).and_then(|position| map.children.get(position));
    let next = map.children.get(position + 1);
    let comma = comma_after(text, entry);
    let (start, end) = (entry.lead.start, comma.map_or(entry.value.span.end, |comma| comma + 1));
    let last_line = line_at(text, end);
    let alone = starts_line(text, start) && last_line.end() < next.map_or(map.span.end, |next| next.lead.start);
    let blanks_after = lines::indentation(from(text, end)).len();
    let range = match (alone, comma) {
        (true, _) => line_at(text, start).start..last_line.next,
        (false, Some(_)) => start..end + blanks_after,
        (false, None) if starts_line(text, start) => start..end,
        (false, None) => slice(text, 0..start).trim_end().len()..end,
    };
    let stranded = previous.filter(|_| comma.is_none()).and_then(|previous| comma_after(text, previous));
    let kept = lines::remove(text, stranded.map(|comma| comma..comma + 1).into_iter().chain([range]));
    let inside = map.span.start + 1..(map.span.end - 1).checked_sub(text.len() - kept.len())?;
    Some(if slice(&kept, inside.clone()).trim().is_empty() { splice(&kept, inside, "") } else { kept })
}
