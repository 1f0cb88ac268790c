//! JSON, with the comments and trailing commas that editors' settings files have.

use std::ops::Range;

use indexmap::IndexMap;
use kst_core::limits;

use super::node::{Child, Node, Style};
use super::tree::{Entries, Keys, Path, Syntax};
use super::{Datum, Format, Segment, flow};
use crate::EditError;
use crate::lines::{self, Splice, from, indentation, line_at, slice, splice};

pub struct Json;

impl Syntax for Json {
    fn read(&self, text: &str) -> Result<Datum, EditError> {
        Ok(parse(text)?.map_or_else(Datum::empty_map, |(_, meaning)| meaning))
    }

    fn replace(&self, text: &str, changes: &[(Path, &Datum)]) -> Option<String> {
        let (root, _) = parse(text).ok()??;
        let step = step(text, &root);
        let mut splices = Vec::new();
        for (path, value) in changes {
            let old = root.at(path)?.span.clone();
            // A collection that was on one line stays on one.
            let was = slice(text, old.clone());
            let compact = was.starts_with(['[', '{']) && was.len() > 2 && !was.contains('\n');
            splices.push(respell(text, old, value, if compact { None } else { step }));
        }
        lines::apply(text, splices)
    }

    fn insert(&self, text: &str, changes: &[(Path, Entries)]) -> Option<String> {
        let Some((root, _)) = parse(text).ok()? else {
            let whole = Datum::Map(changes.first()?.1.clone());
            return lines::apply(
                text,
                [lines::insert_lines(
                    text,
                    text.len(),
                    &(pretty(&whole, "", "  ") + "\n"),
                )],
            );
        };
        let step = step(text, &root);
        let mut splices = Vec::new();
        for (parent, entries) in changes {
            let map = root.at(parent)?;
            if slice(text, map.span.start + 1..map.span.end - 1)
                .trim()
                .is_empty()
            {
                splices.push(respell(
                    text,
                    map.span.clone(),
                    &Datum::Map(entries.clone()),
                    step,
                ));
                continue;
            }
            let layout = flow::entry_indentation(text, map).zip(step);
            let colon = map
                .children
                .last()
                .map(|last| slice(text, last.lead.end..last.value.span.start));
            let colon = colon
                .filter(|colon| colon.trim_matches(' ') == ":" && colon.len() <= 3)
                .unwrap_or(": ");
            let entry = |(key, value): (&String, &Datum)| {
                let value = match layout {
                    Some((indentation, step)) => pretty(value, indentation, step),
                    None => value.inline(quote),
                };
                format!("{}{colon}{value}", quote(key))
            };
            splices.extend(flow::insert(
                text,
                map,
                &entries.iter().map(entry).collect::<Vec<_>>(),
            ));
        }
        lines::apply(text, splices)
    }

    fn remove(&self, text: &str, changes: &[(Path, &Keys)]) -> Option<String> {
        let (root, _) = parse(text).ok()??;
        let splices = changes
            .iter()
            .map(|(parent, keys)| flow::remove(text, root.at(parent)?, keys));
        lines::apply(text, splices.collect::<Option<Vec<_>>>()?)
    }

    fn spans(&self, text: &str, paths: &[Path]) -> Option<Vec<Option<Range<usize>>>> {
        let (root, _) = parse(text).ok()??;
        Some(paths.iter().map(|path| root.span_of(path)).collect())
    }
}

/// Without a `step`, on one line.
fn respell(text: &str, old: Range<usize>, value: &Datum, step: Option<&str>) -> Splice {
    let new = match step {
        Some(step) => pretty(value, indentation(line_at(text, old.start).text), step),
        None => value.inline(quote),
    };
    splice(text, old, &new)
}

/// One level of the document's indentation. None if it does not indent.
fn step<'a>(text: &'a str, root: &Node) -> Option<&'a str> {
    if root.children.is_empty() {
        Some("  ")
    } else {
        flow::entry_indentation(text, root)
    }
}

pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn pretty(value: &Datum, indentation: &str, step: &str) -> String {
    let inner = format!("{indentation}{step}");
    let (open, close, parts): (_, _, Vec<_>) = match value {
        Datum::List(items) if !items.is_empty() => (
            '[',
            ']',
            items
                .iter()
                .map(|item| pretty(item, &inner, step))
                .collect(),
        ),
        Datum::Map(entries) if !entries.is_empty() => (
            '{',
            '}',
            entries
                .iter()
                .map(|(key, value)| format!("{}: {}", quote(key), pretty(value, &inner, step)))
                .collect(),
        ),
        _ => return value.inline(quote),
    };
    format!(
        "{open}\n{inner}{}\n{indentation}{close}",
        parts.join(&format!(",\n{inner}"))
    )
}

/// None for a text with no value. serde_json reads the single values; it cannot tell where they stand.
fn parse(text: &str) -> Result<Option<(Node, Datum)>, EditError> {
    let mut reader = Reader { text, at: 0 };
    if reader.rest().is_empty() {
        return Ok(None);
    }
    let root = reader.value(0)?;
    if reader.rest().is_empty() {
        Ok(Some(root))
    } else {
        Err(reader.error("text follows the end of the document"))
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn error(&self, problem: &str) -> EditError {
        Format::Json.error(self.text, self.at, problem)
    }

    /// Moves past blanks and comments.
    fn rest(&mut self) -> &'a str {
        let mut rest = from(self.text, self.at);
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n']);
            if let Some(comment) = rest.strip_prefix("//") {
                rest = comment.split_once('\n').map_or("", |(_, after)| after);
            } else if let Some((_, after)) = rest
                .strip_prefix("/*")
                .and_then(|comment| comment.split_once("*/"))
            {
                rest = after;
            } else {
                self.at = self.text.len() - rest.len();
                return rest;
            }
        }
    }

    fn take(&mut self, sign: char) -> bool {
        let found = self.rest().starts_with(sign);
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: usize) -> Result<(Node, Datum), EditError> {
        let rest = self.rest();
        let start = self.at;
        let mut children = Vec::new();
        let meaning = if depth > limits::NESTING {
            return Err(self.error("it is nested more than 128 deep"));
        } else if self.take('{') {
            self.map(depth, &mut children)?
        } else if self.take('[') {
            self.list(depth, &mut children)?
        } else if rest.starts_with('"') {
            Datum::Text(self.string()?)
        } else {
            let word = rest
                .split(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c))
                .next()
                .unwrap_or_default();
            self.at += word.len();
            match word {
                "null" => Datum::Null,
                "true" | "false" => Datum::Bool(word == "true"),
                _ => Datum::number(word).ok_or_else(|| self.error("expected a value"))?,
            }
        };
        Ok((Node::new(start..self.at, Style::Flow, children), meaning))
    }

    fn string(&mut self) -> Result<String, EditError> {
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
        let string = strings
            .next()
            .and_then(Result::ok)
            .ok_or_else(|| self.error("expected a string in double quotes"))?;
        self.at += strings.byte_offset();
        Ok(string)
    }

    fn separator(&mut self, close: char) -> Result<(), EditError> {
        if self.take(',') || self.rest().starts_with(close) {
            Ok(())
        } else {
            Err(self.error(&format!("expected `,` or `{close}`")))
        }
    }

    fn map(&mut self, depth: usize, children: &mut Vec<Child>) -> Result<Datum, EditError> {
        let mut entries = IndexMap::new();
        while !self.take('}') {
            let (start, key) = (self.at, self.string()?);
            let lead = start..self.at;
            if entries.contains_key(&key) {
                return Err(self.error("this key is given twice"));
            } else if !self.take(':') {
                return Err(self.error("expected `:`"));
            }
            let (value, meaning) = self.value(depth + 1)?;
            entries.insert(key.clone(), meaning);
            children.push(Child {
                segment: Segment::Key(key),
                lead,
                value,
            });
            self.separator('}')?;
        }
        Ok(Datum::Map(entries))
    }

    fn list(&mut self, depth: usize, children: &mut Vec<Child>) -> Result<Datum, EditError> {
        let mut items = Vec::new();
        while !self.take(']') {
            let (value, meaning) = self.value(depth + 1)?;
            children.push(Child {
                segment: Segment::Index(items.len()),
                lead: value.span.start..value.span.start,
                value,
            });
            items.push(meaning);
            self.separator(']')?;
        }
        Ok(Datum::List(items))
    }
}
