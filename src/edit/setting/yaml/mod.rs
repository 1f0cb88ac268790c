//! Edits of a YAML document, as changes to its text.

mod parse;
mod scalar;

use super::node::{Child, Node, Style};
use super::{Datum, Segment, Syntax, flow};
use crate::data::yaml::quoting::needs_escape;
use crate::edit::EditError;
use crate::edit::lines::{self, from, line_at, slice, splice, starts_line};
use parse::parse;
use scalar::quote;

pub struct Yaml;

impl Syntax for Yaml {
    fn read(&self, text: &str) -> Result<Datum, EditError> {
        Ok(parse(text)?.map_or_else(Datum::empty_map, |(_, meaning)| meaning))
    }

    fn replace(&self, text: &str, path: &[Segment], value: &Datum) -> Option<String> {
        let (root, _) = parse(text).ok()??;
        let Some((last, parent_path)) = path.split_last() else {
            return Some(splice(text, root.span.clone(), &block(value, "", 2)));
        };
        let parent = root.at(parent_path)?;
        let child = match (parent.child(last), last) {
            (Some(child), _) => child,
            // The key comes from a merge, which an entry of the map's own overrides.
            (None, Segment::Key(key)) => return self.insert(text, parent_path, key, value),
            (None, Segment::Index(_)) => return None,
        };
        Some(match parent.style {
            Style::Block => replace_in_block(text, child, value, step(text, &root)),
            _ => splice(text, child.value.span.clone(), &inline_like(slice(text, child.value.span.clone()), value)),
        })
    }

    fn insert(&self, text: &str, parent: &[Segment], key: &str, value: &Datum) -> Option<String> {
        let entry = Datum::single(key, value);
        let Some((root, _)) = parse(text).ok()? else {
            return Some(lines::insert_lines(text, text.len(), &(block(&entry, "", 2) + "\n")));
        };
        let map = root.at(parent)?;
        match (map.style, map.children.first()) {
            (Style::Block, Some(first)) => {
                let indentation = " ".repeat(column(text, first.lead.start));
                let new = format!("{indentation}{}\n", block(&entry, &indentation, step(text, &root)));
                Some(lines::insert_lines(text, line_at(text, map.span.end).next, &new))
            }
            _ if slice(text, map.span.clone()) == "{}" => self.replace(text, parent, &entry),
            _ if from(text, map.span.start).starts_with('{') => {
                Some(flow::insert(text, map, &format!("{}: {}", quote(key), value.inline(quote))))
            }
            _ => None,
        }
    }

    fn remove(&self, text: &str, parent: &[Segment], key: &str) -> Option<String> {
        let (root, _) = parse(text).ok()??;
        let map = root.at(parent)?;
        if map.style == Style::Flow {
            return flow::remove(text, map, key);
        }
        let position = map.position(key)?;
        let entry = map.children.get(position)?;
        let (start, end) = (entry.lead.start, line_at(text, entry.value.span.end).next);
        if map.children.len() == 1 && !parent.is_empty() {
            // With nothing below it the parent would be null. Comments above the entry stay.
            let (last, above) = parent.split_last()?;
            if !starts_line(text, start) {
                return self.replace(text, parent, &Datum::empty_map());
            }
            let slot = after_indicator(text, root.at(above)?.child(last)?);
            return Some(splice(&splice(text, line_at(text, start).start..end, ""), slot..slot, " {}"));
        }
        Some(if starts_line(text, start) {
            splice(text, line_at(text, start).start..end, "")
        } else {
            // The entry shares its line with a dash, so what follows moves up.
            splice(text, start..end + lines::indentation(from(text, end)).len(), "")
        })
    }
}

fn column(text: &str, offset: usize) -> usize {
    offset - line_at(text, offset).start
}

/// By how much the document indents a map.
fn step(text: &str, root: &Node) -> usize {
    let nested = |child: &Child| {
        let first = child.value.children.first().filter(|first| matches!(first.segment, Segment::Key(_)))?;
        let step = column(text, first.lead.start).checked_sub(column(text, child.lead.start))?;
        (child.value.style == Style::Block && step > 0).then_some(step)
    };
    root.children.iter().find_map(nested).unwrap_or(2)
}

/// Just past the colon of an entry, or the dash of an item.
fn after_indicator(text: &str, child: &Child) -> usize {
    match child.segment {
        Segment::Key(_) => parse::after_colon(text, child.lead.end),
        Segment::Index(_) => child.lead.end,
    }
}

fn replace_in_block(text: &str, child: &Child, value: &Datum, step: usize) -> String {
    let (old, slot) = (&child.value, after_indicator(text, child));
    let first_line = line_at(text, slot);
    let was = slice(text, old.span.clone());
    let was_bracketed = old.style == Style::Flow && !old.children.is_empty();
    let on_one_line = !is_nested(value) || was_bracketed;
    if on_one_line && old.style == Style::Flow && !was.is_empty() && !slice(text, slot..old.span.start).contains('!') {
        return splice(text, old.span.clone(), &inline_like(was, value));
    }
    // The old value goes. A comment on the key's line stays there.
    let (comment, end) = if old.span.end <= first_line.end() {
        (slice(text, old.span.end..first_line.end()), first_line.end())
    } else {
        let head = slice(text, slot..first_line.end().min(old.span.start));
        let comment = head.find(" #").map_or("", |at| from(head, slice(head, 0..at).trim_end().len()));
        (comment, line_at(text, old.span.end).end())
    };
    let own_column = column(text, child.lead.start);
    let new = match child.segment {
        _ if on_one_line => format!(" {}{comment}", value.inline(quote)),
        Segment::Index(_) => format!(" {}{comment}", block(value, &" ".repeat(own_column + 2), step)),
        Segment::Key(_) => {
            let dash = old.children.first().filter(|first| first.segment == Segment::Index(0));
            let dash = dash.filter(|_| matches!(value, Datum::List(_)));
            let indentation = " ".repeat(dash.map_or(own_column + step, |dash| column(text, dash.lead.start)));
            format!("{comment}\n{indentation}{}", block(value, &indentation, step))
        }
    };
    splice(text, slot..end, &new)
}

/// A string keeps the quotes of the one that it replaces.
fn inline_like(old: &str, value: &Datum) -> String {
    match value {
        Datum::Text(text) if old.starts_with('\'') && !text.contains(needs_escape) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        Datum::Text(text) if old.starts_with('"') => scalar::double_quoted(text),
        _ => value.inline(quote),
    }
}

fn is_nested(value: &Datum) -> bool {
    matches!(value, Datum::List(items) if !items.is_empty())
        || matches!(value, Datum::Map(entries) if !entries.is_empty())
}

/// In block style. The first line has no indentation and the last no ending.
fn block(value: &Datum, indentation: &str, step: usize) -> String {
    let parts: Vec<_> = match value {
        Datum::List(items) if is_nested(value) => {
            items.iter().map(|item| format!("- {}", block(item, &format!("{indentation}  "), step))).collect()
        }
        Datum::Map(entries) if is_nested(value) => {
            let inner = format!("{indentation}{}", " ".repeat(step));
            let entry = |(key, value): (&String, &Datum)| {
                let gap = if is_nested(value) { &format!("\n{inner}") } else { " " };
                format!("{}:{gap}{}", quote(key), block(value, &inner, step))
            };
            entries.iter().map(entry).collect()
        }
        _ => return value.inline(quote),
    };
    parts.join(&format!("\n{indentation}"))
}
