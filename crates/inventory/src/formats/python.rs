//! The Python literals that Ansible finds in the values of an INI inventory.

use kst_core::value::{Reason, Value};
use kst_core::{Span, limits};
use kst_data::{Entries, Entry, ListBuilder, Node, Reader};

/// `None` for what is no literal, and therefore plain text.
pub fn literal(reader: &Reader, text: &str, span: Span) -> Option<Node> {
    let mut parser = Parser {
        reader,
        span,
        rest: text,
        is_too_deep: false,
    };
    let node = parser.tuple(0);
    let node = if parser.is_at_end() { node } else { None };
    if parser.is_too_deep {
        Some(Node::scalar(
            span,
            Value::unusable(Node::too_deep(span), Reason::Wrong),
        ))
    } else {
        node
    }
}

struct Parser<'a> {
    reader: &'a Reader<'a>,
    span: Span,
    rest: &'a str,
    is_too_deep: bool,
}

impl Parser<'_> {
    fn eat(&mut self, token: char) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn is_at_end(&self) -> bool {
        matches!(self.rest.trim_start().chars().next(), None | Some('#'))
    }

    /// One value, or several with commas.
    fn tuple(&mut self, depth: usize) -> Option<Node> {
        let first = self.value(depth)?;
        if !self.eat(',') {
            return Some(first);
        }
        let mut list = ListBuilder::default();
        list.push(first).ok()?;
        self.items(list, depth)
    }

    fn items(&mut self, mut list: ListBuilder, depth: usize) -> Option<Node> {
        while !self.is_at_end() && !self.rest.trim_start().starts_with([']', ')']) {
            list.push(self.value(depth)?).ok()?;
            if !self.eat(',') {
                break;
            }
        }
        Some(list.finish(self.span))
    }

    fn value(&mut self, depth: usize) -> Option<Node> {
        if depth > limits::NESTING {
            self.is_too_deep = true;
            return None;
        }
        let (node, close) = if self.eat('[') {
            (self.items(ListBuilder::default(), depth + 1)?, ']')
        } else if self.eat('(') {
            let is_empty = self.rest.trim_start().starts_with(')');
            (
                if is_empty {
                    ListBuilder::default().finish(self.span)
                } else {
                    self.tuple(depth + 1)?
                },
                ')',
            )
        } else if self.eat('{') {
            (self.dict(depth + 1)?, '}')
        } else if let Some(text) = self.strings() {
            return Some(self.reader.text(self.span, &text));
        } else {
            return self
                .word()
                .map(|value| self.reader.literal(self.span, value));
        };
        self.eat(close).then_some(node)
    }

    fn dict(&mut self, depth: usize) -> Option<Node> {
        let mut entries = Entries::new();
        while !self.rest.trim_start().starts_with('}') {
            let key = match self.strings() {
                Some(text) => text,
                None => self.word()?.as_int()?.to_string(),
            };
            self.eat(':').then_some(())?;
            entries.insert(
                key.into(),
                Entry {
                    key: self.span,
                    node: self.value(depth)?,
                },
            );
            if !self.eat(',') {
                break;
            }
        }
        Node::map(self.span, entries).ok()
    }

    /// Strings that follow each other are one.
    fn strings(&mut self) -> Option<String> {
        std::iter::from_fn(|| self.string()).reduce(|all, next| all + &next)
    }

    fn string(&mut self) -> Option<String> {
        let start = self.rest.trim_start();
        let is_raw = start.starts_with(['r', 'R']);
        let start = start
            .strip_prefix(['r', 'R', 'u', 'U', 'b', 'B'])
            .unwrap_or(start);
        let quote = ["'''", "\"\"\"", "'", "\""]
            .into_iter()
            .find(|quote| start.starts_with(quote))?;
        let (mut chars, mut text) = (start.strip_prefix(quote)?.chars(), String::new());
        loop {
            if let Some(rest) = chars.as_str().strip_prefix(quote) {
                self.rest = rest;
                return Some(text);
            }
            match chars.next()? {
                '\\' if is_raw => text.extend(['\\', chars.next()?]),
                '\\' => text.push(escape(&mut chars)?),
                c => text.push(c),
            }
        }
    }

    fn word(&mut self) -> Option<Value> {
        let start = self.rest.trim_start();
        let end = start
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c))
            .unwrap_or(start.len());
        let (word, rest) = start.split_at(end);
        self.rest = rest;
        match word {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" => Some(Value::Null),
            _ => number(word),
        }
    }
}

/// What follows a backslash. One that starts no escape is kept.
fn escape(chars: &mut std::str::Chars) -> Option<char> {
    let rest = chars.as_str();
    let code = |from: usize, to: usize, radix| {
        Some((
            char::from_u32(u32::from_str_radix(rest.get(from..to)?, radix).ok()?)?,
            to,
        ))
    };
    let (character, length) = match rest.chars().next()? {
        c @ ('\\' | '\'' | '"') => (c, 1),
        'a' => ('\x07', 1),
        'b' => ('\x08', 1),
        'f' => ('\x0c', 1),
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        'v' => ('\x0b', 1),
        'x' => code(1, 3, 16)?,
        'u' => code(1, 5, 16)?,
        'U' => code(1, 9, 16)?,
        '0'..='7' => code(
            0,
            rest.chars().take(3).take_while(|c| c.is_digit(8)).count(),
            8,
        )?,
        _ => ('\\', 0),
    };
    *chars = rest.get(length..)?.chars();
    Some(character)
}

fn number(word: &str) -> Option<Value> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        || word.ends_with('_')
        || word.contains("__")
    {
        return None;
    }
    let digits = unsigned.replace('_', "").to_lowercase();
    let sign = if word.starts_with('-') { "-" } else { "" };
    let int = |digits: &str, radix| {
        if digits.starts_with(['+', '-']) {
            return None;
        }
        i64::from_str_radix(&format!("{sign}{digits}"), radix)
            .ok()
            .map(Value::Int)
    };
    match digits.split_at_checked(2) {
        Some(("0x", rest)) => int(rest, 16),
        Some(("0o", rest)) => int(rest, 8),
        Some(("0b", rest)) => int(rest, 2),
        Some(_) if digits.starts_with('0') && !digits.contains(['.', 'e']) => None,
        _ => int(&digits, 10).or_else(|| {
            digits
                .parse::<f64>()
                .ok()
                .map(|_| Value::Decimal(word.replace('_', "").into()))
        }),
    }
}
