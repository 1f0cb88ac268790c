//! Hosts as inventories write them: `web[01:20].example.com:2222`.

use kst_core::value::Value;
use kst_core::{Diagnostic, Span};
use kst_data::{Entries, Entry, Node};

use crate::address::{parse_port, split_port, unbracketed};
use crate::roster::{GroupId, LONGEST_NAME, MOST_HOSTS, Roster};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub fn add_hosts(
    roster: &mut Roster,
    written: &str,
    span: Span,
    group: GroupId,
    vars: Option<&Node>,
) -> Result<(), Diagnostic> {
    let here = |error: Diagnostic| error.label(span, "here");
    let (pattern, port) = match split_port(written) {
        Some((pattern, digits)) => {
            let port = parse_port(digits)
                .ok_or_else(|| here(Diagnostic::error("a port is from 1 to 65535")))?;
            let entry = Entry {
                key: span,
                node: Node::scalar(span, Value::Int(port.into())),
            };
            (
                pattern,
                Some(Node::map(
                    span,
                    Entries::from([("ansible_port".into(), entry)]),
                )?),
            )
        }
        None => (unbracketed(written), None),
    };
    for name in expand(pattern).map_err(here)? {
        roster
            .add_host(&name, group)
            .map_err(here)?
            .inline
            .extend(port.iter().chain(vars).cloned());
    }
    Ok(())
}

fn expand(pattern: &str) -> Result<Vec<String>, Diagnostic> {
    let mut parts = pattern.split('[');
    let head = parts.next().unwrap_or_default();
    let ranges = parts.map(|part| {
        let (range, tail) = part
            .split_once(']')
            .ok_or_else(|| invalid("its `]` is missing"))?;
        Ok((Range::parse(range)?, tail))
    });
    let ranges = ranges.collect::<Result<Vec<_>, Diagnostic>>()?;
    let count = ranges.iter().fold(1_usize, |count, (range, _)| {
        count.saturating_mul(range.count())
    });
    if count > MOST_HOSTS || pattern.len() > LONGEST_NAME {
        let limit = format!("{MOST_HOSTS} hosts with names of {LONGEST_NAME} bytes");
        return Err(Diagnostic::error(format!(
            "this is more than the limit of {limit}"
        )));
    }
    let name = |index: usize| {
        let mut period = count;
        ranges.iter().fold(head.to_owned(), |name, (range, tail)| {
            period /= range.count();
            name + &range.item(index / period % range.count()) + tail
        })
    };
    Ok((0..count).map(name).collect())
}

struct Range {
    first: usize,
    last: usize,
    step: usize,
    spelling: Spelling,
}

enum Spelling {
    Letter,
    Number { width: usize },
}

impl Range {
    fn parse(text: &str) -> Result<Self, Diagnostic> {
        let (first, last, step) = match text.split(':').collect::<Vec<_>>()[..] {
            [first, last] => (first, last, "1"),
            [first, last, step] => (first, last, step),
            _ => return Err(invalid("it needs a colon between its first and last value")),
        };
        let first = if first.is_empty() { "0" } else { first };
        let step = step
            .parse()
            .ok()
            .filter(|step| *step > 0)
            .ok_or_else(|| invalid("its step must be 1 or more"))?;
        let letter = |text: &str| {
            if text.len() == 1 {
                LETTERS.find(text)
            } else {
                None
            }
        };
        let width = if first.len() > 1 && first.starts_with('0') {
            first.len()
        } else {
            0
        };
        let range = match (
            letter(first).zip(letter(last)),
            first.parse().ok().zip(last.parse().ok()),
        ) {
            (Some((first, last)), _) => Self {
                first,
                last,
                step,
                spelling: Spelling::Letter,
            },
            (_, Some(_)) if width > 0 && (width != last.len() || width > 20) => {
                return Err(invalid(
                    "with leading zeros, both ends need the same number of digits",
                ));
            }
            (_, Some((first, last))) => Self {
                first,
                last,
                step,
                spelling: Spelling::Number { width },
            },
            (None, None) => return Err(invalid("its ends must be two numbers or two letters")),
        };
        if range.first > range.last {
            Err(invalid("it ends before it starts"))
        } else {
            Ok(range)
        }
    }

    fn count(&self) -> usize {
        ((self.last - self.first) / self.step).saturating_add(1)
    }

    fn item(&self, index: usize) -> String {
        let position = self.first + index * self.step;
        match self.spelling {
            Spelling::Letter => LETTERS.chars().nth(position).into_iter().collect(),
            Spelling::Number { width } => format!("{position:0width$}"),
        }
    }
}

fn invalid(reason: &str) -> Diagnostic {
    Diagnostic::error(format!("this is no range of hosts: {reason}"))
        .help("write it like web[01:20], db-[a:f] or node[0:10:2]")
}
