//! Building nodes from the parser's events.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::value::Value;
use kst_core::{Diagnostic, Span, limits};
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::padded::{Cursor, Padded};
use super::plain::{Plain, classify};
use crate::reader::{insert_once, unusable};
use crate::{Dialect, Entries, Entry, ListBuilder, Node, Reader};

impl Reader<'_> {
    /// The only document; null if there is none.
    pub fn yaml(&self) -> Result<Node, Diagnostic> {
        let mut documents = self.yaml_documents()?.into_iter();
        let first = documents
            .next()
            .unwrap_or_else(|| Node::scalar(self.source.span(0..0), Value::Null));
        match documents.next() {
            Some(second) => Err(Diagnostic::error(
                "a second YAML document starts here, but only one is expected",
            )
            .label(second.span, "the second document")
            .help("remove the `---` above it")),
            None => self.document(first),
        }
    }

    /// Every document that is not empty.
    pub fn yaml_documents(&self) -> Result<Vec<Node>, Diagnostic> {
        // The parser would take it for the end of the text.
        if let Some(at) = self.source.text.find('\0') {
            return Err(self.error(at..at + 1, "invalid YAML: it holds a NUL byte"));
        }
        self.build(&Padded::as_written(&self.source.text))
            .or_else(|error| self.build(&Padded::repaired(&self.source.text).ok_or(error)?))
    }

    fn build(&self, padded: &Padded) -> Result<Vec<Node>, Diagnostic> {
        self.worded_bools.take();
        let mut builder = Builder {
            reader: self,
            parser: Parser::new_from_str(&padded.text),
            padded,
            cursor: Cursor::default(),
            anchors: HashMap::new(),
            merged_keys: 0,
            unsafe_depth: None,
        };
        let mut documents = Vec::new();
        loop {
            match builder.next()? {
                (Event::StreamEnd, _) => {
                    return Node::check_together(&documents).map(|()| documents);
                }
                (Event::DocumentStart(_), _) => {
                    let first = builder.next()?;
                    documents.extend(Some(builder.node(first, 0)?).filter(|node| !node.is_null()));
                }
                _ => {}
            }
        }
    }
}

/// Merging copies entries, where an alias only shares them, so it has a lower limit.
const MERGED_KEYS: usize = limits::ITEMS / 10;

const NO_BREAK_SPACE_HELP: &str =
    "the file holds no-break spaces (U+00A0), as pasted text can; make them spaces";

struct Builder<'a> {
    reader: &'a Reader<'a>,
    parser: Parser<'a, StrInput<'a>>,
    padded: &'a Padded<'a>,
    cursor: Cursor,
    anchors: HashMap<usize, Node>,
    merged_keys: usize,
    /// The depth of the `!unsafe` collection that is being read.
    unsafe_depth: Option<usize>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Diagnostic> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let start = self.cursor.offset(self.padded, span.start);
                Ok((
                    event,
                    self.reader
                        .source
                        .span(start..self.cursor.offset(self.padded, span.end).max(start)),
                ))
            }
            Some(Err(error)) => Err(self.explain(&error)),
            None => Ok((Event::StreamEnd, self.reader.source.span(0..0))),
        }
    }

    fn explain(&mut self, error: &ScanError) -> Diagnostic {
        let at = self.cursor.offset(self.padded, *error.marker());
        // This one message of the parser quotes the text.
        let problem = if error.info().starts_with("unexpected character") {
            "a value cannot start with this character"
        } else {
            error.info()
        };
        let help = match problem {
            "recursion limit exceeded" => return Node::too_deep(self.reader.source.span(at..at)),
            _ if self.reader.source.text.trim_start().starts_with("```") => {
                "remove the Markdown fence around it"
            }
            _ if self.reader.source.text.contains('\u{a0}') => NO_BREAK_SPACE_HELP,
            _ if problem.contains("tab") && !problem.contains("printable") => {
                "indent with spaces, not tabs"
            }
            _ if problem.contains("unknown anchor") => {
                "define the &anchor first, or quote a value that starts with `*`"
            }
            _ if problem.contains("escape") => {
                "in double quotes write `\\\\` for a backslash, or use single quotes"
            }
            _ if problem.contains("quoted scalar") => "check that the quotes are closed",
            _ if problem.contains("flow") || problem == "invalid indentation" => {
                "check that the brackets are closed, and the commas between the items"
            }
            _ => {
                "check the indentation, and quote a value that holds `: ` or starts with punctuation"
            }
        };
        self.reader
            .error(at..at, format!("invalid YAML: {problem}"))
            .help(help)
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, Diagnostic> {
        let (anchor, node) = match event {
            Event::Alias(anchor) => return self.alias(anchor, span),
            Event::Scalar(text, style, anchor, tag) => {
                (anchor, self.scalar(&text, style, tag.as_deref(), span)?)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= limits::NESTING => {
                return Err(Node::too_deep(span));
            }
            Event::SequenceStart(anchor, tag) => (
                anchor,
                self.collection(tag.as_deref(), span, depth, Self::list)?,
            ),
            Event::MappingStart(anchor, tag) => (
                anchor,
                self.collection(tag.as_deref(), span, depth, Self::map)?,
            ),
            _ => {
                return Err(self
                    .reader
                    .error(span.range(), "invalid YAML: a value is missing"));
            }
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&self, anchor: usize, span: Span) -> Result<Node, Diagnostic> {
        let mut node = self.anchors.get(&anchor).cloned().ok_or_else(|| {
            self.reader.error(
                span.range(),
                "this alias is inside the value that it names, which would never end",
            )
        })?;
        node.span = span;
        Ok(node)
    }

    fn collection(
        &mut self,
        tag: Option<&Tag>,
        span: Span,
        depth: usize,
        read: fn(&mut Self, Span, usize) -> Result<Node, Diagnostic>,
    ) -> Result<Node, Diagnostic> {
        let tag = tag.map(tag_name);
        let is_unsafe = tag.as_deref() == Some("!unsafe") && self.reader.dialect.is_variables();
        if is_unsafe {
            self.unsafe_depth.get_or_insert(depth);
        }
        let node = read(self, span, depth)?;
        self.unsafe_depth.take_if(|outer| *outer == depth);
        if is_unsafe || matches!(tag.as_deref(), None | Some("!" | "!!map" | "!!seq")) {
            Ok(node)
        } else {
            self.doubtful(span, unknown_tag(span))
        }
    }

    fn list(&mut self, start: Span, depth: usize) -> Result<Node, Diagnostic> {
        let mut list = if self.reader.dialect == Dialect::Ansible {
            ListBuilder::keeping_places()
        } else {
            ListBuilder::default()
        };
        let (mut end, mut holds_text, mut word) = (start, false, None);
        loop {
            let (event, span) = self.next()?;
            if event == Event::SequenceEnd {
                break;
            }
            let words = self.reader.worded_bools.borrow().len();
            let item = self.node((event, span), depth + 1)?;
            holds_text |= item.value.as_str().is_some();
            if item.value.as_bool().is_some() && self.reader.worded_bools.borrow().len() > words {
                word.get_or_insert(span);
            }
            end = item.span;
            list.push(item)?;
        }
        // `[se, no, dk]` is hardly meant to hold a bool.
        match word {
            Some(word) if holds_text && self.reader.dialect != Dialect::Ansible => {
                self.doubtful(start.to(end), ambiguous(word))
            }
            _ => Ok(list.finish(start.to(end))),
        }
    }

    fn map(&mut self, start: Span, depth: usize) -> Result<Node, Diagnostic> {
        let (mut own, mut inherited, mut end) = (Entries::new(), Entries::new(), start);
        loop {
            let (event, key) = self.next()?;
            let name: Arc<str> = match &event {
                Event::MappingEnd => break,
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => {
                    self.merge(&mut inherited, depth)?;
                    continue;
                }
                // A key is what was written: `80`, `on` and `1.10` are names here.
                Event::Scalar(text, _, anchor, _) => {
                    let name = text.as_ref().into();
                    if *anchor != 0 {
                        self.node((event, key), depth + 1)?;
                    }
                    name
                }
                Event::Alias(anchor) => match self.alias(*anchor, key)?.value.exposed() {
                    Value::String(text) | Value::Decimal(text) => text.clone(),
                    Value::Int(number) => number.to_string().into(),
                    _ => return Err(self.bad_key(key)),
                },
                _ => return Err(self.bad_key(key)),
            };
            if name.starts_with('\u{a0}') && self.reader.source.text.get(key.range()) == Some(&name)
            {
                return Err(self
                    .reader
                    .error(key.range(), "this key is indented with no-break spaces")
                    .help(NO_BREAK_SPACE_HELP));
            }
            let value = self.next()?;
            let node = self.node(value, depth + 1)?;
            end = node.span;
            if self.reader.dialect == Dialect::Ansible {
                own.insert(name, Entry { key, node });
            } else {
                insert_once(&mut own, name, Entry { key, node })?;
            }
        }
        let entries = if inherited.is_empty() {
            own
        } else {
            inherited.into_iter().chain(own).collect()
        };
        Node::map(start.to(end), entries)
    }

    fn bad_key(&self, key: Span) -> Diagnostic {
        self.reader
            .error(key.range(), "a key must be a string, not a list or a map")
            .help(
                "YAML reads a value that starts with `{{` as a map inside a map; put it in quotes",
            )
    }

    /// The value of a `<<` key: a map, or a list of maps of which the earlier win.
    fn merge(&mut self, inherited: &mut Entries, depth: usize) -> Result<(), Diagnostic> {
        let first = self.next()?;
        if !matches!(first.0, Event::SequenceStart(..)) {
            return self.inherit(first, inherited, depth);
        }
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(()),
                item => self.inherit(item, inherited, depth)?,
            }
        }
    }

    fn inherit(
        &mut self,
        event: (Event<'a>, Span),
        inherited: &mut Entries,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let node = self.node(event, depth + 1)?;
        let fail = |message: String| self.reader.error(node.span.range(), message);
        let entries = node
            .entries()
            .ok_or_else(|| fail("`<<` merges only a map or a list of maps".into()))?;
        self.merged_keys += entries.len();
        if self.merged_keys > MERGED_KEYS {
            return Err(fail(format!(
                "`<<` copies more than the limit of {MERGED_KEYS} keys in this file"
            )));
        }
        for (name, entry) in entries {
            inherited
                .entry(name.clone())
                .or_insert_with(|| entry.clone());
        }
        Ok(())
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        span: Span,
    ) -> Result<Node, Diagnostic> {
        let (reader, dialect) = (self.reader, self.reader.dialect);
        let string = || match self.unsafe_depth {
            Some(_) => reader.literal(span, text.into()),
            None => reader.text(span, text),
        };
        let Some(tag) = tag.map(tag_name) else {
            return Ok(
                match if style == ScalarStyle::Plain {
                    classify(text, dialect)
                } else {
                    Plain::Text
                } {
                    Plain::Value(value) => reader.literal(span, value),
                    Plain::Word(value)
                        if matches!(dialect, Dialect::Kubernetes | Dialect::Ansible) =>
                    {
                        reader.literal(span, value.into())
                    }
                    // In capitals it is as likely Norway or Ontario.
                    Plain::Word(_) if dialect.is_variables() && matches!(text, "NO" | "ON") => {
                        unusable(span, ambiguous(span))
                    }
                    Plain::Word(value) if dialect.is_variables() => {
                        reader.worded_bools.borrow_mut().push(span);
                        reader.literal(span, value.into())
                    }
                    Plain::Word(_) | Plain::Text => string(),
                },
            );
        };
        let value = match (&*tag, classify(text, Dialect::Kubernetes)) {
            ("!" | "!!str" | "!!timestamp", _) => return Ok(string()),
            ("!vault" | "!vault-encrypted", _) if dialect.is_variables() => {
                return Ok(reader.vault(span, text));
            }
            ("!unsafe", _) if dialect.is_variables() => text.into(),
            ("!!bool", Plain::Word(value) | Plain::Value(Value::Bool(value))) => value.into(),
            ("!!null", Plain::Value(value @ Value::Null))
            | ("!!int", Plain::Value(value @ Value::Int(_)))
            | ("!!float", Plain::Value(value @ Value::Decimal(_))) => value,
            ("!!float", Plain::Value(Value::Int(number))) => {
                Value::Decimal(format!("{number}.0").into())
            }
            ("!!bool" | "!!null" | "!!int" | "!!float", _) => {
                return Err(reader.error(
                    span.range(),
                    format!("this value does not fit its tag {tag}"),
                ));
            }
            _ => return self.doubtful(span, unknown_tag(span)),
        };
        Ok(reader.literal(span, value))
    }

    /// In a data file, a value that cannot be read truthfully is an error only for those who use it.
    fn doubtful(&self, span: Span, error: Diagnostic) -> Result<Node, Diagnostic> {
        if self.reader.dialect.is_variables() {
            Ok(unusable(span, error))
        } else {
            Err(error)
        }
    }
}

fn tag_name(tag: &Tag) -> String {
    format!("{}{}", tag.handle, tag.suffix).replace("tag:yaml.org,2002:", "!!")
}

fn unknown_tag(span: Span) -> Diagnostic {
    Diagnostic::error("this value has a YAML tag that kst does not know")
        .label(span, "tagged")
        .help("remove the tag, or quote a value that starts with `!`")
}

fn ambiguous(span: Span) -> Diagnostic {
    Diagnostic::error(
        "this word is ambiguous: YAML 1.1 reads yes, no, on and off as bools, YAML 1.2 as strings",
    )
    .label(span, "a bool or a string?")
    .help("write true or false for a bool, or put it in quotes for a string")
}
