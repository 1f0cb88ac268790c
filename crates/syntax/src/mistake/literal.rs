//! Mistakes in numbers and strings.

use kst_core::Diagnostic;

use super::context::{Context, Finding};
use super::habit;
use crate::lines;
use crate::tree::{Node, Rule};

/// How many lines below an open string its closing quote is looked for.
const LONGEST_RUNAWAY: usize = 40;

pub fn bad_number(context: &Context, number: Node) -> Finding {
    let line = context.rest_of_line(number.start);
    let text = line
        .split([' ', '\t', ',', ')', ']', '}'])
        .next()
        .unwrap_or(line);
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - unit.len()];
    let quoted = format!("write it as a string: `\"{text}\"`");
    let fraction = unit
        .strip_prefix('.')
        .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let is_unit = |unit: &str| matches!(unit, "ms" | "s" | "m" | "h" | "d");
    let (message, help) = match (unit, fraction) {
        ("", _) => (
            "this number is too large".to_owned(),
            format!("an int is at most {}; {quoted}", i64::MAX),
        ),
        (_, Some("")) => (
            "there are no fractional numbers".to_owned(),
            format!("for a version or a setting, {quoted}"),
        ),
        (_, Some(unit)) if is_unit(unit) => (
            "a duration is a whole number".to_owned(),
            "use a smaller unit, as in `90m` or `500ms`".to_owned(),
        ),
        (_, Some(_)) => (format!("`{text}` needs quotes"), quoted),
        _ if is_unit(unit) => (
            "this duration is too long".to_owned(),
            "the longest is `365000d`".to_owned(),
        ),
        _ if text.starts_with("0o") => (
            "there are no octal numbers".to_owned(),
            format!("a file mode is a string: `\"0{}\"`", &text[2..]),
        ),
        _ if text.starts_with("0x") => (
            "there are no hexadecimal numbers".to_owned(),
            format!("use decimal, or {quoted}"),
        ),
        _ if unit.chars().all(|c| c == '_' || c.is_ascii_digit()) => (
            "a number has only digits".to_owned(),
            format!("write `{}`", text.replace('_', "")),
        ),
        _ => (
            format!("`{text}` is neither a number nor a duration"),
            unit_help(digits, unit, quoted),
        ),
    };
    let span = context.span(number.start..number.start + text.len());
    Diagnostic::error(message).label(span, "").help(help).into()
}

fn unit_help(digits: &str, unit: &str, quoted: String) -> String {
    let (scale, meant) = match unit.to_ascii_lowercase().trim_end_matches('s') {
        "sec" | "second" => (1, "s"),
        "min" | "minute" => (1, "m"),
        "hr" | "hour" => (1, "h"),
        "day" => (1, "d"),
        "w" | "week" => (7, "d"),
        "y" | "yr" | "year" => (365, "d"),
        _ => {
            return format!(
                "a duration has one unit of `ms`, `s`, `m`, `h` or `d`; for anything else, {quoted}"
            );
        }
    };
    let count = digits.parse::<u64>().unwrap_or(1).saturating_mul(scale);
    format!("write `{count}{meant}`; the units are `ms`, `s`, `m`, `h` and `d`")
}

pub fn bad_escape(context: &Context, backslash: usize) -> Diagnostic {
    let Some(letter) = context.rest_of_line(backslash + 1).chars().next() else {
        return Diagnostic::error("a backslash cannot end a line of a string")
            .label(context.span(backslash..backslash + 1), "escapes nothing")
            .help("write `\\\\` for a backslash, or use a raw string, `'''…'''`, in which it has no meaning");
    };
    let help = match letter {
        'u' | 'x' => "write a character by its hexadecimal code as `\\u{e9}`".to_owned(),
        '\'' => "between double quotes, `'` needs no backslash".to_owned(),
        _ => format!(
            "write `\\\\{letter}`, or use single quotes, in which a backslash is plain text\n\
             the escapes are \\n \\t \\r \\\" \\\\ \\$ and \\u{{…}}"
        ),
    };
    Diagnostic::error(format!("`\\{letter}` is not a valid escape"))
        .label(
            context.span(backslash..backslash + 1 + letter.len_utf8()),
            "",
        )
        .help(help)
}

pub fn unterminated(context: &Context, string: Node) -> Finding {
    let quotes = string.rule.quotes().unwrap_or("\"");
    let opening = context.span(string.start..string.start + quotes.len());
    let error = Diagnostic::error("this string is never closed").label(opening, "it starts here");
    let line = context.rest_of_line(string.start);
    let mut finding = Finding {
        diagnostic: error.clone(),
        reach: string.end,
        unbalances_braces: line.contains(['{', '}']),
    };
    finding.diagnostic = if quotes.len() > 1 {
        (finding.reach, finding.unbalances_braces) = (usize::MAX, true);
        error.help(format!("end it with `{quotes}`"))
    } else if let Some(end) = closed_on_a_later_line(context, string, quotes) {
        (finding.reach, finding.unbalances_braces) =
            (lines::around(context.source, end).end + 1, true);
        Diagnostic::error(format!("a string in `{quotes}` cannot span lines"))
            .label(opening, "it starts here")
            .label(context.span(end..end + 1), "and probably ends here")
            .help(format!("use `{0}{0}{0}` at both ends", quotes))
    } else if line.ends_with("\\\"") {
        error.help("`\\\"` is a quote inside the string; write `\\\\` for a backslash at its end")
    } else {
        error.help(format!("add `{quotes}` at its end, on the same line"))
    };
    if line.ends_with('{') {
        context.extend_over_indented_lines(&mut finding, string.start);
    }
    finding
}

/// The next quote, if it looks like the end of a string rather than the start of one.
fn closed_on_a_later_line(context: &Context, string: Node, quote: &str) -> Option<usize> {
    let mut below = lines::after(context.source, string.end).take(LONGEST_RUNAWAY);
    let (start, line) = below.find(|(_, line)| line.contains(quote))?;
    let (before, after) = line.split_once(quote)?;
    after
        .trim_end()
        .trim_end_matches([',', ')', ']', '}', ' '])
        .is_empty()
        .then_some(start + before.len())
}

pub fn bad_interpolation(context: &Context, interpolation: Node, mark: Node) -> Finding {
    const LITERAL: &str =
        "for a literal `${`, as in a shell script, write `\\${` or use single quotes";
    let at = mark.start + lines::margin(&context.text[mark.start..]).len();
    let opening = context.span(interpolation.start..interpolation.start + 2);
    let diagnostic = if !context.text[interpolation.range()].ends_with('}') {
        Diagnostic::error("this `${` is never closed")
            .label(opening, "opened here")
            .help(format!("add `}}`; {LITERAL}"))
    } else if let Some(finding) = habit::near(context, at) {
        finding.diagnostic
    } else {
        let what = if mark.rule == Rule::no_value {
            "a value"
        } else {
            "`}`"
        };
        Diagnostic::error(format!(
            "expected {what} in `${{…}}`, found {}",
            context.found(at).replace("the end of the line", "`#`")
        ))
        .label(
            context.span(interpolation.range()),
            "this is read as a kst expression",
        )
        .help(LITERAL)
    };
    Finding {
        diagnostic,
        reach: 0,
        unbalances_braces: true,
    }
}
