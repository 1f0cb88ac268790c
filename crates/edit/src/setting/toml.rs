//! Edits of a TOML document. Values are replaced and removed in the text; toml_edit finds the place for new ones.

use std::ops::Range;

use toml_edit::{Document, DocumentMut, InlineTable, Item, RawString, Table, Value};

use super::datum::Decimal;
use super::tree::{Entries, Keys, Path, Syntax};
use super::{Datum, Format, Segment};
use crate::EditError;
use crate::lines::{self, line_at, lines, slice, splice};

pub struct Toml;

impl Syntax for Toml {
    fn read(&self, text: &str) -> Result<Datum, EditError> {
        match Document::parse(text) {
            Ok(document) => Ok(meaning(document.as_item())),
            Err(error) => Err(EditError::syntax(
                Format::Toml,
                text,
                error.span().map_or(0, |span| span.start),
                error.message(),
            )),
        }
    }

    fn replace(&self, text: &str, changes: &[(Path, &Datum)]) -> Option<String> {
        let document = Document::parse(text).ok()?;
        let (mut splices, mut tables) = (Vec::new(), Vec::new());
        for (path, value) in changes {
            let old = at(document.as_item(), path)?;
            match (old.is_value(), path.split_last()?) {
                (true, _) => splices.push(splice(
                    text,
                    old.span()?,
                    value_of(value)?.to_string().trim(),
                )),
                (false, (Segment::Key(key), parent)) => {
                    tables.push((parent, Keys::from([key.clone()]), key, *value))
                }
                (false, (Segment::Index(_), _)) => return None,
            }
        }
        let text = lines::apply(text, splices)?;
        if tables.is_empty() {
            return Some(text);
        }
        // A table with a header cannot become a value where it stands.
        let removals: Vec<_> = tables
            .iter()
            .map(|(parent, keys, ..)| (*parent, keys))
            .collect();
        let additions = tables
            .iter()
            .map(|&(parent, _, key, value)| (parent, [(key.clone(), value.clone())].into()));
        self.insert(
            &self.remove(&text, &removals)?,
            &additions.collect::<Vec<_>>(),
        )
    }

    fn insert(&self, text: &str, changes: &[(Path, Entries)]) -> Option<String> {
        let mut document: DocumentMut = text.parse().ok()?;
        if document.is_empty() {
            // New keys go below the comments that are there.
            let mut fresh = DocumentMut::new();
            changes
                .iter()
                .try_for_each(|(parent, entries)| add(fresh.as_item_mut(), parent, entries))?;
            return lines::apply(
                text,
                [lines::insert_lines(text, text.len(), &fresh.to_string())],
            );
        }
        let before = document.to_string();
        changes
            .iter()
            .try_for_each(|(parent, entries)| add(document.as_item_mut(), parent, entries))?;
        transfer(text, &before, &document.to_string())
    }

    fn remove(&self, text: &str, changes: &[(Path, &Keys)]) -> Option<String> {
        let document = Document::parse(text).ok()?;
        let (mut spans, mut inline) = (Vec::new(), Vec::new());
        for (parent, keys) in changes {
            match at(document.as_item(), parent)? {
                Item::Table(table) => {
                    keys.iter()
                        .filter_map(|key| table.get(key))
                        .for_each(|item| collect_spans(item, &mut spans));
                }
                _ => inline.push((parent, keys)),
            }
        }
        spans.sort_by_key(|span| span.start);
        let whole_lines = spans
            .into_iter()
            .map(|span| line_at(text, span.start).start..line_at(text, span.end).next);
        let text = lines::remove(text, whole_lines);
        if inline.is_empty() {
            return Some(text);
        }
        let mut document: DocumentMut = text.parse().ok()?;
        let before = document.to_string();
        for (parent, keys) in inline {
            remove_from_inline_table(
                at_mut(document.as_item_mut(), parent)?.as_inline_table_mut()?,
                keys,
            )?;
        }
        transfer(&text, &before, &document.to_string())
    }

    fn spans(&self, text: &str, paths: &[Path]) -> Option<Vec<Option<Range<usize>>>> {
        let document = Document::parse(text).ok()?;
        let span = |path: &Path| {
            let mut spans = Vec::new();
            collect_spans(at(document.as_item(), path)?, &mut spans);
            spans
                .into_iter()
                .reduce(|all, span| all.start.min(span.start)..all.end.max(span.end))
        };
        Some(paths.iter().map(span).collect())
    }
}

fn at<'a>(root: &'a Item, path: &[Segment]) -> Option<&'a Item> {
    path.iter().try_fold(root, |item, segment| match segment {
        Segment::Key(key) => item.get(key),
        Segment::Index(index) => item.get(index),
    })
}

fn at_mut<'a>(root: &'a mut Item, path: &[Segment]) -> Option<&'a mut Item> {
    path.iter().try_fold(root, |item, segment| match segment {
        Segment::Key(key) => item.as_table_like_mut()?.get_mut(key),
        Segment::Index(index) => item.get_mut(index),
    })
}

/// Of every header and value that makes up the item.
fn collect_spans(item: &Item, spans: &mut Vec<Range<usize>>) {
    let mut of_table = |table: &Table| {
        if !table.is_implicit() && !table.is_dotted() {
            spans.extend(table.span().map(|header| header.start..header.start));
        }
        table
            .iter()
            .for_each(|(_, item)| collect_spans(item, spans));
    };
    match item {
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().for_each(of_table),
        _ => spans.extend(item.span()),
    }
}

fn add(root: &mut Item, parent: Path, entries: &Entries) -> Option<()> {
    match (at_mut(root, parent), parent.split_last()) {
        (Some(Item::Table(table)), _) => add_to_table(table, entries),
        (Some(Item::Value(Value::InlineTable(table))), _) => add_to_inline_table(table, entries),
        // The table was only implied by the key that is being replaced.
        (None, Some((Segment::Key(name), above))) => add(
            root,
            above,
            &[(name.clone(), Datum::Map(entries.clone()))].into(),
        ),
        _ => None,
    }
}

fn add_to_table(table: &mut Table, entries: &Entries) -> Option<()> {
    let sibling = table
        .iter()
        .filter(|(_, item)| item.is_value())
        .last()
        .and_then(|(key, _)| table.key(key));
    let prefix = sibling.and_then(|key| key.leaf_decor().prefix()?.as_str());
    let indentation = prefix
        .and_then(|prefix| prefix.rsplit('\n').next())
        .unwrap_or_default()
        .to_owned();
    for (key, value) in entries {
        let item = if table.is_dotted() {
            Item::Value(value_of(value)?)
        } else {
            item_of(value)?
        };
        let prefix = if item.is_value() {
            indentation.as_str()
        } else {
            ""
        };
        table.insert(key, item);
        table.key_mut(key)?.leaf_decor_mut().set_prefix(prefix);
    }
    Some(())
}

fn add_to_inline_table(table: &mut InlineTable, entries: &Entries) -> Option<()> {
    let padding = table.iter_mut().last().map(|(_, last)| {
        let suffix = last.decor().suffix().cloned().unwrap_or_default();
        last.decor_mut().set_suffix("");
        suffix
    });
    for (key, value) in entries {
        table.insert(key, value_of(value)?);
    }
    pad(table, padding);
    Some(())
}

fn remove_from_inline_table(table: &mut InlineTable, keys: &Keys) -> Option<()> {
    let padding = table.iter().last()?.1.decor().suffix().cloned();
    table.retain(|key, _| !keys.contains(key));
    pad(table, padding);
    Some(())
}

/// The blank before the closing brace belongs to the last value.
fn pad(table: &mut InlineTable, padding: Option<RawString>) {
    if let Some(((_, last), padding)) = table.iter_mut().last().zip(padding) {
        last.decor_mut().set_suffix(padding);
    }
}

/// Makes in `text` the change between two printings of it. Printing alone would alter line endings and regroup keys.
fn transfer(text: &str, before: &str, after: &str) -> Option<String> {
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let head = old
        .iter()
        .zip(&new)
        .take_while(|(old, new)| old == new)
        .count();
    let (old_rest, new_rest) = (old.get(head..)?, new.get(head..)?);
    let tail = old_rest
        .iter()
        .rev()
        .zip(new_rest.iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    let (removed, added) = (
        old_rest.get(..old_rest.len() - tail)?,
        new_rest.get(..new_rest.len() - tail)?,
    );
    if !text
        .lines()
        .skip(head)
        .take(removed.len())
        .eq(removed.iter().copied())
    {
        return None;
    }
    let offset = |line: usize| lines(text).nth(line).map_or(text.len(), |line| line.start);
    let added: String = added.iter().map(|line| format!("{line}\n")).collect();
    let (start, end) = (offset(head), offset(head + removed.len()));
    // The lines between two changes must keep their endings.
    let ending = lines::ending_near(text, start);
    let is_uniform = lines(slice(text, start..end))
        .all(|line| [0, ending.len()].contains(&(line.next - line.end())));
    match removed.len() {
        0 => lines::apply(text, [lines::insert_lines(text, start, &added)]),
        2.. if !is_uniform => None,
        _ => lines::apply(text, [splice(text, start..end, &added)]),
    }
}

fn meaning(item: &Item) -> Datum {
    let of_table = |table: &Table| {
        Datum::Map(
            table
                .iter()
                .map(|(key, item)| (key.to_owned(), meaning(item)))
                .collect(),
        )
    };
    match item {
        Item::None => Datum::Null,
        Item::Value(value) => meaning_of_value(value),
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => Datum::List(tables.iter().map(of_table).collect()),
    }
}

fn meaning_of_value(value: &Value) -> Datum {
    match value {
        Value::String(text) => Datum::Text(text.value().clone()),
        Value::Integer(number) => Datum::Int(*number.value()),
        Value::Float(number) => Datum::Decimal(Decimal(format!("{:?}", number.value()))),
        Value::Boolean(value) => Datum::Bool(*value.value()),
        Value::Datetime(time) => Datum::Other(time.value().to_string()),
        Value::Array(items) => Datum::List(items.iter().map(meaning_of_value).collect()),
        Value::InlineTable(table) => Datum::Map(
            table
                .iter()
                .map(|(key, value)| (key.to_owned(), meaning_of_value(value)))
                .collect(),
        ),
    }
}

/// A map becomes a table with a header, unless it only holds other tables.
fn item_of(datum: &Datum) -> Option<Item> {
    let Datum::Map(entries) = datum else {
        return value_of(datum).map(Item::Value);
    };
    let mut table = Table::new();
    table.set_implicit(!entries.is_empty());
    for (key, value) in entries {
        table.insert(key, item_of(value)?);
    }
    Some(Item::Table(table))
}

pub fn value_of(datum: &Datum) -> Option<Value> {
    match datum {
        Datum::List(items) => items
            .iter()
            .map(value_of)
            .collect::<Option<_>>()
            .map(Value::Array),
        Datum::Map(entries) => entries
            .iter()
            .map(|(key, value)| Some((key, value_of(value)?)))
            .collect::<Option<_>>()
            .map(Value::InlineTable),
        // A string stays on one line, so that the file's line endings cannot become part of it.
        _ => datum
            .inline(|text| super::json::quote(text).replace('\x7f', "\\u007f"))
            .parse()
            .ok(),
    }
}
