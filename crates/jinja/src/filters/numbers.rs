//! Filters on numbers and bools, and those that choose a value.

use minijinja::Value;
use minijinja::value::ValueKind;

use crate::call::{Call, Plugin, number};
use crate::marker::{Marker, Result, invalid, is_undefined, usable};
use crate::objects::{is_list, is_map};
use crate::printing::{is_float, is_numeric};

const UNITS: &str = "KMGTPEZY";

pub const ALL: &[Plugin] = &[
    ("default d", "? default_value boolean", |call| {
        let lacks = is_undefined(&call.subject)
            || call.flag("boolean") && !usable(&call.subject)?.is_true();
        Ok(if lacks {
            call.keywords
                .get("default_value")
                .cloned()
                .unwrap_or("".into())
        } else {
            call.subject.clone()
        })
    }),
    ("mandatory", "? msg", |call| {
        match (is_undefined(&call.subject), Marker::of(&call.subject)) {
            (true, marker) => Err(invalid(call.text_or(
                "msg",
                marker.map_or("it is undefined", |it| &it.0.error.message),
            )?)),
            _ => Ok(call.subject.clone()),
        }
    }),
    (
        "ternary",
        "? true_val false_val none_val",
        |call| match call.optional("none_val") {
            Some(value) if call.subject.is_none() => Ok(value.clone()),
            _ => call.required(if usable(&call.subject)?.is_true() {
                "true_val"
            } else {
                "false_val"
            }),
        },
    ),
    ("bool", "", |call| {
        let is_word = |it: &str| matches!(&*it.to_lowercase(), "yes" | "on" | "true" | "1");
        Ok(call
            .subject
            .as_str()
            .map_or(call.number().is_ok_and(|it| it == 1.0), is_word)
            .into())
    }),
    ("type_debug", "", |call| {
        let value = &call.subject;
        Ok(Value::from(match value.kind() {
            ValueKind::None => "NoneType",
            ValueKind::Bool => "bool",
            ValueKind::String => "str",
            _ if value.is_integer() => "int",
            _ if value.is_tuple() => "tuple",
            _ if is_list(value) => "list",
            _ if is_map(value) => "dict",
            _ => "float",
        }))
    }),
    ("int", "default base", int),
    ("float", "default", |call| {
        let default = || call.keywords.get("default").cloned().unwrap_or(0.0.into());
        Ok(float(&call.subject).map_or_else(default, Value::from))
    }),
    ("abs", "", |call| {
        let whole = call.subject.as_i64().filter(|_| !is_float(&call.subject));
        Ok(whole.map_or(Value::from(call.number()?.abs()), |it| {
            it.unsigned_abs().into()
        }))
    }),
    ("round", "precision method", round),
    ("log", "base", |call| {
        match call.optional("base").map(number).transpose()? {
            Some(10.0) => finite(call.number()?.log10()),
            Some(base) => finite(call.number()?.ln() / base.ln()),
            None => finite(call.number()?.ln()),
        }
    }),
    ("pow", "y", |call| {
        finite(call.number()?.powf(number(&call.required("y")?)?))
    }),
    ("root", "base", |call| {
        match call.optional("base").map(number).transpose()? {
            None | Some(2.0) => finite(call.number()?.sqrt()),
            Some(base) => finite(call.number()?.powf(1.0 / base)),
        }
    }),
    ("filesizeformat", "binary", file_size),
    ("human_readable", "isbits unit", human_readable),
    ("human_to_bytes", "default_unit isbits", human_to_bytes),
];

fn finite(number: f64) -> Result {
    if number.is_finite() {
        Ok(number.into())
    } else {
        Err(invalid("the result is no number"))
    }
}

/// Python's `float`.
fn float(value: &Value) -> Option<f64> {
    match value.as_str() {
        Some(text) => text.trim().replace('_', "").parse().ok(),
        None => number(value).ok(),
    }
}

fn int(call: &mut Call) -> Result {
    let base = u32::try_from(call.int_or("base", 10)?)
        .ok()
        .filter(|base| (2..=36).contains(base));
    let exact = match call.subject.as_str() {
        Some(text) => base.and_then(|base| {
            let prefix = [(16, "0x"), (8, "0o"), (2, "0b")]
                .into_iter()
                .find(|(own, _)| *own == base);
            let digits = text.trim().to_lowercase().replace('_', "").replacen(
                prefix.map_or("_", |it| it.1),
                "",
                1,
            );
            i128::from_str_radix(&digits, base).ok()
        }),
        None if call.subject.is_integer() => return Ok(call.subject.clone()),
        None => None,
    };
    let found = exact.or_else(|| Some(float(&call.subject).filter(|it| it.is_finite())? as i128));
    Ok(match found {
        Some(found) => i64::try_from(found).map_or(found.into(), Value::from),
        None => call.keywords.get("default").cloned().unwrap_or(0.into()),
    })
}

fn round(call: &mut Call) -> Result {
    let (number, places) = (
        call.number()?,
        call.int_or("precision", 0)?.clamp(-300, 300) as i32,
    );
    let scale = 10_f64.powi(places);
    let rounded = match &*call.text_or("method", "common")? {
        "ceil" => return Ok(((number * scale).ceil() / scale + 0.0).into()),
        "floor" => return Ok(((number * scale).floor() / scale).into()),
        "common" if places < 0 => {
            (number / 10_f64.powi(-places)).round_ties_even() * 10_f64.powi(-places)
        }
        "common" => format!("{number:.0$}", places as usize)
            .parse()
            .unwrap_or(number),
        _ => return Err(invalid("the methods are common, ceil and floor")),
    };
    Ok(if is_float(&call.subject) {
        rounded.into()
    } else {
        (rounded as i64).into()
    })
}

fn file_size(call: &mut Call) -> Result {
    let bytes = float(&call.subject).ok_or_else(|| invalid("a number is needed"))?;
    let base: f64 = if call.flag("binary") { 1024.0 } else { 1000.0 };
    if bytes < base {
        return Ok(format!(
            "{} Byte{}",
            bytes as i64,
            if bytes == 1.0 { "" } else { "s" }
        )
        .into());
    }
    let power = (1..8)
        .find(|power| bytes < base.powi(power + 1))
        .unwrap_or(8);
    let unit = match (
        &UNITS[power as usize - 1..power as usize],
        call.flag("binary"),
    ) {
        (letter, true) => format!("{letter}iB"),
        (letter, false) => format!("{}B", letter.replace('K', "k")),
    };
    Ok(format!("{:.1} {unit}", bytes / base.powi(power)).into())
}

/// The power of 1024 that a unit's first letter stands for.
fn power_of(unit: &str) -> Option<i32> {
    format!("B{UNITS}")
        .find(unit.to_uppercase().chars().next()?)
        .map(|power| power as i32)
}

fn human_readable(call: &mut Call) -> Result {
    let size = if is_numeric(&call.subject) {
        call.number()?
    } else {
        return Err(invalid("a number is needed"));
    };
    let power = match call.optional("unit") {
        Some(unit) => power_of(&unit.to_string()).unwrap_or(0),
        None => (0..=8)
            .rfind(|power| size >= 1024_f64.powi(*power))
            .unwrap_or(0),
    };
    let unit = match (power as usize, call.flag("isbits")) {
        (0, true) => "bits".to_owned(),
        (0, false) => "Bytes".to_owned(),
        (power, is_bits) => format!(
            "{}{}",
            &UNITS[power - 1..power],
            if is_bits { "b" } else { "B" }
        ),
    };
    Ok(format!("{:.2} {unit}", size / 1024_f64.powi(power)).into())
}

fn human_to_bytes(call: &mut Call) -> Result {
    let text = call.text()?;
    let (digits, unit) = text.trim().split_at(
        text.trim()
            .find(char::is_alphabetic)
            .unwrap_or(text.trim().len()),
    );
    let unit = if unit.is_empty() {
        call.text_or("default_unit", "B")?
    } else {
        unit.to_owned()
    };
    let is_known = unit.len() == 1
        || unit.get(1..) == Some(if call.flag("isbits") { "b" } else { "B" })
        || unit
            .to_lowercase()
            .contains(if call.flag("isbits") { "bit" } else { "byte" });
    match (digits.trim().parse::<f64>(), power_of(&unit)) {
        (Ok(number), Some(power)) if is_known && number >= 0.0 => {
            Ok(((number * 1024_f64.powi(power)).round_ties_even() as i64).into())
        }
        _ => Err(invalid("write a size such as `10 MB`")),
    }
}
