//! Python's regular expressions.

use std::cell::RefCell;

use fancy_regex::{Captures, Regex};
use foldhash::HashMap;

use crate::call::Call;
use crate::marker::{Result, invalid};

const MOST_KEPT: usize = 256;
const COMPILE_COST: u64 = 200;

/// The argument `pattern`, with the flags `ignorecase` and `multiline`, between `start` and `end`.
pub fn compile(call: &Call, start: &str, end: &str) -> Result<Regex> {
    thread_local! {
        static KEPT: RefCell<HashMap<String, Regex>> = RefCell::default();
    }
    let written = call.text_or("pattern", "")?;
    let flags = [("ignorecase", "(?i)"), ("multiline", "(?m)")];
    let flags =
        String::from_iter(flags.map(|(name, flag)| if call.flag(name) { flag } else { "" }));
    let inline = written
        .strip_prefix("(?")
        .and_then(|rest| rest.split_once(')'));
    let is_multiline = call.flag("multiline")
        || inline.is_some_and(|(letters, _)| {
            letters.contains('m') && letters.chars().all(char::is_alphabetic)
        });
    let pattern = format!(
        "{flags}{start}(?:{}){end}",
        translate(&written, is_multiline)
    );
    KEPT.with_borrow_mut(|kept| {
        if let Some(regex) = kept.get(&pattern) {
            return Ok(regex.clone());
        }
        call.state.consume_fuel(COMPILE_COST)?;
        let regex = Regex::new(&pattern).map_err(failed)?;
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        kept.insert(pattern, regex.clone());
        Ok(regex)
    })
}

pub fn failed(error: fancy_regex::Error) -> minijinja::Error {
    invalid(format!("the regular expression failed: {error}"))
}

/// Rewrites what means something else here than in Python.
fn translate(pattern: &str, is_multiline: bool) -> String {
    let (mut out, mut letters) = (String::new(), pattern.chars().peekable());
    let mut class_start = None;
    while let Some(letter) = letters.next() {
        match (letter, class_start) {
            ('\\', _) => match letters.next() {
                Some('Z') => out.push_str(r"\z"),
                Some(plain @ ('<' | '>')) => out.push(plain),
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            ('[', None) => {
                out.extend(['['].into_iter().chain(letters.next_if_eq(&'^')));
                class_start = Some(out.len());
            }
            (']', Some(start)) if out.len() > start => {
                out.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', letter]),
            ('$', None) if !is_multiline => out.push_str(r"(?=\n?\z)"),
            ('{', None)
                if !letters
                    .peek()
                    .is_some_and(|next| next.is_ascii_digit() || *next == ',') =>
            {
                out.push_str(r"\{");
            }
            _ => out.push(letter),
        }
    }
    out
}

/// Each match in turn. Unlike Rust's, an empty one may follow another at once.
pub fn matches<'t>(
    call: &Call,
    regex: &Regex,
    text: &'t str,
    most: usize,
) -> Result<Vec<Captures<'t, str>>> {
    let (mut found, mut position) = (Vec::new(), 0);
    while found.len() < most && position <= text.len() {
        call.state.consume_fuel(4)?;
        let Some(captures) = regex.captures_from_pos(text, position).map_err(failed)? else {
            break;
        };
        let whole = captures.get(0).map_or(0..0, |it| it.range());
        let next = text[whole.end..].chars().next().map_or(1, char::len_utf8);
        position = whole.end + if whole.is_empty() { next } else { 0 };
        found.push(captures);
    }
    Ok(found)
}

/// A group by its number or its name. None if it took no part in the match.
pub fn group<'t>(
    regex: &Regex,
    captures: &Captures<'t, str>,
    name: &str,
) -> Result<Option<&'t str>> {
    let number = name
        .parse()
        .ok()
        .or_else(|| regex.capture_names().position(|it| it == Some(name)));
    match number.filter(|number| *number < regex.captures_len()) {
        Some(number) => Ok(captures.get(number).map(|it| it.as_str())),
        None => Err(invalid(format!(
            "the regular expression has no group `{name}`"
        ))),
    }
}

/// The replacement for one match, with its `\1`, `\g<name>` and `\n`.
pub fn expand(
    regex: &Regex,
    captures: &Captures<str>,
    mut rest: &str,
    out: &mut String,
) -> Result<()> {
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let digits = after.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let reference = match after.strip_prefix("g<") {
            Some(named) => named.split_once('>'),
            None => (digits > 0 && !after.starts_with('0')).then(|| after.split_at(digits)),
        };
        if let Some((name, after)) = reference {
            out.push_str(group(regex, captures, name)?.unwrap_or_default());
            rest = after;
            continue;
        }
        let mut letters = after.chars();
        match letters.next() {
            Some('n') => out.push('\n'),
            Some('t') => out.push('\t'),
            Some('r') => out.push('\r'),
            Some('\\') => out.push('\\'),
            Some(other) if !other.is_ascii_alphanumeric() => out.extend(['\\', other]),
            _ => {
                return Err(invalid(
                    "the replacement has a backslash that starts no escape",
                ));
            }
        }
        rest = letters.as_str();
    }
    out.push_str(rest);
    Ok(())
}
