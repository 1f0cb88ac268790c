//! Filters on text.

use minijinja::Value;
use minijinja::formatting::FormatStyle;

use crate::call::{Call, Plugin};
use crate::marker::{Result, invalid};
use crate::objects::list;
use crate::printing::{charge, formatted, repeat};
use crate::{methods, pattern};

pub const ALL: &[Plugin] = &[
    ("string safe", "", |call| Ok(call.text()?.into())),
    ("lower", "", |call| Ok(call.text()?.to_lowercase().into())),
    ("upper", "", |call| Ok(call.text()?.to_uppercase().into())),
    ("capitalize", "", |call| {
        Ok(capitalized(&call.text()?).into())
    }),
    ("title", "", |call| {
        let is_gap = |letter: char| letter.is_whitespace() || "-({[<".contains(letter);
        Ok(String::from_iter(call.text()?.split_inclusive(is_gap).map(capitalized)).into())
    }),
    ("trim", "chars", |call| {
        let (text, given) = (call.text()?, call.optional("chars").map(Value::to_string));
        Ok(text
            .trim_matches(|it: char| {
                given
                    .as_ref()
                    .map_or(it.is_whitespace(), |given| given.contains(it))
            })
            .into())
    }),
    ("replace", "old new count", methods::replace),
    ("split", "sep maxsplit", methods::split),
    ("format", "* **", |call| {
        let named = [crate::objects::map(call.keywords.clone())];
        let values = if call.keywords.is_empty() {
            &call.rest[..]
        } else {
            &named
        };
        formatted(call.state, FormatStyle::Printf, &call.text()?, values)
    }),
    ("center", "width", |call| {
        let (text, width) = (call.text()?, call.size_or("width", 80)?);
        let lacking = width.saturating_sub(text.chars().count());
        let left = lacking / 2 + (lacking & width & 1);
        Ok(
            (repeat(call.state, " ", left)? + &text + &repeat(call.state, " ", lacking - left)?)
                .into(),
        )
    }),
    ("indent", "width first blank", indent),
    ("truncate", "length killwords end leeway", truncate),
    ("wordcount", "", |call| {
        let text = call.text()?;
        Ok(text
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .filter(|it| !it.is_empty())
            .count()
            .into())
    }),
    ("wordwrap", "width break_long_words wrapstring", |call| {
        let options = textwrap::Options::new(call.size_or("width", 79)?.max(1))
            .break_words(call.flag_or("break_long_words", true));
        let lines = call
            .string()?
            .lines()
            .flat_map(|line| textwrap::wrap(line, &options));
        methods::join(
            call,
            &Vec::from_iter(lines.map(Value::from)),
            &call.text_or("wrapstring", "\n")?,
        )
    }),
    ("escape e forceescape", "", |call| {
        let escapes = [
            ("&", "&amp;"),
            ("<", "&lt;"),
            (">", "&gt;"),
            ("\"", "&#34;"),
            ("'", "&#39;"),
        ];
        Ok(escapes
            .iter()
            .fold(call.text()?, |text, (letter, name)| {
                text.replace(letter, name)
            })
            .into())
    }),
    ("quote", "", |call| {
        let text = if call.subject.is_none() {
            String::new()
        } else {
            call.text()?
        };
        let is_safe = !text.is_empty()
            && text
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "_@%+=:,./-".contains(it));
        Ok(if is_safe {
            text
        } else {
            format!("'{}'", text.replace('\'', r#"'"'"'"#))
        }
        .into())
    }),
    (
        "comment",
        "style * decoration newline beginning end prefix prefix_count postfix postfix_count",
        comment,
    ),
    ("regex_escape", "re_type", |call| {
        let special = match &*call.text_or("re_type", "python")? {
            "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
            "posix_basic" => "][.^$*\\",
            _ => return Err(invalid("`re_type` is `python` or `posix_basic`")),
        };
        let text = call.text()?;
        Ok(String::from_iter(
            text.chars()
                .flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it])),
        )
        .into())
    }),
    (
        "regex_replace",
        "pattern replacement ignorecase multiline count mandatory_count",
        regex_replace,
    ),
    (
        "regex_search",
        "pattern * ignorecase multiline",
        regex_search,
    ),
    (
        "regex_findall",
        "pattern multiline ignorecase",
        regex_findall,
    ),
];

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase))
        + &letters.as_str().to_lowercase()
}

fn indent(call: &mut Call) -> Result {
    let margin = match call.optional("width").and_then(Value::as_str) {
        Some(text) => text.to_owned(),
        None => repeat(call.state, " ", call.size_or("width", 4)?)?,
    };
    let mut out = String::new();
    for (index, line) in format!("{}\n", call.string()?).lines().enumerate() {
        let is_moved = if index == 0 {
            call.flag("first")
        } else {
            call.flag("blank") || !line.is_empty()
        };
        charge(call.state, margin.len() + 64)?;
        out.extend([
            if index == 0 { "" } else { "\n" },
            if is_moved { &margin } else { "" },
            line,
        ]);
    }
    Ok(out.into())
}

fn truncate(call: &mut Call) -> Result {
    let (text, length, end) = (
        call.string()?,
        call.size_or("length", 255)?,
        call.text_or("end", "...")?,
    );
    let room = length
        .checked_sub(end.chars().count())
        .ok_or_else(|| invalid("`length` is shorter than `end`"))?;
    if text.chars().count() <= length.saturating_add(call.size_or("leeway", 5)?) {
        return Ok(text.into());
    }
    let kept = String::from_iter(text.chars().take(room));
    let words = kept.rsplit_once(' ').filter(|_| !call.flag("killwords"));
    Ok(format!("{}{end}", words.map_or(&*kept, |(start, _)| start)).into())
}

fn comment(call: &mut Call) -> Result {
    let (beginning, decoration, end) = match &*call.text_or("style", "plain")? {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => return Err(invalid("the styles are plain, erlang, c, cblock and xml")),
    };
    let (decoration, newline) = (
        call.text_or("decoration", decoration)?,
        call.text_or("newline", "\n")?,
    );
    let (prefix, postfix) = (
        call.text_or("prefix", decoration.trim_end())?,
        call.text_or("postfix", decoration.trim_end())?,
    );
    let given = |text: String| Some(text).filter(|it| !it.is_empty());
    let mut lines = Vec::from_iter(given(call.text_or("beginning", beginning)?));
    let counts = [
        call.size_or("prefix_count", 1)?,
        call.size_or("postfix_count", 1)?,
    ];
    charge(
        call.state,
        counts[0]
            .saturating_add(counts[1])
            .saturating_mul(prefix.len() + postfix.len() + 64),
    )?;
    if !prefix.is_empty() {
        lines.extend(vec![
            if prefix == newline {
                String::new()
            } else {
                prefix
            };
            counts[0]
        ]);
    }
    let mut body = call.string()?.split(&newline).peekable();
    while let Some(line) = body.next() {
        charge(call.state, decoration.len() + 64)?;
        let is_bare = line.is_empty() && body.peek().is_some();
        lines.push(format!(
            "{}{line}",
            if is_bare {
                decoration.trim_end()
            } else {
                &decoration
            }
        ));
    }
    lines.extend(vec![postfix; counts[1]]);
    lines.extend(given(call.text_or("end", end)?));
    methods::join(
        call,
        &Vec::from_iter(lines.into_iter().map(Value::from)),
        &newline,
    )
}

fn regex_replace(call: &mut Call) -> Result {
    let (regex, text, replacement) = (
        pattern::compile(call, "", "")?,
        call.text()?,
        call.text_or("replacement", "")?,
    );
    let most = Some(call.size_or("count", 0)?)
        .filter(|count| *count > 0)
        .unwrap_or(usize::MAX);
    let (found, mandatory) = (
        pattern::matches(call, &regex, &text, most)?,
        call.size_or("mandatory_count", 0)?,
    );
    if mandatory > 0 && mandatory != found.len() {
        return Err(invalid(format!(
            "the pattern must fit {mandatory} times, and fits {} times",
            found.len()
        )));
    }
    let (mut out, mut copied) = (String::new(), 0);
    for captures in &found {
        let whole = captures.get(0).map_or(0..0, |it| it.range());
        charge(
            call.state,
            replacement.len()
                + whole
                    .len()
                    .saturating_mul(replacement.matches('\\').count()),
        )?;
        out.push_str(text.get(copied..whole.start).unwrap_or_default());
        pattern::expand(&regex, captures, &replacement, &mut out)?;
        copied = whole.end;
    }
    Ok((out + &text[copied..]).into())
}

fn regex_search(call: &mut Call) -> Result {
    let (regex, text) = (pattern::compile(call, "", "")?, call.text()?);
    let Some(captures) = pattern::matches(call, &regex, &text, 1)?.pop() else {
        return Ok(().into());
    };
    if call.rest.is_empty() {
        return Ok(captures[0].into());
    }
    let group = |written: &Value| {
        let name = written.as_str().and_then(|it| it.strip_prefix('\\'));
        let name = name.ok_or_else(|| invalid(r"write a group as `\1` or `\g<name>`"))?;
        pattern::group(
            &regex,
            &captures,
            name.trim_start_matches("g<").trim_end_matches('>'),
        )
        .map(Value::from)
    };
    call.rest
        .iter()
        .map(group)
        .collect::<Result<Vec<_>>>()
        .map(list)
}

fn regex_findall(call: &mut Call) -> Result {
    let (regex, text) = (pattern::compile(call, "", "")?, call.text()?);
    let found = pattern::matches(call, &regex, &text, usize::MAX)?
        .into_iter()
        .map(|captures| {
            let group = |number| Value::from(captures.get(number).map_or("", |it| it.as_str()));
            match captures.len() {
                count @ (1 | 2) => group(count - 1),
                count => list((1..count).map(group)),
            }
        });
    Ok(list(found))
}
