//! Values as text.

use std::borrow::Cow;

use kst_core::duration;
use kst_core::value::Value;

use super::{Meter, Outcome};

/// A value as it appears inside a string, if it can.
pub fn printed(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Int(number) => Some(number.to_string().into()),
        Value::Bool(value) => Some(value.to_string().into()),
        Value::Duration(length) => Some(duration::format(*length).into()),
        _ => value.as_text().map(Cow::Borrowed),
    }
}

pub fn interpolate(pieces: &[Value], meter: &mut Meter) -> Outcome {
    if let [only @ Value::String(_)] = pieces {
        return Ok(only.clone());
    }
    let pieces: Vec<_> = pieces.iter().filter_map(printed).collect();
    meter.text(pieces.iter().map(|piece| piece.len()).sum())?;
    Ok(pieces.concat().into())
}
