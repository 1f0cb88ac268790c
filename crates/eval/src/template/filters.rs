//! Tera as kst sets it up, and values on their way in and out of it.

use std::sync::{Arc, LazyLock};

use kst_core::value::{Map, Value};
use kst_core::{duration, nearest};
use kst_data::portable_decimal;
use tera::value::Key;
use tera::{Kwargs, State, Tera, TeraResult};

use super::metering::metered;
use crate::compute::{Meter, Outcome, Summary};
use crate::functions::{self, Function};

pub const NULL: &str = "is null";
pub const UNDEFINED: &str = "is not defined";

/// The first key of every host in a template. Its address tells a host from a user's map with the same keys.
pub static HOST_NAME_KEY: LazyLock<Arc<str>> = LazyLock::new(|| "name".into());

/// One turn of a loop, in steps.
const TURN_COST: usize = 16;

/// Functions of the language that are filters too.
const BORROWED: [&str; 12] = [
    "base64",
    "base64_decode",
    "sha256",
    "to_json",
    "to_yaml",
    "to_toml",
    "to_ini",
    "from_json",
    "from_yaml",
    "shell_quote",
    "dirname",
    "basename",
];
const COMMON: [&str; 16] = [
    "default", "join", "length", "upper", "lower", "trim", "replace", "indent", "sort", "unique",
    "first", "last", "split", "keys", "values", "reverse",
];

pub fn tera() -> Tera {
    let mut tera = Tera::new();
    tera.autoescape_on(Vec::<&'static str>::new());
    tera.register_filter("kst_print", |value: tera::Value, _: Kwargs, _: &State| {
        printable(value).and_then(kept)
    });
    tera.register_filter("kst_defined", |value: tera::Value, _: Kwargs, _: &State| {
        defined(value)
    });
    tera.register_filter("kst_keep", |value: tera::Value, _: Kwargs, _: &State| {
        kept(value)
    });
    tera.register_filter("kst_turn", |_: tera::Value, _: Kwargs, _: &State| {
        metered(|meter| meter.work(TURN_COST)).map(|()| false)
    });
    tera.register_filter("kst_turns", |over: tera::Value, _: Kwargs, _: &State| {
        metered(|meter| meter.work(over.len().unwrap_or(0).saturating_mul(TURN_COST)))
            .map(|()| over)
    });
    tera.register_filter("join", |list: tera::Value, arguments: Kwargs, _: &State| {
        let separator = arguments.get::<&str>("sep")?.unwrap_or_default();
        call(
            functions::named("join"),
            &[from_tera(&defined(list)?), separator.into()],
        )
    });
    for name in BORROWED {
        tera.register_filter(name, move |value: tera::Value, _: Kwargs, _: &State| {
            call(functions::named(name), &[from_tera(&defined(value)?)])
        });
    }
    tera
}

/// What to write instead of a filter that Tera does not know.
pub fn advice(filter: &str) -> String {
    let known = || BORROWED.into_iter().chain(COMMON);
    let renamed = crate::hints::function(filter).filter(|name| known().any(|known| known == *name));
    match renamed.or_else(|| nearest(filter, known())) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "compute the value in the .kst file, and pass it to the template".to_owned(),
    }
}

fn call(function: Option<&Function>, arguments: &[Value]) -> TeraResult<tera::Value> {
    let function = function.ok_or_else(|| tera::Error::message("unknown filter"))?;
    metered(|meter| {
        function
            .result_type(arguments)
            .and_then(|_| function.run(arguments, meter))
    })
    .map(|it| to_tera(&it))
}

fn defined(value: tera::Value) -> TeraResult<tera::Value> {
    if value.is_undefined() {
        Err(tera::Error::message(UNDEFINED))
    } else {
        Ok(value)
    }
}

fn printable(value: tera::Value) -> TeraResult<tera::Value> {
    if value.is_none() {
        return Err(tera::Error::message(NULL));
    }
    defined(host_name(&value).cloned().unwrap_or(value))
}

/// Charges for a value as if it were written out, so that one that doubles itself soon meets a limit.
fn kept(value: tera::Value) -> TeraResult<tera::Value> {
    fn charge(value: &tera::Value, depth: usize, meter: &mut Meter) -> Outcome<()> {
        Summary {
            depth,
            ..Default::default()
        }
        .check()?;
        meter.work(1 + value.as_str().map_or(0, str::len) / 8)?;
        let mut parts = value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_map().into_iter().flat_map(|it| it.values()));
        parts.try_for_each(|part| charge(part, depth + 1, meter))
    }
    metered(|meter| charge(&value, 0, meter)).map(|()| value)
}

fn host_name(value: &tera::Value) -> Option<&tera::Value> {
    let (key, name) = value.as_map()?.iter().next()?;
    matches!(key, Key::String(key) if Arc::ptr_eq(key, &HOST_NAME_KEY)).then_some(name)
}

fn to_tera(value: &Value) -> tera::Value {
    to_tera_with(value, to_tera)
}

/// `part` converts what a list or a map holds.
pub fn to_tera_with(value: &Value, part: impl Fn(&Value) -> tera::Value) -> tera::Value {
    match value.exposed() {
        Value::Bool(value) => (*value).into(),
        Value::Int(number) => (*number).into(),
        // A float would lose digits. Nothing is escaped, so Tera's mark for safe text is free to say "a number".
        Value::Decimal(text) => tera::Value::safe_string(text),
        Value::Duration(length) => duration::format(*length).into(),
        Value::List(items) => items.iter().map(part).collect::<Vec<_>>().into(),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, value)| (Key::String(key.clone()), part(value)))
            .collect::<tera::Map>()
            .into(),
        Value::Ref(reference) => reference.id.to_string().into(),
        other => other
            .as_text()
            .map_or_else(tera::Value::none, tera::Value::from),
    }
}

fn from_tera(value: &tera::Value) -> Value {
    let value = host_name(value).unwrap_or(value);
    if let Some(items) = value.as_array() {
        items.iter().map(from_tera).collect()
    } else if let Some(entries) = value.as_map() {
        entries
            .iter()
            .map(|(key, value)| (Arc::from(key.to_string()), from_tera(value)))
            .collect::<Map>()
            .into()
    } else if value.is_f64() || is_decimal(value) {
        Value::Decimal(value.to_string().into())
    } else if value.is_none() || value.is_undefined() {
        Value::Null
    } else {
        let scalar = value
            .as_bool()
            .map(Value::Bool)
            .or_else(|| value.as_i64().map(Value::Int));
        scalar.unwrap_or_else(|| value.to_string().into())
    }
}

fn is_decimal(value: &tera::Value) -> bool {
    value.is_safe()
        && value
            .as_str()
            .is_some_and(|text| text.parse::<i64>().is_err() && portable_decimal(text).is_some())
}
