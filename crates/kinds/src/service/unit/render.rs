//! From a map of sections to the text of a unit file.
//!
//! A string is in systemd's own syntax, but cannot leave its line. The words of a command given as a list, and the
//! entries of `Environment` given as a map, are quoted so that they arrive as they are.

use kst_core::duration;
use kst_core::value::{Map, Value};
use kst_resource::{Attributes, Invalid};

/// What is wrong with a value, and the fix.
type Mistake = (&'static str, &'static str);

/// The text of `unit` or `overrides`.
pub fn unit_file(attributes: &Attributes, attribute: &str) -> Result<Option<String>, Invalid> {
    let Some(value) = attributes.get::<Value>(attribute)? else {
        return Ok(None);
    };
    let Some(sections) = value.as_map() else {
        return attributes.get(attribute);
    };
    let mut blocks = Vec::new();
    for (section, entries) in sections {
        let invalid = |what: String, (mistake, fix): Mistake| {
            Invalid::from(
                attributes
                    .invalid(attribute, format!("{what} in `{attribute}` {mistake}"))
                    .help(fix),
            )
        };
        check_name(section)
            .map_err(|mistake| invalid(format!("the section {section:?}"), mistake))?;
        let mut block = format!("[{section}]\n");
        for (key, value) in entries.as_map().into_iter().flatten() {
            let lines = check_name(key).and_then(|()| lines(key, value));
            let lines =
                lines.map_err(|mistake| invalid(format!("{key:?} of [{section}]"), mistake))?;
            block.extend(lines.iter().map(|line| format!("{key}={line}\n")));
        }
        blocks.push(block);
    }
    Ok(Some(blocks.join("\n")))
}

/// systemd ignores, with no more than a line in its log, a name that is spelt in lower case.
fn check_name(name: &str) -> Result<(), Mistake> {
    let is_plain = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    match is_plain && name.starts_with(|first: char| first.is_ascii_uppercase()) {
        true => Ok(()),
        false => Err((
            "is not a name that systemd knows",
            "spell it as systemd does: `Service`, `ExecStart`",
        )),
    }
}

/// What follows `key=`, for each line.
fn lines(key: &str, value: &Value) -> Result<Vec<String>, Mistake> {
    let is_command = key.starts_with("Exec") && !matches!(key, "ExecPaths" | "ExecSearchPath");
    let line = |item: &Value| match item.as_list() {
        Some(words) if is_command => command(words),
        _ if is_command && item.as_str().is_some_and(|text| text.starts_with("--")) => Err((
            "has an option where a command should be",
            "each item of a list is a line; one command's words are a list in that list: `[[\"/bin/app\", \"--flag\"]]`",
        )),
        _ => verbatim(item),
    };
    match value.exposed() {
        Value::Null => Ok(Vec::new()),
        Value::List(items) => items.iter().map(line).collect(),
        Value::Map(variables) if key == "Environment" => environment(variables),
        _ => Ok(vec![line(value)?]),
    }
}

fn scalar(value: &Value) -> Result<String, Mistake> {
    match value.exposed() {
        Value::String(text) if text.contains('\0') => Err(("has a NUL character", "remove it")),
        Value::String(text) | Value::Decimal(text) => Ok(text.to_string()),
        Value::Int(number) => Ok(number.to_string()),
        Value::Bool(truth) => Ok(truth.to_string()),
        Value::Duration(length) => Ok(duration::format(*length)),
        _ => Err((
            "has a value that a unit cannot hold",
            "give a string, a number, a bool, a duration or a list of them",
        )),
    }
}

fn verbatim(value: &Value) -> Result<String, Mistake> {
    let text = scalar(value)?;
    let backslashes = text
        .trim_end()
        .chars()
        .rev()
        .take_while(|last| *last == '\\')
        .count();
    if text.contains(['\n', '\r']) {
        Err((
            "has a line break",
            "give a list for several lines, or a command's words as a list in a list",
        ))
    } else if backslashes % 2 == 1 {
        Err((
            "ends in a backslash, which would swallow the next line",
            "remove the backslash, or double it",
        ))
    } else {
        Ok(text)
    }
}

fn command(words: &[Value]) -> Result<String, Mistake> {
    let Some((program, arguments)) = words.split_first() else {
        return Err((
            "has a command with no words",
            "give `\"\"` to clear the commands so far",
        ));
    };
    // systemd puts no variables into the program's own path.
    let arguments = arguments
        .iter()
        .map(|word| scalar(word).map(|word| word.replace('$', "$$")));
    let words: Result<Vec<_>, Mistake> = [scalar(program)]
        .into_iter()
        .chain(arguments)
        .map(|word| Ok(quoted(&word?)))
        .collect();
    Ok(words?.join(" "))
}

fn environment(variables: &Map) -> Result<Vec<String>, Mistake> {
    let assignment = |(name, value): (&std::sync::Arc<str>, &Value)| {
        let is_word = name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if !is_word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Err((
                "has a name that no variable can have",
                "use letters, digits and `_`, and no digit first",
            ));
        }
        Ok(quoted(&format!("{name}={}", scalar(value)?)))
    };
    variables
        .iter()
        .filter(|(_, value)| **value != Value::Null)
        .map(assignment)
        .collect()
}

fn quoted(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "/-_.,:=@+".contains(letter))
    {
        return word.to_owned();
    }
    let escape = |letter: char| match letter {
        '%' => "%%".to_owned(),
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_ascii_control() => format!("\\x{:02x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}
