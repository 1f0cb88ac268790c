//! A value that is known later, as plain data that a host can keep. A rollback or a prune computes the parts of a kind
//! from it, without the states.
//!
//! This is a stored format. Null, bools, ints and strings stand for themselves. All else is a list whose first item
//! names an operator, a function or one of the words below.

use kst_core::value::{FieldRef, Map, Type, Value};
use kst_core::{HostName, ResourceId, ResourceRef, Span, duration};
use kst_syntax::ast::BinaryOperator::*;
use kst_syntax::ast::UnaryOperator;

use super::later::{Later, Step};
use super::{Collection, Missing, Operation};
use crate::compute::{Location, Meter};
use crate::functions::{self, Body};

/// Leaves room for the record around it, within the depth that a JSON parser accepts.
const DEEPEST: usize = 100;

fn words() -> impl Iterator<Item = (&'static str, Operation)> {
    let operators = [
        Multiply,
        Divide,
        Remainder,
        Add,
        Subtract,
        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        Greater,
        GreaterOrEqual,
        In,
    ];
    let others = [
        ("!", Operation::Unary(UnaryOperator::Not)),
        ("0-", Operation::Unary(UnaryOperator::Negate)),
        ("${}", Operation::Interpolate),
        (".", Operation::Access(Missing::Fails)),
        (".?", Operation::Access(Missing::IsNull)),
        ("if", Operation::Choose),
        ("??", Operation::Default),
        ("=", Operation::Entry),
        ("[]+", Operation::Collect(Collection::List)),
        ("{}+", Operation::Collect(Collection::Map)),
    ];
    // A host's records must not make the controller read anything.
    let pure = functions::functions()
        .filter(|function| matches!(function.body, Body::Pure(_) | Body::PerHost(_)));
    let operators = operators.map(|operator| (operator.symbol(), Operation::Binary(operator)));
    operators
        .into_iter()
        .chain(others)
        .chain(pure.map(|function| (function.name, Operation::Call(function))))
}

/// None if it takes a template, a reference or the environment. Of each field only the name is kept, and secrets stay
/// secret.
pub fn encode(value: &Value) -> Option<Value> {
    encode_at(value, 0)
}

fn encode_at(value: &Value, depth: usize) -> Option<Value> {
    if depth > DEEPEST {
        return None;
    }
    let list = |start: &[Value], parts: &[Value]| {
        let parts = parts.iter().map(|part| encode_at(part, depth + 1));
        start
            .iter()
            .cloned()
            .map(Some)
            .chain(parts)
            .collect::<Option<Value>>()
    };
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::String(_) => Some(value.clone()),
        Value::Host(host) => Some(host.as_str().into()),
        Value::Decimal(text) => list(&["0.0".into(), (**text).into()], &[]),
        Value::Duration(length) => list(&["0s".into(), duration::format(*length).into()], &[]),
        Value::List(items) => list(&["[]".into()], items),
        Value::Map(entries) => {
            let pairs = entries
                .iter()
                .flat_map(|(key, value)| [Value::String(key.clone()), value.clone()]);
            list(&["{}".into()], &Vec::from_iter(pairs))
        }
        // What is computed from a secret becomes one again by itself.
        Value::Secret(_) if value.as_unknown().is_some() => encode_at(value.exposed(), depth),
        Value::Secret(_) => {
            Some(list(&["(secret)".into()], std::slice::from_ref(value.exposed()))?.into_secret())
        }
        Value::Ref(_) | Value::Unusable(_) => None,
        Value::Unknown(_) => {
            let Later { step, operands, .. } = Later::of(value)?;
            match step {
                Step::Field(field) => list(&["$".into(), (*field.field).into()], &[]),
                Step::Current(level) => list(&["for item".into(), Value::Int(*level as i64)], &[]),
                Step::Each(level, Collection::List) => {
                    list(&["[for]".into(), Value::Int(*level as i64)], operands)
                }
                Step::Each(level, Collection::Map) => {
                    list(&["{for}".into(), Value::Int(*level as i64)], operands)
                }
                Step::Apply(Operation::Conform(check)) if !has_defaults(&check.ty) => {
                    encode_at(operands.first()?, depth)
                }
                Step::Apply(operation) => list(
                    &[words().find(|(_, own)| own == operation)?.0.into()],
                    operands,
                ),
            }
        }
    }
}

fn has_defaults(ty: &Type) -> bool {
    match ty {
        Type::Record(fields) => fields
            .iter()
            .any(|field| field.default.is_some() || has_defaults(&field.ty)),
        Type::List(inner) | Type::Map(inner) | Type::Optional(inner) => has_defaults(inner),
        Type::Union(members) => members.iter().any(has_defaults),
        _ => false,
    }
}

/// None if no kst would have written this.
pub fn decode(stored: &Value, span: Span) -> Option<Value> {
    let Some(items) = stored.as_list() else {
        return stored.as_map().is_none().then(|| stored.clone());
    };
    let (word, rest) = items.split_first()?;
    let decoded = |parts: &[Value]| {
        parts
            .iter()
            .map(|part| decode(part, span))
            .collect::<Option<Vec<_>>>()
    };
    let node = |step, parts| {
        Later::node(
            step,
            Type::Any,
            &decoded(parts)?,
            &Location::at(span),
            &mut Meter::default(),
        )
        .ok()
    };
    let level = |number: &Value| usize::try_from(number.as_int()?).ok();
    let field = |name: &str| FieldRef {
        resource: ResourceRef {
            id: ResourceId::new("", ""),
            host: HostName::new(""),
        },
        field: name.into(),
    };
    match (word.as_str()?, rest) {
        ("0.0", [text]) => Some(Value::Decimal(text.as_str()?.into())),
        ("0s", [text]) => duration::parse(text.as_str()?).map(Value::Duration),
        ("[]", items) => Some(Value::from_iter(decoded(items)?)),
        ("{}", pairs) => {
            let entry = |pair: &[Value]| Some((pair[0].as_str()?.into(), pair.get(1)?.clone()));
            decoded(pairs)?
                .chunks(2)
                .map(entry)
                .collect::<Option<Map>>()
                .map(Value::from)
        }
        ("(secret)", [inner]) => Some(decode(inner, span)?.into_secret()),
        ("$", [name]) => Some(Later::field(field(name.as_str()?), Type::Any, span)),
        // What waits for no field would count as unknown for good.
        ("for item", [number]) => Some(Later::leaf(
            Step::Current(level(number)?),
            vec![field("name")],
            Type::Any,
            span,
        )),
        ("[for]", [number, parts @ ..]) => {
            node(Step::Each(level(number)?, Collection::List), parts)
        }
        ("{for}", [number, parts @ ..]) => node(Step::Each(level(number)?, Collection::Map), parts),
        (word, parts) => node(Step::Apply(words().find(|(own, _)| *own == word)?.1), parts),
    }
}
