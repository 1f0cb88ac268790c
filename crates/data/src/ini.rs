//! Reading and writing INI. The format has no escapes, so what it cannot hold is refused.

use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::value::{Map, Value};

use super::DataError;
use super::output::{Datum, check_size};

/// The reverse of [`to_ini`]: every value is a string, and a key that is repeated gives a list.
pub fn from_ini(text: &str) -> Result<Value, DataError> {
    let options = ::ini::ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        ..Default::default()
    };
    let document = ::ini::Ini::load_from_str_opt(kst_core::without_bom(text), options)
        .map_err(|error| DataError::new(format!("line {}: {}", error.line, error.msg)))?;
    let mut sections: IndexMap<Option<&str>, IndexMap<&str, Vec<&str>>> = IndexMap::new();
    for (name, properties) in &document {
        let section = sections.entry(name).or_default();
        for (key, value) in properties {
            // The parser reads on to the next `=`, whichever line that is in.
            if key.contains('\n') {
                return Err(DataError::new(
                    "a line is neither a section nor `key = value`",
                ));
            }
            section.entry(key).or_default().push(value);
        }
    }
    let entry = |(key, values): (&str, Vec<&str>)| match values[..] {
        [only] => (Arc::from(key), only.into()),
        _ => (Arc::from(key), Value::from_iter(values)),
    };
    let mut whole = Map::new();
    for (name, section) in sections {
        let entries = section.into_iter().map(entry);
        match name {
            None => whole.extend(entries),
            Some(name) if whole.contains_key(name) => {
                return Err(DataError::new(
                    "a section has the name of a key outside any section",
                ));
            }
            Some(name) => _ = whole.insert(name.into(), Map::from_iter(entries).into()),
        }
    }
    Ok(whole.into())
}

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
