//! A module's arguments where they are written as `key=value` in one string.

use kst_core::Span;
use kst_core::value::{Map, Value};
use kst_data::holds_jinja;

use crate::model::Translated;

/// The key of the text that has none.
pub const FREE_FORM: &str = "_raw_params";

const COMMAND_KEYS: [&str; 6] = ["creates", "removes", "chdir", "executable", "stdin", "warn"];

pub fn text_value(text: &str, span: Span) -> Value {
    if holds_jinja(text) {
        Value::jinja(text, span)
    } else {
        text.into()
    }
}

pub fn parse(module: &str, text: &str, span: Span) -> Translated<Map> {
    let is_command = ["command", "shell", "raw", "script"].contains(&module);
    let (mut arguments, mut rest) = (Map::new(), String::new());
    for piece in pieces(text) {
        let is_key = |key: &str| {
            if is_command {
                COMMAND_KEYS.contains(&key)
            } else {
                crate::text::words(key).next() == Some(key)
            }
        };
        let Some((key, value)) = piece
            .trim_end()
            .split_once('=')
            .filter(|(key, _)| is_key(key))
        else {
            rest += piece;
            continue;
        };
        let unquoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        arguments.insert(
            key.into(),
            text_value(&unescaped(unquoted.unwrap_or(value))?, span),
        );
    }
    if !rest.trim().is_empty() {
        arguments.insert(
            FREE_FORM.into(),
            text_value(
                if module == "shell" && rest.trim().contains('\n') {
                    &rest
                } else {
                    rest.trim()
                },
                span,
            ),
        );
    }
    Ok(arguments)
}

/// The words, each with the white space after it. Quotes and Jinja hold a word together.
fn pieces(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut quote, mut depth, mut previous) =
        (Vec::new(), 0, None, 0_usize, ' ');
    for (at, letter) in text.char_indices() {
        if quote.is_none()
            && depth == 0
            && previous.is_whitespace()
            && !letter.is_whitespace()
            && at > start
        {
            found.push(&text[start..at]);
            start = at;
        }
        match (previous, letter) {
            ('{', '{' | '%' | '#') => depth += 1,
            ('}' | '%' | '#', '}') => depth = depth.saturating_sub(1),
            ('\\', _) => {}
            (_, '"' | '\'') if quote.is_none() => quote = Some(letter),
            _ if quote == Some(letter) => quote = None,
            _ => {}
        }
        previous = letter;
    }
    found.push(&text[start..]);
    found
}

fn unescaped(text: &str) -> Translated {
    let (mut out, mut letters) = (String::new(), text.chars());
    while let Some(letter) = letters.next() {
        match (letter, if letter == '\\' { letters.next() } else { None }) {
            (_, Some('n')) => out.push('\n'),
            (_, Some('t')) => out.push('\t'),
            (_, Some(same @ ('\\' | '\'' | '"'))) => out.push(same),
            (_, Some(other @ ('a' | 'b' | 'f' | 'r' | 'v' | 'x' | 'u' | 'U' | 'N'))) => {
                return Err(format!(
                    "`\\{other}` in `key=value` stands for another character; write the arguments as a map"
                ));
            }
            (_, other) => out.extend([letter].into_iter().chain(other)),
        }
    }
    Ok(out)
}
