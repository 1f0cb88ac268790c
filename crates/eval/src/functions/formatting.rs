//! Functions that give text a fixed width or form.

use std::sync::LazyLock;

use kst_core::value::{Shapes, Value};
use regex::Regex;

use super::function::{Call, Function, Last, STRING};
use crate::compute::{Fault, Outcome, printed};

const PADDING: &[(&str, Shapes)] = &[
    ("value", Shapes::PRINTABLE),
    ("width", Shapes::INT),
    ("fill", Shapes::TEXT),
];

pub(super) const ALL: &[Function] = &[
    Function::new("format", &[("pattern", Shapes::TEXT), ("values", Shapes::PRINTABLE)], STRING, format)
        .last(Last::Repeated)
        .doc("As `printf`, with `%s`, `%d`, `%x`, `%X`, `%o`, `%b` and `%%`. A width is written `%5d`, `%05d` or `%-5s`."),
    Function::new("pad_left", PADDING, STRING, |call| pad(call, |fill, text| fill + text))
        .last(Last::Optional)
        .doc("The value with spaces, or the character `fill`, before it, up to the width."),
    Function::new("pad_right", PADDING, STRING, |call| pad(call, |fill, text| text.to_owned() + &fill))
        .last(Last::Optional)
        .doc("The same, with the spaces after it."),
];

fn pad(call: &mut Call, join: fn(String, &str) -> String) -> Outcome {
    let (text, fill) = (
        printed(call.value(0)).unwrap_or_default(),
        call.value(2).as_text().unwrap_or(" "),
    );
    if fill.chars().count() != 1 {
        return Err(Fault::content("`fill` must be one character").blame(2));
    }
    let missing = usize::try_from(call.int(1))
        .unwrap_or(0)
        .saturating_sub(text.chars().count());
    call.meter.text(
        missing
            .saturating_mul(fill.len())
            .saturating_add(text.len()),
    )?;
    Ok(join(fill.repeat(missing), &text).into())
}

fn format(call: &mut Call) -> Outcome {
    static DIRECTIVE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("%([-0]?)([0-9]{0,4})(.?)").ok());
    let pattern = call.text(0);
    let (mut text, mut end, mut next) = (String::new(), 0, 1);
    for directive in DIRECTIVE
        .iter()
        .flat_map(|regex| regex.captures_iter(pattern))
    {
        let (whole, [flag, width, letter]) = directive.extract();
        text.push_str(&pattern[end..directive.get_match().start()]);
        end = directive.get_match().end();
        if whole == "%%" {
            text.push('%');
            continue;
        }
        let value = call
            .arguments
            .get(next)
            .ok_or_else(|| Fault::content(format!("there is no value for `{whole}`")).blame(0))?;
        let (sign, digits) = convert(value, letter).map_err(|fault| fault.blame(next))?;
        let width: usize = width.parse().unwrap_or(0);
        call.meter.text(width + digits.len())?;
        text += &match flag {
            "-" => format!("{:<width$}", sign.to_owned() + &digits),
            "0" => format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len())),
            _ => format!("{:>width$}", sign.to_owned() + &digits),
        };
        next += 1;
    }
    if next < call.arguments.len() {
        return Err(Fault::content("the pattern has no place for this value").blame(next));
    }
    call.string(text + &pattern[end..])
}

/// The sign, and the rest.
fn convert(value: &Value, letter: &str) -> Outcome<(&'static str, String)> {
    let number = value.as_int();
    let digits = match (letter, number.map(i64::unsigned_abs)) {
        ("s", _) => return Ok(("", printed(value).unwrap_or_default().into())),
        ("d", Some(size)) => size.to_string(),
        ("x", Some(size)) => format!("{size:x}"),
        ("X", Some(size)) => format!("{size:X}"),
        ("o", Some(size)) => format!("{size:o}"),
        ("b", Some(size)) => format!("{size:b}"),
        ("d" | "x" | "X" | "o" | "b", None) => {
            return Err(Fault::content(format!("`%{letter}` needs an int")));
        }
        _ => {
            return Err(Fault::content(format!("`format` has no `%{letter}`"))
                .help("it has %s, %d, %x, %X, %o, %b and %%"));
        }
    };
    Ok((if number < Some(0) { "-" } else { "" }, digits))
}
