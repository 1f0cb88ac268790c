//! TOML. Dates and times are read as strings.

use std::ops::Range;

use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Span};
use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, Table, TableLike};

use super::output::{Datum, check_size, portable_decimal};
use super::{DataError, Entries, Entry, ListBuilder, Node, Reader};

impl Reader<'_> {
    pub fn toml(&self) -> Result<Node, Diagnostic> {
        let document = Document::parse(self.source.text.as_str()).map_err(|error| {
            self.error(
                error.span().unwrap_or(0..0),
                format!("invalid TOML: {}", error.message().trim_end()),
            )
        })?;
        self.toml_table(document.as_table(), self.source.span(0..0))
    }

    /// Tables that only a dotted name implies have no place of their own.
    fn place(&self, range: Option<Range<usize>>, around: Span) -> Span {
        range.map_or(around, |range| self.source.span(range))
    }

    fn toml_table(&self, table: &dyn TableLike, span: Span) -> Result<Node, Diagnostic> {
        let mut entries = Entries::new();
        for (name, item) in table.iter() {
            let key = self.place(table.key(name).and_then(toml_edit::Key::span), span);
            let node = match item {
                Item::None => continue,
                Item::Value(value) => self.toml_value(value, key)?,
                Item::Table(table) => self.toml_table(table, key)?,
                Item::ArrayOfTables(tables) => {
                    let mut list = ListBuilder::default();
                    tables
                        .iter()
                        .try_for_each(|table| list.push(self.toml_table(table, key)?))?;
                    list.finish(key)
                }
            };
            entries.insert(name.into(), Entry { key, node });
        }
        Node::map(span, entries)
    }

    fn toml_value(&self, value: &toml_edit::Value, around: Span) -> Result<Node, Diagnostic> {
        let span = self.place(value.span(), around);
        let written = self.source.text.get(span.range()).unwrap_or_default();
        Ok(match value {
            toml_edit::Value::String(text) => self.text(span, text.value()),
            toml_edit::Value::Integer(number) => self.literal(span, Value::Int(*number.value())),
            toml_edit::Value::Float(_) => {
                self.literal(span, Value::Decimal(written.replace('_', "").into()))
            }
            toml_edit::Value::Boolean(value) => self.literal(span, Value::Bool(*value.value())),
            toml_edit::Value::Datetime(_) => self.literal(span, written.into()),
            toml_edit::Value::InlineTable(table) => self.toml_table(table, span)?,
            toml_edit::Value::Array(items) => {
                let mut list = ListBuilder::default();
                items
                    .iter()
                    .try_for_each(|item| list.push(self.toml_value(item, span)?))?;
                list.finish(span)
            }
        })
    }
}

/// TOML has no null, so a key whose value is null is left out.
pub fn to_toml(value: &Value) -> Result<String, DataError> {
    check_size(value)?;
    let Datum::Map(entries) = Datum::of(value)? else {
        return Err(DataError::new("a TOML document must be a map"));
    };
    Ok(DocumentMut::from(table(entries)?).to_string())
}

fn table(entries: &Map) -> Result<Table, DataError> {
    let mut result = Table::new();
    for (key, value) in entries {
        let item = match Datum::of(value)? {
            Datum::Null => continue,
            Datum::Map(entries) => Item::Table(table(entries)?),
            Datum::List(items)
                if !items.is_empty() && items.iter().all(|item| item.as_map().is_some()) =>
            {
                Item::ArrayOfTables(
                    items
                        .iter()
                        .filter_map(Value::as_map)
                        .map(table)
                        .collect::<Result<_, _>>()?,
                )
            }
            _ => Item::Value(inline(value)?),
        };
        result.insert(key, item);
    }
    result.set_implicit(!result.is_empty());
    Ok(result)
}

fn inline(value: &Value) -> Result<toml_edit::Value, DataError> {
    Ok(match Datum::of(value)? {
        Datum::Null => return Err(DataError::new("TOML cannot hold a null in a list")),
        Datum::Bool(value) => value.into(),
        Datum::Int(value) => value.into(),
        Datum::Decimal(text) => portable_decimal(text)
            .unwrap_or_else(|| text.to_lowercase().replace('.', ""))
            .parse()
            .map_err(|_| DataError::new("a number in it is too large for TOML"))?,
        Datum::Text(text) => text.as_ref().into(),
        Datum::List(items) => items
            .iter()
            .map(inline)
            .collect::<Result<Array, _>>()?
            .into(),
        Datum::Map(entries) => {
            let given = entries
                .iter()
                .filter(|(_, value)| *value.exposed() != Value::Null);
            given
                .map(|(key, value)| Ok((&**key, inline(value)?)))
                .collect::<Result<InlineTable, DataError>>()?
                .into()
        }
    })
}
