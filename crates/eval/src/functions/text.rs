//! Functions on strings and paths.

use std::sync::Arc;

use kst_core::value::{self, Shapes, Type, Value};
use regex::Regex;

use super::function::{BOOL, Call, Function, INT, STRING, STRINGS, TEXT};
use crate::compute::{Fault, Outcome, printed};

const PATH: (&str, Shapes) = ("path", Shapes::TEXT);
const PATTERN: (&str, Shapes) = ("pattern", Shapes::TEXT);
const PREFIX: (&str, Shapes) = ("prefix", Shapes::TEXT);
const SUFFIX: (&str, Shapes) = ("suffix", Shapes::TEXT);
const SEPARATOR: (&str, Shapes) = ("separator", Shapes::TEXT);
/// Searching with a regular expression, in steps.
const SEARCH_COST: usize = 16;

pub(super) const ALL: &[Function] = &[
    Function::new("join", &[("list", Shapes::LIST), SEPARATOR], STRING, join)
        .doc("The items as one string, with the separator between them."),
    Function::new("split", &[TEXT, SEPARATOR], STRINGS, split).doc("The parts between the separators."),
    Function::new("lines", &[TEXT], STRINGS, |call| call.strings(call.text(0).lines()))
        .doc("The lines, without their LF or CRLF."),
    Function::new("replace", &[TEXT, ("old", Shapes::TEXT), ("new", Shapes::TEXT)], STRING, replace)
        .doc("The text with every `old` replaced. Neither is a pattern."),
    Function::new("lower", &[TEXT], STRING, |call| call.string(call.text(0).to_lowercase())).doc("In lower case."),
    Function::new("upper", &[TEXT], STRING, |call| call.string(call.text(0).to_uppercase())).doc("In upper case."),
    Function::new("trim", &[TEXT], STRING, |call| call.string(call.text(0).trim()))
        .doc("Without white space at either end."),
    Function::new("trim_prefix", &[TEXT, PREFIX], STRING, |call| {
        call.string(call.text(0).strip_prefix(call.text(1)).unwrap_or(call.text(0)))
    })
    .doc("Without the prefix, if it is there."),
    Function::new("trim_suffix", &[TEXT, SUFFIX], STRING, |call| {
        call.string(call.text(0).strip_suffix(call.text(1)).unwrap_or(call.text(0)))
    })
    .doc("Without the suffix, if it is there."),
    Function::new("starts_with", &[TEXT, PREFIX], BOOL, |call| Ok(call.text(0).starts_with(call.text(1)).into()))
        .doc("Whether the text starts with the prefix."),
    Function::new("ends_with", &[TEXT, SUFFIX], BOOL, |call| Ok(call.text(0).ends_with(call.text(1)).into()))
        .doc("Whether the text ends with the suffix."),
    Function::new("matches", &[TEXT, PATTERN], BOOL, |call| Ok(pattern(call)?.is_match(call.text(0)).into()))
        .doc("Whether the regular expression is found anywhere in the text."),
    Function::new("capture", &[TEXT, PATTERN], || Type::String.optional(), capture)
        .doc("The first group of the regular expression's first match, or the match if it has no group; else null."),
    Function::new("regex_replace", &[TEXT, PATTERN, ("new", Shapes::TEXT)], STRING, regex_replace)
        .doc("The text with every match replaced. In `new`, `${1}` or `${name}` is a group, and `$$` is a dollar sign."),
    Function::new("indent", &[TEXT, ("spaces", Shapes::INT)], STRING, indent)
        .doc("Every line that is not empty, moved to the right."),
    Function::new("string", &[("value", Shapes::PRINTABLE)], STRING, |call| {
        call.string(printed(call.value(0)).unwrap_or_default())
    })
    .doc("The value as `${…}` writes it."),
    Function::new("int", &[("value", Shapes::TEXT.or(Shapes::INT).or(Shapes::DURATION))], INT, int)
        .doc("The int that a string spells in decimal, or the whole seconds of a duration."),
    Function::new("bool", &[("value", Shapes::TEXT.or(Shapes::BOOL).or(Shapes::INT))], BOOL, bool)
        .doc("Reads `true`, `yes`, `on` and `1`, or `false`, `no`, `off` and `0`, in any case."),
    Function::new("shell_quote", &[("words", Shapes::PRINTABLE.or(Shapes::LIST))], STRING, shell_quote)
        .doc("A string as one word for a POSIX shell, or a list as several."),
    Function::new("shell_split", &[TEXT], STRINGS, |call| {
        let words = shlex::split(call.text(0)).ok_or_else(|| Fault::content("a quote in this text is not closed").blame(0))?;
        call.strings(words.iter().map(String::as_str))
    })
    .doc("The words of a command as a POSIX shell reads its quotes. Nothing is expanded."),
    Function::new("dirname", &[PATH], STRING, |call| call.string(split_path(call.text(0)).0))
        .doc("The path without its last name."),
    Function::new("basename", &[PATH], STRING, |call| call.string(split_path(call.text(0)).1))
        .doc("The last name of the path."),
];

fn words(items: &[Value]) -> Outcome<Vec<std::borrow::Cow<'_, str>>> {
    let refuse = |item: &Value| {
        Fault::content(format!(
            "the list holds {}, which is not text",
            item.shapes()
        ))
        .blame(0)
    };
    items
        .iter()
        .map(|item| printed(item).ok_or_else(|| refuse(item)))
        .collect()
}

fn join(call: &mut Call) -> Outcome {
    call.meter.list(call.list(0).len())?;
    let (words, separator) = (words(call.list(0))?, call.text(1));
    let between = separator
        .len()
        .saturating_mul(words.len().saturating_sub(1));
    call.meter
        .text(between.saturating_add(words.iter().map(|word| word.len()).sum()))?;
    Ok(words.join(separator).into())
}

fn split(call: &mut Call) -> Outcome {
    if call.text(1).is_empty() {
        return Err(Fault::content("the separator of `split` cannot be empty").blame(1));
    }
    call.strings(call.text(0).split(call.text(1)))
}

fn replace(call: &mut Call) -> Outcome {
    let (text, old, new) = (call.text(0), call.text(1), call.text(2));
    if old.is_empty() {
        return Err(Fault::content("the text to replace cannot be empty").blame(1));
    }
    let mut count = 0_usize;
    for _ in text.matches(old) {
        call.meter.work(1)?;
        count += 1;
    }
    call.meter
        .text((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;
    Ok(text.replace(old, new).into())
}

fn pattern(call: &mut Call) -> Outcome<Arc<Regex>> {
    call.meter
        .work(SEARCH_COST + call.text(0).len() / SEARCH_COST)?;
    value::regex(call.text(1))
        .map_err(|why| Fault::content(format!("invalid regular expression: {why}")).blame(1))
}

fn capture(call: &mut Call) -> Outcome {
    let groups = pattern(call)?.captures(call.text(0));
    match groups.and_then(|groups| groups.get(usize::from(groups.len() > 1))) {
        Some(found) => call.string(found.as_str()),
        None => Ok(Value::Null),
    }
}

fn regex_replace(call: &mut Call) -> Outcome {
    let (regex, text, new) = (pattern(call)?, call.text(0), call.text(2));
    let (mut replaced, mut end) = (String::new(), 0);
    let most_groups = new.matches('$').count();
    for groups in regex.captures_iter(text) {
        let found = groups.get_match();
        // Charged first, since each `$` may repeat the whole match.
        call.meter.work(SEARCH_COST)?;
        call.meter.text(
            found
                .len()
                .saturating_mul(most_groups)
                .saturating_add(new.len()),
        )?;
        replaced.push_str(&text[end..found.start()]);
        groups.expand(new, &mut replaced);
        end = found.end();
    }
    call.string(replaced + &text[end..])
}

fn indent(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let width = usize::try_from(call.int(1))
        .map_err(|_| Fault::content("`indent` cannot move text left").blame(1))?;
    let lines = text.split_inclusive('\n');
    let count = text.bytes().filter(|byte| *byte == b'\n').count() + 1;
    call.meter.work(count)?;
    call.meter
        .text(width.saturating_mul(count).saturating_add(text.len()))?;
    let margin = " ".repeat(width);
    let moved = lines.flat_map(|line| {
        [
            if matches!(line, "\n" | "\r\n") {
                ""
            } else {
                &margin
            },
            line,
        ]
    });
    Ok(moved.collect::<String>().into())
}

fn int(call: &mut Call) -> Outcome {
    let number = match call.value(0) {
        Value::Int(number) => Some(*number),
        Value::Duration(length) => i64::try_from(length.as_secs()).ok(),
        _ => call.text(0).trim().parse().ok(),
    };
    number
        .map(Value::Int)
        .ok_or_else(|| Fault::content("`int` needs a whole number in decimal digits").blame(0))
}

fn bool(call: &mut Call) -> Outcome {
    match printed(call.value(0))
        .unwrap_or_default()
        .trim()
        .to_lowercase()
        .as_str()
    {
        "true" | "yes" | "on" | "1" => Ok(true.into()),
        "false" | "no" | "off" | "0" => Ok(false.into()),
        _ => Err(Fault::content("`bool` reads true, yes, on, 1, false, no, off and 0").blame(0)),
    }
}

fn shell_quote(call: &mut Call) -> Outcome {
    let words = words(
        call.value(0)
            .as_list()
            .unwrap_or(std::slice::from_ref(call.value(0))),
    )?;
    call.meter
        .work(words.iter().map(|word| word.len() / 4).sum())?;
    let line = shlex::try_join(words.iter().map(|word| &**word));
    call.string(
        line.map_err(|_| Fault::content("a shell word cannot contain a NUL character").blame(0))?,
    )
}

/// As the programs `dirname` and `basename` do.
fn split_path(path: &str) -> (&str, &str) {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((directory, name)) => (
            Some(directory.trim_end_matches('/'))
                .filter(|it| !it.is_empty())
                .unwrap_or("/"),
            name,
        ),
        None if path.starts_with('/') => ("/", "/"),
        None => (".", path.trim_end_matches('/')),
    }
}
