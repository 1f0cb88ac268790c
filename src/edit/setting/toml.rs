//! Edits of a TOML document. Values are replaced and removed in the text; toml_edit finds the place for new ones.

use std::ops::Range;

use toml_edit::{Document, DocumentMut, InlineTable, Item, Table, Value};

use super::datum::Decimal;
use super::{Datum, Format, Segment, Syntax};
use crate::edit::EditError;
use crate::edit::lines::{self, line_at, lines, splice};

pub struct Toml;

impl Syntax for Toml {
    fn read(&self, text: &str) -> Result<Datum, EditError> {
        match Document::parse(text) {
            Ok(document) => Ok(meaning(document.as_item())),
            Err(error) => Err(Format::Toml.error(text, error.span().map_or(0, |span| span.start), error.message())),
        }
    }

    fn replace(&self, text: &str, path: &[Segment], value: &Datum) -> Option<String> {
        let document = Document::parse(text).ok()?;
        let old = at(document.as_item(), path)?;
        match (old.is_value(), path.split_last()?) {
            (true, _) => Some(splice(text, old.span()?, value_of(value)?.to_string().trim())),
            (false, (Segment::Key(key), parent)) => self.insert(&self.remove(text, parent, key)?, parent, key, value),
            (false, (Segment::Index(_), _)) => None,
        }
    }

    fn insert(&self, text: &str, parent: &[Segment], key: &str, value: &Datum) -> Option<String> {
        let mut document: DocumentMut = text.parse().ok()?;
        if document.is_empty() {
            let mut fresh = DocumentMut::new();
            fresh.insert(key, item_of(value)?);
            return Some(lines::insert_lines(text, text.len(), &fresh.to_string()));
        }
        let before = document.to_string();
        match (at_mut(document.as_item_mut(), parent), parent.split_last()) {
            (Some(Item::Table(table)), _) => add_to_table(table, key, value)?,
            (Some(Item::Value(Value::InlineTable(table))), _) => add_to_inline_table(table, key, value)?,
            // The table was only implied by the key that is being replaced.
            (None, Some((Segment::Key(name), above))) => {
                return self.insert(text, above, name, &Datum::single(key, value));
            }
            _ => return None,
        }
        transfer(text, &before, &document.to_string())
    }

    fn remove(&self, text: &str, parent: &[Segment], key: &str) -> Option<String> {
        let document = Document::parse(text).ok()?;
        if let Item::Table(table) = at(document.as_item(), parent)? {
            let mut spans = Vec::new();
            collect_spans(table.get(key)?, &mut spans);
            spans.sort_by_key(|span| span.start);
            let whole_lines =
                spans.into_iter().map(|span| line_at(text, span.start).start..line_at(text, span.end).next);
            return Some(lines::remove(text, whole_lines));
        }
        let mut document = document.into_mut();
        let before = document.to_string();
        let table = at_mut(document.as_item_mut(), parent)?.as_inline_table_mut()?;
        let was_last = table.iter().last().is_some_and(|(last, _)| last == key);
        let removed = table.remove(key)?;
        // The blank before the closing brace belongs to the last value.
        if let Some(((_, last), suffix)) = table.iter_mut().last().zip(removed.decor().suffix()).filter(|_| was_last) {
            last.decor_mut().set_suffix(suffix.clone());
        }
        transfer(text, &before, &document.to_string())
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
        let header = table.span().filter(|_| !table.is_implicit() && !table.is_dotted());
        spans.extend(header.map(|span| span.start..span.start));
        table.iter().for_each(|(_, item)| collect_spans(item, spans));
    };
    match item {
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().for_each(of_table),
        _ => spans.extend(item.span()),
    }
}

fn add_to_table(table: &mut Table, key: &str, value: &Datum) -> Option<()> {
    let item = if table.is_dotted() { Item::Value(value_of(value)?) } else { item_of(value)? };
    let sibling = table.iter().filter(|(_, item)| item.is_value()).last().and_then(|(key, _)| table.key(key));
    let prefix = sibling.and_then(|key| key.leaf_decor().prefix()?.as_str()).filter(|_| item.is_value());
    let indentation = prefix.and_then(|prefix| prefix.rsplit('\n').next()).unwrap_or_default().to_owned();
    table.insert(key, item);
    table.key_mut(key)?.leaf_decor_mut().set_prefix(indentation);
    Some(())
}

fn add_to_inline_table(table: &mut InlineTable, key: &str, value: &Datum) -> Option<()> {
    let mut value = value_of(value)?;
    if let Some((_, last)) = table.iter_mut().last() {
        let suffix = last.decor().suffix().cloned().unwrap_or_default();
        last.decor_mut().set_suffix("");
        value.decor_mut().set_suffix(suffix);
    }
    table.insert(key, value);
    Some(())
}

/// Makes in `text` the change between two printings of it. Printing alone would alter line endings and regroup keys.
fn transfer(text: &str, before: &str, after: &str) -> Option<String> {
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let (old_rest, new_rest) = (old.get(head..)?, new.get(head..)?);
    let tail = old_rest.iter().rev().zip(new_rest.iter().rev()).take_while(|(old, new)| old == new).count();
    let (removed, added) = (old_rest.get(..old_rest.len() - tail)?, new_rest.get(..new_rest.len() - tail)?);
    if !text.lines().skip(head).take(removed.len()).eq(removed.iter().copied()) {
        return None;
    }
    let offset = |line: usize| lines(text).nth(line).map_or(text.len(), |line| line.start);
    let added: String = added.iter().map(|line| format!("{line}\n")).collect();
    let (start, end) = (offset(head), offset(head + removed.len()));
    Some(if start == end { lines::insert_lines(text, start, &added) } else { splice(text, start..end, &added) })
}

fn meaning(item: &Item) -> Datum {
    let of_table =
        |table: &Table| Datum::Map(table.iter().map(|(key, item)| (key.to_owned(), meaning(item))).collect());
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
        Value::Float(number) => Datum::Decimal(Decimal(number.value().to_string())),
        Value::Boolean(value) => Datum::Bool(*value.value()),
        Value::Datetime(time) => Datum::Other(time.value().to_string()),
        Value::Array(items) => Datum::List(items.iter().map(meaning_of_value).collect()),
        Value::InlineTable(table) => {
            Datum::Map(table.iter().map(|(key, value)| (key.to_owned(), meaning_of_value(value))).collect())
        }
    }
}

/// A map becomes a table with a header, unless it only holds other tables.
fn item_of(datum: &Datum) -> Option<Item> {
    let Datum::Map(entries) = datum else { return value_of(datum).map(Item::Value) };
    let mut table = Table::new();
    table.set_implicit(!entries.is_empty());
    for (key, value) in entries {
        table.insert(key, item_of(value)?);
    }
    Some(Item::Table(table))
}

pub fn value_of(datum: &Datum) -> Option<Value> {
    match datum {
        Datum::List(items) => items.iter().map(value_of).collect::<Option<_>>().map(Value::Array),
        Datum::Map(entries) => entries
            .iter()
            .map(|(key, value)| Some((key, value_of(value)?)))
            .collect::<Option<_>>()
            .map(Value::InlineTable),
        // A string stays on one line, so that the file's line endings cannot become part of it.
        _ => datum.inline(|text| super::json::quote(text).replace('\x7f', "\\u007f")).parse().ok(),
    }
}
