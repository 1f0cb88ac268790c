//! Durations as the language writes them: a whole number and a unit.

use std::time::Duration;

const UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1_000),
    ("ms", 1),
];

/// Long enough for any certificate, short enough that adding it to a clock cannot overflow.
const LONGEST_MILLIS: u64 = 1_000 * 365 * 86_400_000;

/// Reads `30s`, `5m`, `12h`, `365d` or `250ms`, up to a thousand years.
pub fn parse(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
    from_millis(number.parse::<u64>().ok()?.checked_mul(*scale)?)
}

/// None past a thousand years.
pub fn from_millis(millis: u64) -> Option<Duration> {
    (millis <= LONGEST_MILLIS).then(|| Duration::from_millis(millis))
}

/// Writes a duration in the largest unit that loses nothing.
pub fn format(duration: Duration) -> String {
    let millis = duration.as_millis();
    let exact = UNITS
        .iter()
        .find(|(_, scale)| millis > 0 && millis.is_multiple_of(u128::from(*scale)));
    match exact {
        Some((unit, scale)) => format!("{}{unit}", millis / u128::from(*scale)),
        None => "0s".to_owned(),
    }
}
