//! The meaning of a YAML document and the place of each value, from the parser's events.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use kst_core::limits;
use kst_data::yaml::quoting::closing_quote;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::scalar;
use crate::EditError;
use crate::lines::{from, lines, slice};
use crate::setting::node::{Child, Node, Style};
use crate::setting::{Datum, Format, Segment};

/// How much anchors and aliases may copy, counting a value as its bytes plus a fixed share.
const COPIED_BYTES: usize = 64 << 20;
const BYTES_PER_VALUE: usize = 64;

/// None for a text with no value.
pub fn parse(text: &str) -> Result<Option<(Node, Datum)>, EditError> {
    let wide = (1..)
        .zip(text.char_indices())
        .filter(|(_, (_, c))| !c.is_ascii());
    let mut reader = Reader {
        text,
        events: Parser::new_from_str(text),
        wide: wide
            .map(|(count, (at, c))| (count, at + c.len_utf8()))
            .collect(),
        anchors: HashMap::new(),
        copied: 0,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (Event::Scalar(text, ScalarStyle::Plain, ..), _) if text.is_empty() => {}
            _ if root.is_some() => {
                return Err(EditError::Unsafe("it holds several YAML documents"));
            }
            event => root = Some(reader.value(event, 0, 0)?),
        }
    }
}

/// Just past the colon that follows a key.
pub fn after_colon(text: &str, key_end: usize) -> usize {
    from(text, key_end)
        .trim_start()
        .strip_prefix(':')
        .map_or(key_end, |rest| text.len() - rest.len())
}

type Placed<'a> = (Event<'a>, Range<usize>);

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    /// The parser counts characters. Past each one of several bytes: its count, and the offset in bytes.
    wide: Vec<(usize, usize)>,
    anchors: HashMap<usize, Datum>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn offset(&self, characters: usize) -> usize {
        let before = self
            .wide
            .partition_point(|(count, _)| *count <= characters)
            .checked_sub(1);
        let (count, bytes) = before
            .and_then(|index| self.wide.get(index))
            .copied()
            .unwrap_or_default();
        (bytes + characters - count).min(self.text.len())
    }

    fn error(&self, offset: usize, problem: &str) -> EditError {
        EditError::syntax(Format::Yaml, self.text, offset, problem)
    }

    fn next(&mut self) -> Result<Placed<'a>, EditError> {
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((
                event,
                self.offset(span.start.index())..self.offset(span.end.index()),
            )),
            Some(Err(error)) => Err(self.error(self.offset(error.marker().index()), error.info())),
            None => Err(self.error(self.text.len(), "it ends too early")),
        }
    }

    /// `slot` is just past the colon or dash that introduces the value.
    fn value(
        &mut self,
        (event, span): Placed<'a>,
        slot: usize,
        depth: usize,
    ) -> Result<(Node, Datum), EditError> {
        if depth > limits::NESTING {
            return Err(self.error(span.start, "it is nested more than 128 deep"));
        }
        let ((node, meaning), anchor, tag) = match event {
            Event::Alias(anchor) => {
                let meaning = self.anchors.get(&anchor).cloned();
                let meaning = meaning
                    .ok_or_else(|| self.error(span.start, "an alias is inside its own anchor"))?;
                self.count_copy(&meaning, depth)?;
                return Ok((Node::leaf(span), meaning));
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_text = style != ScalarStyle::Plain
                    || tag.as_ref().is_some_and(|tag| tag.suffix == "str");
                let meaning = if is_text {
                    Datum::Text(text.to_string())
                } else {
                    scalar::plain(&text)
                };
                (
                    (self.scalar(&text, style, span, slot), meaning),
                    anchor,
                    tag,
                )
            }
            Event::SequenceStart(anchor, tag) => (self.list(span, slot, depth)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(span, depth)?, anchor, tag),
            _ => return Err(self.error(span.start, "expected a value")),
        };
        let meaning = tagged(meaning, tag.as_deref());
        if anchor != 0 {
            self.count_copy(&meaning, depth)?;
            self.anchors.insert(anchor, meaning.clone());
        }
        Ok((node, meaning))
    }

    fn count_copy(&mut self, datum: &Datum, depth: usize) -> Result<(), EditError> {
        self.copied += BYTES_PER_VALUE;
        match datum {
            _ if self.copied > COPIED_BYTES || depth > limits::NESTING => {
                return Err(EditError::Unsafe(
                    "its aliases expand to more than 64 MiB or 128 levels",
                ));
            }
            Datum::List(items) => items
                .iter()
                .try_for_each(|item| self.count_copy(item, depth + 1))?,
            Datum::Map(entries) => {
                self.copied += entries.keys().map(String::len).sum::<usize>();
                entries
                    .values()
                    .try_for_each(|value| self.count_copy(value, depth + 1))?;
            }
            Datum::Text(text) | Datum::Other(text) => self.copied += text.len(),
            _ => {}
        }
        Ok(())
    }

    /// The parser's spans take in trailing blanks and comments, and an empty value has that of the next token.
    fn scalar(&self, value: &str, style: ScalarStyle, span: Range<usize>, slot: usize) -> Node {
        let trimmed = span.start
            ..span.start
                + slice(self.text, span.clone())
                    .trim_end_matches([' ', '\t', '\r', '\n'])
                    .len();
        match style {
            ScalarStyle::Plain if value.is_empty() => Node::leaf(slot..slot),
            ScalarStyle::Plain => Node::leaf(trimmed),
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
                let closing = closing_quote(from(self.text, span.start));
                Node::leaf(span.start..closing.map_or(self.text.len(), |at| span.start + at + 1))
            }
            ScalarStyle::Literal | ScalarStyle::Folded => {
                let header_end = slot
                    + from(self.text, slot)
                        .find(['|', '>'])
                        .map_or(0, |at| at + 1);
                // Blank lines at the end belong to the value where its header says `+`.
                let kept = value
                    .ends_with("\n\n")
                    .then(|| slice(self.text, 0..span.end).rfind('\n'))
                    .flatten();
                let span = match kept {
                    Some(last_line_end) => span.start..last_line_end,
                    None if value.trim().is_empty() => header_end..header_end,
                    None => trimmed,
                };
                Node::new(span, Style::BlockText, Vec::new())
            }
        }
    }

    fn style(&self, start: &Range<usize>, bracket: char) -> Style {
        if !start.is_empty() && from(self.text, start.start).starts_with(bracket) {
            Style::Flow
        } else {
            Style::Block
        }
    }

    fn list(
        &mut self,
        start: Range<usize>,
        slot: usize,
        depth: usize,
    ) -> Result<(Node, Datum), EditError> {
        let style = self.style(&start, '[');
        let (mut children, mut items) = (Vec::<Child>::new(), Vec::new());
        loop {
            let (event, span) = self.next()?;
            if event == Event::SequenceEnd {
                return Ok((
                    collection(style, start.start..span.start + 1, children),
                    Datum::List(items),
                ));
            }
            let previous_end = children.last().map_or(slot, |child| child.value.span.end);
            let dash = (style == Style::Block)
                .then(|| self.dash_after(previous_end))
                .flatten();
            let key_span = dash.map_or(span.start..span.start, |dash| dash..dash + 1);
            let (value, meaning) = self.value((event, span), key_span.end, depth + 1)?;
            children.push(Child {
                segment: Segment::Index(items.len()),
                key_span,
                value,
            });
            items.push(meaning);
        }
    }

    fn dash_after(&self, offset: usize) -> Option<usize> {
        lines(from(self.text, offset)).find_map(|line| {
            let rest = line.text.trim_start();
            let is_dash = rest
                .strip_prefix('-')
                .is_some_and(|after| after.is_empty() || after.starts_with([' ', '\t']));
            is_dash.then_some(offset + line.end() - rest.len())
        })
    }

    fn map(&mut self, start: Range<usize>, depth: usize) -> Result<(Node, Datum), EditError> {
        let style = self.style(&start, '{');
        let (mut children, mut entries) = (Vec::new(), IndexMap::new());
        let mut merged = None;
        loop {
            let (event, span) = self.next()?;
            let (key, is_merge) = match &event {
                Event::MappingEnd => {
                    merge(&mut entries, merged);
                    return Ok((
                        collection(style, start.start..span.start + 1, children),
                        Datum::Map(entries),
                    ));
                }
                Event::Scalar(key, style, ..) => {
                    (key.to_string(), key == "<<" && *style == ScalarStyle::Plain)
                }
                _ => return Err(EditError::Unsafe("it has a key that is not plain text")),
            };
            let key_span = self
                .value((event, span.clone()), span.start, depth + 1)?
                .0
                .span;
            let event = self.next()?;
            let (value, meaning) =
                self.value(event, after_colon(self.text, key_span.end), depth + 1)?;
            let earlier = if is_merge {
                merged.replace(meaning)
            } else {
                entries.insert(key.clone(), meaning)
            };
            if earlier.is_some() {
                return Err(self.error(key_span.start, "this key is given twice"));
            }
            children.push(Child {
                segment: Segment::Key(key),
                key_span,
                value,
            });
        }
    }
}

/// A block reaches from its first child to its last.
fn collection(style: Style, brackets: Range<usize>, children: Vec<Child>) -> Node {
    let span = match (style, children.first().zip(children.last())) {
        (Style::Block, Some((first, last))) => first.key_span.start..last.value.span.end,
        _ => brackets,
    };
    Node::new(span, style, children)
}

fn merge(entries: &mut IndexMap<String, Datum>, merged: Option<Datum>) {
    match merged {
        Some(Datum::Map(inherited)) => inherited.into_iter().for_each(|(key, value)| {
            entries.entry(key).or_insert(value);
        }),
        Some(Datum::List(maps)) => maps.into_iter().for_each(|map| merge(entries, Some(map))),
        _ => {}
    }
}

/// A program's own tag, such as `!vault`, gives a single value a meaning that kst cannot know.
fn tagged(meaning: Datum, tag: Option<&Tag>) -> Datum {
    match (
        tag.filter(|tag| !tag.is_yaml_core_schema() || tag.suffix == "binary"),
        meaning,
    ) {
        (None, meaning) | (_, meaning @ (Datum::Map(_) | Datum::List(_))) => meaning,
        (Some(tag), meaning) => Datum::Other(format!("{tag} {}", meaning.inline(scalar::quote))),
    }
}
