//! Arithmetic, comparison and membership.

use std::sync::Arc;
use std::time::Duration;

use kst_core::duration;
use kst_core::value::{Shapes, Type, Value};
use kst_syntax::ast::{BinaryOperator as Op, UnaryOperator};

use super::{Fault, Meter, Outcome, equal, interpolate, order};

const NUMBER: Shapes = Shapes::INT.or(Shapes::DECIMAL);
const WORD: Shapes = Shapes::STRING.or(Shapes::HOST);

/// The operands that an operator takes, and what it makes of them.
fn forms(operator: Op) -> &'static [(Shapes, Shapes, Shapes)] {
    const INTS: (Shapes, Shapes, Shapes) = (Shapes::INT, Shapes::INT, Shapes::INT);
    const DURATIONS: (Shapes, Shapes, Shapes) =
        (Shapes::DURATION, Shapes::DURATION, Shapes::DURATION);
    const SCALED: (Shapes, Shapes, Shapes) = (Shapes::DURATION, Shapes::INT, Shapes::DURATION);
    const KEYED: Shapes = Shapes::MAP.or(Shapes::STRING);
    match operator {
        Op::Add => &[
            INTS,
            DURATIONS,
            (WORD, WORD, Shapes::STRING),
            (Shapes::LIST, Shapes::LIST, Shapes::LIST),
        ],
        Op::Subtract => &[INTS, DURATIONS],
        Op::Multiply => &[
            INTS,
            SCALED,
            (Shapes::INT, Shapes::DURATION, Shapes::DURATION),
        ],
        Op::Divide => &[INTS, SCALED],
        Op::Remainder => &[INTS],
        Op::In => &[
            (Shapes::ANY, Shapes::LIST, Shapes::BOOL),
            (Shapes::TEXT, KEYED, Shapes::BOOL),
        ],
        Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual => &[
            (NUMBER, NUMBER, Shapes::BOOL),
            (WORD, WORD, Shapes::BOOL),
            (Shapes::DURATION, Shapes::DURATION, Shapes::BOOL),
            (Shapes::LIST, Shapes::LIST, Shapes::BOOL),
        ],
        Op::Equal | Op::NotEqual | Op::And | Op::Or | Op::Default => {
            &[(Shapes::ANY, Shapes::ANY, Shapes::BOOL)]
        }
    }
}

pub fn binary_type(operator: Op, left: &Value, right: &Value) -> Outcome<Type> {
    let (on_left, on_right) = (left.shapes(), right.shapes());
    let fitting = forms(operator)
        .iter()
        .filter(|form| form.0.meets(on_left) && form.1.meets(on_right));
    Ok(match fitting.map(|form| form.2).reduce(Shapes::or) {
        None => return Err(mismatch(operator, left, right)),
        Some(Shapes::INT) => Type::INT,
        Some(Shapes::BOOL) => Type::Bool,
        Some(Shapes::STRING) => Type::String,
        Some(Shapes::DURATION) => Type::Duration,
        Some(Shapes::LIST) => Type::list(Type::Any),
        Some(_) => Type::Any,
    })
}

fn mismatch(operator: Op, left: &Value, right: &Value) -> Box<Fault> {
    let message = format!(
        "`{}` does not work on {} and {}",
        operator.symbol(),
        left.shapes(),
        right.shapes()
    );
    let fault = Fault::mistyped(
        message,
        if left.shapes() == Shapes::NULL {
            left
        } else {
            right
        },
    );
    let both = left.shapes().or(right.shapes());
    match operator {
        _ if left.shapes() == Shapes::NULL || right.shapes() == Shapes::NULL => {
            fault.help("give a default with `??`")
        }
        Op::Add if both.meets(Shapes::LIST) => {
            fault.help("to add one item, put it in brackets: `list + [item]`")
        }
        Op::Add if both.meets(Shapes::MAP) => fault.help("join maps with `merge(a, b)`"),
        Op::Add | Op::Remainder if both.meets(Shapes::TEXT) => {
            fault.help("build text with \"${a}${b}\", or read a number with `int(…)`")
        }
        Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual
            if both.meets(Shapes::TEXT) =>
        {
            fault.help(
                "compare versions as `version(a) < version(b)`, or read a number with `int(…)`",
            )
        }
        Op::In => {
            fault.help("`in` looks for an item in a list, a key in a map or text in a string")
        }
        _ if both.meets(Shapes::STRING) => fault.help("read a number with `int(…)`"),
        _ => fault,
    }
}

pub fn binary(operator: Op, left: &Value, right: &Value, meter: &mut Meter) -> Outcome {
    let ordered = || {
        order(left, right).ok_or_else(|| Fault::content("these values have no order among them"))
    };
    Ok(Value::Bool(match operator {
        Op::Equal => equal(left, right),
        Op::NotEqual => !equal(left, right),
        Op::Less => ordered()?.is_lt(),
        Op::LessOrEqual => ordered()?.is_le(),
        Op::Greater => ordered()?.is_gt(),
        Op::GreaterOrEqual => ordered()?.is_ge(),
        Op::In => contains(right, left),
        _ => return arithmetic(operator, left, right, meter),
    }))
}

pub fn contains(container: &Value, part: &Value) -> bool {
    match (container, part.as_text()) {
        (Value::List(items), _) => items.iter().any(|item| equal(item, part)),
        (Value::Map(entries), Some(key)) => entries.contains_key(key),
        (_, Some(part)) => container.as_text().is_some_and(|text| text.contains(part)),
        _ => false,
    }
}

fn arithmetic(operator: Op, left: &Value, right: &Value, meter: &mut Meter) -> Outcome {
    let millis = |length: &Duration| i64::try_from(length.as_millis()).unwrap_or(i64::MAX);
    let millis = match (left, right) {
        (Value::Int(left), Value::Int(right)) => {
            return integer(operator, *left, *right).map(Value::Int);
        }
        (Value::List(left), Value::List(right)) => return concatenate(&[left, right], meter),
        (Value::Duration(left), Value::Duration(right)) => {
            integer(operator, millis(left), millis(right))?
        }
        (Value::Duration(length), Value::Int(factor))
        | (Value::Int(factor), Value::Duration(length)) => {
            integer(operator, millis(length), *factor)?
        }
        _ => return interpolate(&[left.clone(), right.clone()], meter),
    };
    let length = u64::try_from(millis).ok().and_then(duration::from_millis);
    length
        .map(Value::Duration)
        .ok_or_else(|| Fault::content("a duration lies between zero and a thousand years"))
}

fn integer(operator: Op, left: i64, right: i64) -> Outcome<i64> {
    let result = match operator {
        Op::Add => left.checked_add(right),
        Op::Subtract => left.checked_sub(right),
        Op::Multiply => left.checked_mul(right),
        _ if right == 0 => return Err(Fault::content("division by zero").blame(1)),
        Op::Divide => left.checked_div(right),
        _ => left.checked_rem(right),
    };
    result.ok_or_else(overflow)
}

fn overflow() -> Box<Fault> {
    Fault::content("the result overflows a 64-bit int")
}

pub fn concatenate(lists: &[&[Value]], meter: &mut Meter) -> Outcome {
    meter.list(lists.iter().map(|list| list.len()).sum())?;
    Ok(Value::List(Arc::new(lists.concat())))
}

pub fn unary_type(operator: UnaryOperator, operand: &Value) -> Outcome<Type> {
    let (ty, message) = match operator {
        UnaryOperator::Not => (Type::Bool, "`!` works on a bool"),
        UnaryOperator::Negate => (Type::INT, "`-` works on an int"),
    };
    if operand.shapes().meets(ty.shapes()) {
        Ok(ty)
    } else {
        Err(Fault::mistyped(message, operand).blame(0))
    }
}

/// The operand has passed [`unary_type`], so its type tells the operator.
pub fn unary(operand: &Value) -> Outcome {
    match operand {
        Value::Int(number) => number.checked_neg().map(Value::Int).ok_or_else(overflow),
        _ => Ok(Value::Bool(*operand == Value::Bool(false))),
    }
}
