//! JSON. serde_json judges the syntax; the walk here keeps what it would lose: places, decimals and repeated keys.

use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Span, limits};
use serde::de::IgnoredAny;

use super::output::{Datum, check_size, portable_decimal};
use super::reader::insert_once;
use super::{DataError, Entries, Entry, ListBuilder, Node, Reader};

impl Reader<'_> {
    pub fn json(&self) -> Result<Node, Diagnostic> {
        let text = &self.source.text;
        if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            let line = self
                .source
                .line_starts()
                .get(error.line().saturating_sub(1))
                .copied()
                .unwrap_or(0);
            let at = text.floor_char_boundary(line + error.column().saturating_sub(1));
            return Err(self.error(at..at, invalid(&error)));
        }
        Walk {
            reader: self,
            at: 0,
        }
        .node(0)
        .and_then(|node| self.document(node))
    }
}

fn invalid(error: &serde_json::Error) -> String {
    format!(
        "invalid JSON: {}",
        error
            .to_string()
            .split(" at line ")
            .next()
            .unwrap_or_default()
    )
}

/// A position in text that is known to be JSON.
struct Walk<'a> {
    reader: &'a Reader<'a>,
    at: usize,
}

impl<'a> Walk<'a> {
    fn rest(&self) -> &'a str {
        self.reader.source.text.get(self.at..).unwrap_or_default()
    }

    /// Moves to the next value or closing bracket, and gives its first byte.
    fn next(&mut self) -> Option<u8> {
        self.at += self
            .rest()
            .bytes()
            .take_while(|byte| b" \t\r\n,:".contains(byte))
            .count();
        self.rest().bytes().next()
    }

    fn advance(&mut self, length: usize) -> Span {
        self.at += length;
        self.reader.source.span(self.at - length..self.at)
    }

    fn string(&mut self) -> Result<(Span, String), Diagnostic> {
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
        let text = strings
            .next()
            .transpose()
            .map_err(|error| self.reader.error(self.at..self.at, invalid(&error)))?;
        Ok((
            self.advance(strings.byte_offset()),
            text.unwrap_or_default(),
        ))
    }

    fn node(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        match self.next() {
            Some(b'[' | b'{') if depth >= limits::NESTING => Err(Node::too_deep(self.advance(1))),
            Some(b'[') => {
                let (start, mut list) = (self.advance(1), ListBuilder::default());
                while self.next().is_some_and(|byte| byte != b']') {
                    list.push(self.node(depth + 1)?)?;
                }
                Ok(list.finish(start.to(self.advance(1))))
            }
            Some(b'{') => self.object(depth),
            Some(b'"') => self
                .string()
                .map(|(span, text)| self.reader.text(span, &text)),
            _ => {
                let word = self
                    .rest()
                    .split([' ', '\t', '\r', '\n', ',', ']', '}'])
                    .next()
                    .unwrap_or_default();
                let value = match word {
                    "null" => Value::Null,
                    "true" => true.into(),
                    "false" => false.into(),
                    _ => word
                        .parse()
                        .map_or_else(|_| Value::Decimal(word.into()), Value::Int),
                };
                Ok(self.reader.literal(self.advance(word.len()), value))
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let (start, mut entries) = (self.advance(1), Entries::new());
        while self.next() == Some(b'"') {
            let (key, name) = self.string()?;
            // How Ansible writes its YAML tags in JSON.
            let is_tag = self.reader.dialect.is_variables()
                && matches!(&*name, "__ansible_vault" | "__ansible_unsafe");
            let node = if is_tag && self.next() == Some(b'"') {
                let (span, text) = self.string()?;
                let node = match &*name {
                    "__ansible_vault" => self.reader.vault(span, &text),
                    _ => self.reader.literal(span, text.into()),
                };
                if entries.is_empty() && self.next() == Some(b'}') {
                    self.advance(1);
                    return Ok(node);
                }
                node
            } else {
                self.node(depth + 1)?
            };
            insert_once(&mut entries, name.into(), Entry { key, node })?;
        }
        Node::map(start.to(self.advance(1)), entries)
    }
}

/// On one line, without spaces or a final newline.
pub fn to_json(value: &Value) -> Result<String, DataError> {
    check_size(value)?;
    let mut text = String::new();
    write(value, &mut text)?;
    Ok(text)
}

fn write(value: &Value, out: &mut String) -> Result<(), DataError> {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    match Datum::of(value)? {
        Datum::Null => out.push_str("null"),
        Datum::Bool(value) => out.push_str(&value.to_string()),
        Datum::Int(value) => out.push_str(&value.to_string()),
        Datum::Decimal(text) => out.push_str(&portable_decimal(text).ok_or_else(no_such_number)?),
        Datum::Text(text) => out.push_str(&quoted(&text)),
        Datum::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                write(item, out)?;
            }
            out.push(']');
        }
        Datum::Map(entries) => {
            out.push('{');
            for (index, (key, item)) in entries.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                out.push_str(&quoted(key));
                out.push(':');
                write(item, out)?;
            }
            out.push('}');
        }
    }
    Ok(())
}

fn no_such_number() -> DataError {
    DataError::new("JSON cannot hold infinity or not-a-number")
}

/// Looks through secrets. Fails on what is no data: references, and unknown or unusable values.
pub fn to_serde(value: &Value) -> Result<serde_json::Value, DataError> {
    check_size(value)?;
    convert(value)
}

fn convert(value: &Value) -> Result<serde_json::Value, DataError> {
    Ok(match Datum::of(value)? {
        Datum::Null => serde_json::Value::Null,
        Datum::Bool(value) => value.into(),
        Datum::Int(value) => value.into(),
        Datum::Decimal(text) => portable_decimal(text)
            .and_then(|text| text.parse().ok())
            .ok_or_else(no_such_number)?,
        Datum::Text(text) => text.into(),
        Datum::List(items) => items.iter().map(convert).collect::<Result<_, _>>()?,
        Datum::Map(entries) => entries
            .iter()
            .map(|(key, item)| Ok((&**key, convert(item)?)))
            .collect::<Result<_, DataError>>()?,
    })
}

pub fn from_serde(json: &serde_json::Value) -> Value {
    match json {
        serde_json::Value::Null => Value::Null,
        serde_json::Value::Bool(value) => Value::Bool(*value),
        serde_json::Value::Number(number) => number
            .as_i64()
            .map_or_else(|| Value::Decimal(number.to_string().into()), Value::Int),
        serde_json::Value::String(text) => text.as_str().into(),
        serde_json::Value::Array(items) => items.iter().map(from_serde).collect(),
        serde_json::Value::Object(entries) => entries
            .iter()
            .map(|(key, item)| (key.as_str().into(), from_serde(item)))
            .collect::<Map>()
            .into(),
    }
}
