//! The functions that a lowered template calls, as far as they need no files and no hosts.

use minijinja::formatting::FormatStyle;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, State, Value, context};

use crate::call::item;
use crate::lower::PREFIX;
use crate::marker::{Marker, Omit, Result, invalid, undefined, usable};
use crate::objects::{self, Container, Items, Variables, each, is_list, is_map, limit_depth};
use crate::printing::{compare, contains, formatted, text};
use crate::{filters, methods, tests};

pub type Arguments = Rest<ValueOrKwargs>;

pub fn install(environment: &mut Environment<'static>) {
    let mut add =
        |name: &str, function| environment.add_global(format!("{PREFIX}{name}"), function);
    add(
        "use",
        Value::from_function(|value: &Value| usable(value).cloned()),
    );
    add(
        "item",
        Value::from_function(|value: &Value, key: &Value| item(value, key)),
    );
    add("nothing", Value::from_function(|| Value::UNDEFINED));
    add(
        "own",
        Value::from_function(|state: &State, value: &Value| own(state, value)),
    );
    add("keep", Value::from_function(keep));
    add(
        "each",
        Value::from_function(|state: &State, value: &Value| each(state, value).map(Value::from)),
    );
    add("slice", Value::from_function(slice));
    add("operator", Value::from_function(operator));
    add(
        "filter",
        Value::from_function(|state: &mut State, name: &str, arguments: Arguments| {
            filters::apply(state, name, &arguments.into_values())
        }),
    );
    add(
        "test",
        Value::from_function(|state: &mut State, name: &str, arguments: Arguments| {
            tests::apply(state, name, &arguments.into_values())
        }),
    );
    add(
        "method",
        Value::from_function(|state: &mut State, name: &str, arguments: Arguments| {
            methods::call_method(state, name, &arguments.into_values())
        }),
    );
    environment.add_global("omit", Value::from_object(Omit));
    environment.add_function("undef", |arguments: Arguments| {
        undefined(match arguments.first() {
            Some(hint) if hint.is_kwargs() => item(hint, &"hint".into()).to_string(),
            Some(hint) => hint.to_string(),
            None => "a mandatory variable is not set".into(),
        })
    });
    environment.add_function("dict", dict);
    environment.add_function("now", |_: Arguments| -> Result {
        Err(invalid("`now` would give another result in every run"))
    });
    environment.remove_global("debug");
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
}

/// A list or a map that its methods can change.
fn own(state: &State, value: &Value) -> Result {
    let is_literal_map = value
        .downcast_object_ref::<indexmap::IndexMap<Value, Value>>()
        .is_some();
    let is_owned = value.downcast_object_ref::<Container>().is_some();
    if is_owned || value.is_tuple() || !is_list(value) && !is_literal_map {
        return Ok(value.clone());
    }
    Ok(match objects::contents(state, value)? {
        Items::List(items) => Container::list(items),
        Items::Map(entries) => Container::map(entries),
    })
}

/// A value for a namespace, which outlives the turns of a loop.
fn keep(state: &State, value: &Value) -> Result {
    let value = own(state, value)?;
    limit_depth(state, &value, 1)?;
    Ok(value)
}

fn dict(state: &State, arguments: Arguments) -> Result {
    let mut entries = Vec::new();
    for argument in arguments.into_values() {
        if is_map(&argument) || argument.downcast_object_ref::<Variables>().is_some() {
            entries.extend(objects::pairs(state, &argument)?);
            continue;
        }
        for pair in objects::items(state, &argument)? {
            let [key, value] = each(state, &pair)?
                .try_into()
                .map_err(|_| invalid("`dict` takes pairs"))?;
            entries.push((key, value));
        }
    }
    Ok(objects::map(entries))
}

fn slice(state: &State, value: &Value, start: &Value, stop: &Value, step: &Value) -> Result {
    if Marker::of(value).is_some() {
        return Ok(value.clone());
    }
    let native = state.env().compile_expression("value[start:stop:step]")?;
    own(state, &native.eval(context! { value => value.clone(), start => start.clone(), stop => stop.clone(), step => step.clone() })?)
}

fn operator(state: &State, symbol: &str, left: &Value, right: &Value) -> Result {
    Ok(match (symbol, left.as_str()) {
        ("<", _) => compare(state, left, right)?.is_lt().into(),
        ("<=", _) => compare(state, left, right)?.is_le().into(),
        (">", _) => compare(state, left, right)?.is_gt().into(),
        (">=", _) => compare(state, left, right)?.is_ge().into(),
        ("in", _) => contains(state, right, left)?.into(),
        ("~", _) => (text(state, left)? + &text(state, right)?).into(),
        (_, Some(pattern)) => {
            let values = if right.is_tuple() {
                each(state, right)?
            } else {
                vec![right.clone()]
            };
            formatted(state, FormatStyle::Printf, pattern, &values)?
        }
        _ => {
            let native = state.env().compile_expression("left % right")?;
            native.eval(context! { left => left.clone(), right => right.clone() })?
        }
    })
}
