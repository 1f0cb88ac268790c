//! Edits of a YAML document, as changes to its text.

mod parse;
mod scalar;

use std::ops::Range;

use kst_data::yaml::quoting::needs_escape;

use super::node::{Child, Node, Style};
use super::tree::{Entries, Keys, Path, Syntax};
use super::{Datum, Segment, flow};
use crate::EditError;
use crate::lines::{self, Splice, from, line_at, slice, splice, starts_line};
use parse::parse;
use scalar::quote;

pub struct Yaml;

impl Syntax for Yaml {
    fn read(&self, text: &str) -> Result<Datum, EditError> {
        Ok(parse(text)?.map_or_else(Datum::empty_map, |(_, meaning)| meaning))
    }

    fn replace(&self, text: &str, changes: &[(Path, &Datum)]) -> Option<String> {
        Layout::of(text)?.change(changes, |layout, path, value| layout.replace(path, value))
    }

    fn insert(&self, text: &str, changes: &[(Path, Entries)]) -> Option<String> {
        let Some(layout) = Layout::of(text) else {
            let whole = Datum::Map(changes.first()?.1.clone());
            return lines::apply(
                text,
                [lines::insert_lines(
                    text,
                    text.len(),
                    &(block(&whole, "", 2) + "\n"),
                )],
            );
        };
        layout.change(changes, Layout::insert)
    }

    fn remove(&self, text: &str, changes: &[(Path, &Keys)]) -> Option<String> {
        Layout::of(text)?.change(changes, |layout, parent, keys| layout.remove(parent, keys))
    }

    fn spans(&self, text: &str, paths: &[Path]) -> Option<Vec<Option<Range<usize>>>> {
        let (root, _) = parse(text).ok()??;
        Some(paths.iter().map(|path| root.span_of(path)).collect())
    }
}

struct Layout<'a> {
    text: &'a str,
    root: Node,
    /// By how much the document indents a map.
    step: usize,
}

impl<'a> Layout<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let (root, _) = parse(text).ok()??;
        Some(Self {
            text,
            step: step(text, &root),
            root,
        })
    }

    fn change<T>(
        &self,
        changes: &[(Path, T)],
        make: impl Fn(&Self, Path, &T) -> Option<Vec<Splice>>,
    ) -> Option<String> {
        let splices: Option<Vec<_>> = changes
            .iter()
            .map(|(path, change)| make(self, path, change))
            .collect();
        lines::apply(self.text, splices?.into_iter().flatten())
    }

    fn replace(&self, path: Path, value: &Datum) -> Option<Vec<Splice>> {
        let text = self.text;
        let Some((last, parent_path)) = path.split_last() else {
            return Some(vec![splice(
                text,
                self.root.span.clone(),
                &block(value, "", 2),
            )]);
        };
        let parent = self.root.at(parent_path)?;
        let child = match (parent.child(last), last) {
            (Some(child), _) => child,
            // The key comes from a merge, which an entry of the map's own overrides.
            (None, Segment::Key(key)) => {
                return self.insert(parent_path, &[(key.clone(), value.clone())].into());
            }
            (None, Segment::Index(_)) => return None,
        };
        Some(vec![match parent.style {
            Style::Block => replace_in_block(text, child, value, self.step),
            _ => splice(
                text,
                child.value.span.clone(),
                &inline_like(slice(text, child.value.span.clone()), value),
            ),
        }])
    }

    fn insert(&self, parent: Path, entries: &Entries) -> Option<Vec<Splice>> {
        let (text, map, whole) = (
            self.text,
            self.root.at(parent)?,
            Datum::Map(entries.clone()),
        );
        match (map.style, map.children.first()) {
            (Style::Block, Some(first)) => {
                let indentation = " ".repeat(column(text, first.key_span.start));
                let new = format!("{indentation}{}\n", block(&whole, &indentation, self.step));
                Some(vec![lines::insert_lines(
                    text,
                    line_at(text, map.span.end).next,
                    &new,
                )])
            }
            _ if slice(text, map.span.clone()) == "{}" => self.replace(parent, &whole),
            _ if from(text, map.span.start).starts_with('{') => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| format!("{}: {}", quote(key), value.inline(quote)));
                Some(flow::insert(text, map, &entries.collect::<Vec<_>>()))
            }
            _ => None,
        }
    }

    fn remove(&self, parent: Path, keys: &Keys) -> Option<Vec<Splice>> {
        let (text, map) = (self.text, self.root.at(parent)?);
        if map.style == Style::Flow {
            return Some(vec![flow::remove(text, map, keys)?]);
        }
        let entries: Vec<_> = map
            .children
            .iter()
            .filter(|entry| entry.is_among(keys))
            .collect();
        let mut splices = Vec::new();
        if let Some((last, above)) = parent.split_last()
            && entries.len() == map.children.len()
        {
            // With nothing below it the parent would be null. Comments above the entries stay.
            if !starts_line(text, map.span.start) {
                return self.replace(parent, &Datum::empty_map());
            }
            let slot = after_indicator(text, self.root.at(above)?.child(last)?);
            splices.push(splice(text, slot..slot, " {}"));
        }
        for entry in entries {
            let (start, end) = (
                entry.key_span.start,
                line_at(text, entry.value.span.end).next,
            );
            splices.push(if starts_line(text, start) {
                splice(text, line_at(text, start).start..end, "")
            } else {
                // The entry shares its line with a dash, so what follows moves up.
                splice(
                    text,
                    start..end + lines::indentation(from(text, end)).len(),
                    "",
                )
            });
        }
        Some(splices)
    }
}

fn column(text: &str, offset: usize) -> usize {
    offset - line_at(text, offset).start
}

fn step(text: &str, root: &Node) -> usize {
    let nested = |child: &Child| {
        let first = child
            .value
            .children
            .first()
            .filter(|first| matches!(first.segment, Segment::Key(_)))?;
        let step =
            column(text, first.key_span.start).checked_sub(column(text, child.key_span.start))?;
        (child.value.style == Style::Block && step > 0).then_some(step)
    };
    root.children.iter().find_map(nested).unwrap_or(2)
}

/// Just past the colon of an entry, or the dash of an item.
fn after_indicator(text: &str, child: &Child) -> usize {
    match child.segment {
        Segment::Key(_) => parse::after_colon(text, child.key_span.end),
        Segment::Index(_) => child.key_span.end,
    }
}

fn replace_in_block(text: &str, child: &Child, value: &Datum, step: usize) -> Splice {
    let (old, slot) = (&child.value, after_indicator(text, child));
    let first_line = line_at(text, slot);
    let was = slice(text, old.span.clone());
    let was_bracketed = old.style == Style::Flow && !old.children.is_empty();
    let on_one_line = !is_nested(value) || was_bracketed;
    if on_one_line
        && old.style == Style::Flow
        && !was.is_empty()
        && !slice(text, slot..old.span.start).contains('!')
    {
        return splice(text, old.span.clone(), &inline_like(was, value));
    }
    // The old value goes. A comment on the key's line stays there.
    let (comment, end) = if old.span.end <= first_line.end() {
        (
            slice(text, old.span.end..first_line.end()),
            first_line.end(),
        )
    } else {
        let head = slice(text, slot..first_line.end().min(old.span.start));
        let comment = head
            .find(" #")
            .map_or("", |at| from(head, slice(head, 0..at).trim_end().len()));
        (comment, line_at(text, old.span.end).end())
    };
    let own_column = column(text, child.key_span.start);
    let new = match child.segment {
        _ if on_one_line => format!(" {}{comment}", value.inline(quote)),
        Segment::Index(_) => format!(
            " {}{comment}",
            block(value, &" ".repeat(own_column + 2), step)
        ),
        Segment::Key(_) => {
            // A list's dashes stay in their column.
            let column = match (old.children.first(), value) {
                (Some(first), Datum::List(_)) if first.segment == Segment::Index(0) => {
                    column(text, first.key_span.start)
                }
                _ => own_column + step,
            };
            let indentation = " ".repeat(column);
            format!(
                "{comment}\n{indentation}{}",
                block(value, &indentation, step)
            )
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
        Datum::List(items) if is_nested(value) => items
            .iter()
            .map(|item| format!("- {}", block(item, &format!("{indentation}  "), step)))
            .collect(),
        Datum::Map(entries) if is_nested(value) => {
            let inner = format!("{indentation}{}", " ".repeat(step));
            let entry = |(key, value): (&String, &Datum)| {
                let gap = if is_nested(value) {
                    &format!("\n{inner}")
                } else {
                    " "
                };
                format!("{}:{gap}{}", quote(key), block(value, &inner, step))
            };
            entries.iter().map(entry).collect()
        }
        _ => return value.inline(quote),
    };
    parts.join(&format!("\n{indentation}"))
}
