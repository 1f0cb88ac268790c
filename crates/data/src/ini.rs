//! Writing INI. The format has no escapes, so what it cannot hold is refused.

use kst_core::value::Value;

use super::DataError;
use super::output::{Datum, check_size};

/// Keys outside any section come first, then each map as a section. A list repeats its key; null leaves it out.
pub fn to_ini(value: &Value) -> Result<String, DataError> {
    check_size(value)?;
    let Datum::Map(entries) = Datum::of(value)? else {
        return Err(DataError::new("an INI document must be a map"));
    };
    let mut out = String::new();
    for (key, value) in entries.iter().filter(|(_, value)| value.as_map().is_none()) {
        setting(key, value, &mut out)?;
    }
    for (name, section) in entries
        .iter()
        .filter_map(|(name, value)| Some((name, value.as_map()?)))
    {
        if name.is_empty() || name.contains(|c: char| c == ']' || c.is_control()) {
            return Err(DataError::new(
                "the name of an INI section cannot be empty or hold `]` or a line break",
            ));
        }
        out.extend((!out.is_empty()).then_some('\n'));
        out.push_str(&format!("[{name}]\n"));
        section
            .iter()
            .try_for_each(|(key, value)| setting(key, value, &mut out))?;
    }
    Ok(out)
}

fn setting(key: &str, value: &Value, out: &mut String) -> Result<(), DataError> {
    if key.is_empty()
        || key.starts_with(['[', '#', ';', ' '])
        || key.contains(|c: char| c == '=' || c.is_control())
    {
        return Err(DataError::new(
            "an INI key cannot be empty, start with `[`, `#`, `;` or a space, or hold `=` or a line break",
        ));
    }
    for item in value.as_list().unwrap_or(std::slice::from_ref(value)) {
        let text = match Datum::of(item)? {
            Datum::Null => continue,
            Datum::Bool(value) => value.to_string(),
            Datum::Int(value) => value.to_string(),
            Datum::Decimal(text) => text.to_owned(),
            Datum::Text(text) if text.contains(['\n', '\r', '\0']) => {
                return Err(DataError::new("an INI value cannot hold a line break"));
            }
            Datum::Text(text) => text.into_owned(),
            Datum::List(_) | Datum::Map(_) => {
                return Err(DataError::new(
                    "INI has only sections and keys; this value is nested deeper",
                ));
            }
        };
        out.push_str(&format!("{key}={text}\n"));
    }
    Ok(())
}
