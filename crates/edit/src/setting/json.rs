//! JSON, with the comments and trailing commas that editors' settings files have.
//!
//! Changes are spliced into the text. The parser's own editable tree would reformat the map around a new key, and reads
//! the whole map for each key.

use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use kst_core::limits;

use super::node::{Child, Node, Style};
use super::tree::{Entries, Keys, Path, Syntax};
use super::{Datum, Format, Segment, flow};
use crate::EditError;
use crate::lines::{self, Splice, indentation, line_at, slice, splice};

const TOO_DEEP: &str = "it is nested more than 128 deep";
const NO_VALUE: &str = "expected a value";

const WITHOUT_JSON5: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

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
                .map(|last| slice(text, last.key_span.end..last.value.span.start));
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

/// None for a text with no value.
fn parse(text: &str) -> Result<Option<(Node, Datum)>, EditError> {
    match parse_to_ast(text, &CollectOptions::default(), &WITHOUT_JSON5) {
        Ok(parsed) => parsed.value.map(|root| convert(text, root, 0)).transpose(),
        Err(found) => Err(error(text, found.range().start, &problem(found.kind()))),
    }
}

fn convert(text: &str, value: Value, depth: usize) -> Result<(Node, Datum), EditError> {
    let span = value.start()..value.end();
    if depth > limits::NESTING {
        return Err(error(text, span.start, TOO_DEEP));
    }
    let mut children = Vec::new();
    let meaning = match value {
        Value::NullKeyword(_) => Datum::Null,
        Value::BooleanLit(literal) => Datum::Bool(literal.value),
        Value::StringLit(literal) => Datum::Text(literal.value.into_owned()),
        Value::NumberLit(literal) => {
            Datum::number(literal.value).ok_or_else(|| error(text, span.start, NO_VALUE))?
        }
        Value::Array(list) => {
            let mut items = Vec::new();
            for item in list.elements {
                let (value, meaning) = convert(text, item, depth + 1)?;
                let key_span = value.span.start..value.span.start;
                children.push(Child {
                    segment: Segment::Index(items.len()),
                    key_span,
                    value,
                });
                items.push(meaning);
            }
            Datum::List(items)
        }
        Value::Object(map) => {
            let mut entries = Entries::new();
            for entry in map.properties {
                let key_span = entry.name.start()..entry.name.end();
                let key = entry.name.into_string();
                let (value, meaning) = convert(text, entry.value, depth + 1)?;
                if entries.insert(key.clone(), meaning).is_some() {
                    return Err(error(text, key_span.start, "this key is given twice"));
                }
                children.push(Child {
                    segment: Segment::Key(key),
                    key_span,
                    value,
                });
            }
            Datum::Map(entries)
        }
    };
    Ok((Node::new(span, Style::Flow, children), meaning))
}

fn problem(kind: &ParseErrorKind) -> String {
    use ParseErrorKind as Kind;
    match kind {
        Kind::NestingDepthExceeded => TOO_DEEP.to_owned(),
        Kind::UnexpectedCloseBrace | Kind::UnexpectedCloseBracket | Kind::UnexpectedWord => {
            NO_VALUE.to_owned()
        }
        // The parser's own message may quote the string.
        Kind::String(_) => "expected a string in double quotes".to_owned(),
        _ => kind.to_string().to_lowercase(),
    }
}

fn error(text: &str, offset: usize, problem: &str) -> EditError {
    EditError::syntax(Format::Json, text, offset, problem)
}
