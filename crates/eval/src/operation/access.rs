//! `a.b` and `a[b]` on lists and maps.

use kst_core::value::{Shapes, Type, Value};

use crate::compute::{Cause, Fault, Outcome};
use crate::hints;

const KEYS_LISTED: usize = 12;

/// What becomes of a key or an index that is not there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Fails,
    /// On the left of `??`.
    IsNull,
}

/// The type of what a list or map holds.
pub fn item_type(container: &Value) -> Type {
    match container.as_unknown().map(|unknown| unknown.ty.required()) {
        Some(Type::List(item) | Type::Map(item)) => (**item).clone(),
        _ => Type::Any,
    }
}

pub(super) fn result_type(container: &Value, key: &Value, missing: Missing) -> Outcome<Type> {
    let (of, by) = (container.shapes(), key.shapes());
    if !by.meets(Shapes::INT.or(Shapes::TEXT)) {
        return Err(Fault::mistyped("an index is an int or a string", key).blame(1));
    }
    let fits = of.meets(Shapes::LIST) && by.meets(Shapes::INT)
        || of.meets(Shapes::MAP.or(Shapes::HOST).or(Shapes::REF)) && by.meets(Shapes::TEXT)
        || of == Shapes::NULL && missing == Missing::IsNull;
    if !fits {
        return Err(mismatch(container, key));
    }
    let ty = match (
        container.as_unknown().map(|unknown| unknown.ty.required()),
        key,
    ) {
        (Some(Type::Record(fields)), Value::String(name)) => {
            match fields.iter().find(|field| field.name == *name) {
                Some(field) => field.ty.clone(),
                None => {
                    return Err(no_key(
                        Cause::Type,
                        name,
                        fields.iter().map(|field| &*field.name).collect(),
                    ));
                }
            }
        }
        _ => item_type(container),
    };
    Ok(if missing == Missing::IsNull && ty != Type::Any {
        ty.optional()
    } else {
        ty
    })
}

fn mismatch(container: &Value, key: &Value) -> Box<Fault> {
    let of = container.shapes();
    let Value::String(name) = key else {
        let fault = Fault::mistyped(
            format!("{of} cannot be indexed by {}", key.shapes()),
            container,
        )
        .blame(0);
        return if of == Shapes::MAP {
            fault.help("the keys of a map are strings")
        } else {
            fault
        };
    };
    let fault = Fault::mistyped(format!("{of} has no field `{name}`"), container).blame(0);
    match crate::functions::named(hints::function(name).unwrap_or(name)) {
        Some(function) => fault.help(format!(
            "there are no methods: call `{}`",
            function.signature()
        )),
        None if of == Shapes::LIST => fault.help(format!(
            "take one item, `…[0].{name}`, or all: `[x.{name} for x in …]`"
        )),
        None if of == Shapes::NULL => fault.help("give a default with `??`"),
        None => fault,
    }
}

fn no_key(cause: Cause, name: &str, keys: Vec<&str>) -> Box<Fault> {
    let listed = match keys.len() {
        1..=KEYS_LISTED => format!("the keys are {}", keys.join(", ")),
        _ => "set it (for `vars`, in group_vars/all.yml or with `--set`)".to_owned(),
    };
    let help = if cause == Cause::Content {
        format!("{listed}; `?? …` gives a default")
    } else {
        listed
    };
    Fault::new(cause, format!("there is no key `{name}`"))
        .help(help)
        .suggest(name, keys)
}

pub(super) fn get(container: &Value, key: &Value, missing: Missing) -> Outcome {
    let found = match (container, key) {
        (Value::List(items), Value::Int(index)) => {
            let from_start = if *index < 0 {
                index.saturating_add_unsigned(items.len() as u64)
            } else {
                *index
            };
            usize::try_from(from_start)
                .ok()
                .and_then(|index| items.get(index))
        }
        (Value::Map(entries), _) => key.as_text().and_then(|key| entries.get(key)),
        (Value::Null, _) => None,
        _ => {
            let fault =
                Fault::content("a host or a reference that is chosen during the run has no fields");
            return Err(fault.help("read the field first, and choose afterwards"));
        }
    };
    match (found, container) {
        (Some(found), _) => Ok(found.clone()),
        _ if missing == Missing::IsNull => Ok(Value::Null),
        (_, Value::Map(entries)) => Err(no_key(
            Cause::Content,
            key.as_text().unwrap_or_default(),
            entries.keys().map(|key| &**key).collect(),
        )),
        _ => {
            let (index, length) = (
                key.as_int().unwrap_or_default(),
                container.as_list().map_or(0, <[_]>::len),
            );
            let fault = Fault::content(format!("there is no item {index} in a list of {length}"));
            Err(fault.help("items are counted from 0; `?? …` gives a default"))
        }
    }
}
