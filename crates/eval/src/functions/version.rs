//! Versions, as lists that `<` orders the way releases follow each other.

use kst_core::value::{Shapes, Value};

use super::function::{Call, Function, LIST};
use crate::compute::{Fault, Outcome, printed};

const LONGEST: usize = 256;
const PRERELEASES: [&str; 6] = ["~", "alpha", "beta", "rc", "pre", "dev"];

pub(super) const ALL: &[Function] =
    &[Function::new("version", &[("text", Shapes::TEXT.or(Shapes::INT))], LIST, version).doc(
        "A value to compare with another version: 1.9 comes before 1.10, and 1.10-rc1 before 1.10. A leading `v`, \
         trailing zeros and anything after `+` do not count.",
    )];

fn version(call: &mut Call) -> Outcome {
    let refuse = || Fault::content("a version starts with a number, as in \"1.30.2\"").blame(0);
    let text = printed(call.value(0))
        .filter(|text| text.len() <= LONGEST)
        .ok_or_else(refuse)?;
    call.meter.list(text.len())?;
    let text = text
        .trim()
        .trim_start_matches(['v', 'V'])
        .split('+')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let (numbers, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let numbers: Result<Vec<i64>, _> = numbers
        .trim_end_matches('.')
        .split('.')
        .map(str::parse)
        .collect();
    let mut numbers = numbers.map_err(|_| refuse())?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    let suffix = suffix.trim_start_matches(['-', '_']);
    let stage = if PRERELEASES.iter().any(|word| suffix.starts_with(word)) {
        -1
    } else {
        i64::from(!suffix.is_empty())
    };
    Ok(Value::from_iter([
        Value::from_iter(numbers),
        Value::Int(stage),
        parts(suffix),
    ]))
}

/// Runs of digits and of letters. Each is tagged, so that a number comes before a word.
fn parts(suffix: &str) -> Value {
    let runs = suffix.as_bytes().chunk_by(|one, next| {
        one.is_ascii_digit() && next.is_ascii_digit()
            || one.is_ascii_alphabetic() && next.is_ascii_alphabetic()
    });
    let runs = runs
        .filter(|run| run.iter().all(u8::is_ascii_alphanumeric))
        .map(String::from_utf8_lossy);
    runs.map(|run| match run.parse() {
        Ok(number) => Value::from_iter([Value::Int(0), Value::Int(number)]),
        Err(_) => Value::from_iter([Value::Int(1), Value::from(&*run)]),
    })
    .collect()
}
