//! Values known later: what is left of an expression when everything that could be computed has been.

use std::any::Any;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use kst_core::value::{Deferred, FieldRef, Map, Shapes, Size, Type, Unknown, Value};
use kst_core::{Diagnostic, ResourceRef, Span, locked};

use super::apply::{Check, Collection, Operation};
use crate::compute::{Fault, Location, Meter, Outcome, Summary, alike};

const NODE_BYTES: usize = 256;

#[derive(Debug)]
pub struct Later {
    pub(super) step: Step,
    pub(super) operands: Vec<Value>,
    ty: Type,
    fields: Vec<FieldRef>,
    size: Size,
    span: Span,
    operand_spans: Vec<Option<Span>>,
    /// The text of its only field when it was last computed, and the result. The uses of a kind thus parse their
    /// shared observation once.
    latest: Mutex<Option<(Value, Value)>>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Field(FieldRef),
    Apply(Operation),
    /// A comprehension. Its operands are what it loops over, and the part that each iteration adds.
    Each(Level, Collection),
    /// The key and the item of the current iteration, as a list of two.
    Current(Level),
}

/// Tells nested comprehensions apart: how many are around this one.
type Level = usize;

pub fn is_later(value: &Value) -> bool {
    value
        .as_unknown()
        .is_some_and(|unknown| unknown.later.is_some())
}

/// Unknown for good: a fact that was not gathered, or the result of a mistake.
pub fn is_placeholder(value: &Value) -> bool {
    value
        .as_unknown()
        .is_some_and(|unknown| unknown.later.is_none())
}

/// Whether two declarations say the same, as far as can be told.
pub fn agree(left: &Value, right: &Value) -> bool {
    if is_placeholder(left) || is_placeholder(right) {
        return true;
    }
    left.is_secret() == right.is_secret()
        && match (Later::of(left), Later::of(right)) {
            (Some(left), Some(right)) => left.agrees_with(right),
            _ => alike(left.exposed(), right.exposed(), agree),
        }
}

/// The result of an operation, or an unknown value that will compute it later.
pub fn apply(
    operation: &Operation,
    operands: &[Value],
    location: &Location,
    meter: &mut Meter,
) -> Outcome {
    operation.apply(operands, meter, |ty, meter| {
        Later::node(
            Step::Apply(operation.clone()),
            ty,
            operands,
            location,
            meter,
        )
    })
}

impl Later {
    pub(super) fn of(value: &Value) -> Option<&Self> {
        let deferred: &dyn Any = &**value.as_unknown()?.later.as_ref()?;
        deferred.downcast_ref()
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.step == other.step
            && self.operands.len() == other.operands.len()
            && self
                .operands
                .iter()
                .zip(&other.operands)
                .all(|(ours, theirs)| agree(ours, theirs))
    }

    pub fn field(field: FieldRef, ty: Type, span: Span) -> Value {
        Self::leaf(Step::Field(field.clone()), vec![field], ty, span)
    }

    /// The pair of key and item in a comprehension over a value that is not known.
    pub fn current(level: Level, over: &Value, span: Span) -> Value {
        Self::leaf(
            Step::Current(level),
            over.awaited_fields(),
            Type::list(Type::Any),
            span,
        )
    }

    pub fn each(
        level: Level,
        collection: Collection,
        operands: [Value; 2],
        span: Span,
        meter: &mut Meter,
    ) -> Outcome {
        let ty = Operation::Collect(collection).result_type(&[])?;
        Self::node(
            Step::Each(level, collection),
            ty,
            &operands,
            &Location::at(span),
            meter,
        )
    }

    /// The same value, checked against a type once it is known.
    pub fn checked(value: &Value, check: Check, span: Span, meter: &mut Meter) -> Value {
        let (ty, operands) = (check.ty.clone(), std::slice::from_ref(value));
        let step = Step::Apply(Operation::Conform(Arc::new(check)));
        Self::unbounded(step, ty, operands, &Location::at(span), meter).into_value()
    }

    /// Visits each resource that a value names or waits for, or may name once it is known.
    pub fn resources_in(value: &Value, visit: &mut dyn FnMut(&ResourceRef)) {
        value.any(&mut |part| {
            match (part, Self::of(part)) {
                (Value::Ref(resource), _) => visit(resource),
                (
                    Value::Unknown(_),
                    Some(Self {
                        step: Step::Field(field),
                        ..
                    }),
                ) => visit(&field.resource),
                (Value::Unknown(_), Some(later)) => later
                    .operands
                    .iter()
                    .for_each(|it| Self::resources_in(it, visit)),
                _ => {}
            }
            false
        });
    }

    /// Whether a value has a part that no field will ever give.
    pub fn holds_placeholder(value: &Value) -> bool {
        value.any(&mut |part| match (part, Self::of(part)) {
            (Value::Unknown(_), Some(later)) => later.operands.iter().any(Self::holds_placeholder),
            _ => is_placeholder(part),
        })
    }

    /// The secrets that are written into a value, at any depth of its computation.
    pub fn secrets_in(value: &Value) -> Vec<Value> {
        let mut found = Vec::new();
        value.any(&mut |part| {
            match (part, Self::of(part)) {
                (Value::Unknown(_), Some(later)) => {
                    found.extend(later.operands.iter().flat_map(Self::secrets_in))
                }
                (Value::Secret(_), _) if !part.holds_unknown() => found.push(part.clone()),
                _ => {}
            }
            false
        });
        found
    }

    /// The same value, with more known about its type.
    pub fn typed(value: &Value, ty: Type) -> Value {
        let later = value.as_unknown().and_then(|unknown| unknown.later.clone());
        Value::Unknown(Arc::new(Unknown { ty, later })).with_secrecy_of(value)
    }

    pub(super) fn leaf(step: Step, fields: Vec<FieldRef>, ty: Type, span: Span) -> Value {
        let (operands, operand_spans) = (Vec::new(), Vec::new());
        Self {
            step,
            operands,
            ty,
            fields,
            size: Size::default(),
            span,
            operand_spans,
            latest: Mutex::default(),
        }
        .into_value()
    }

    pub(super) fn node(
        step: Step,
        ty: Type,
        operands: &[Value],
        location: &Location,
        meter: &mut Meter,
    ) -> Outcome {
        let node = Self::unbounded(step, ty, operands, location, meter);
        Summary::from(node.size).check()?;
        meter
            .allocate(NODE_BYTES + size_of::<FieldRef>() * (node.fields.len() + operands.len()))?;
        Ok(node.into_value())
    }

    fn unbounded(
        step: Step,
        ty: Type,
        operands: &[Value],
        location: &Location,
        meter: &mut Meter,
    ) -> Self {
        let mut summary = Summary::default();
        let mut fields = IndexSet::new();
        for operand in operands {
            let part = meter.summary(operand);
            summary.add(part);
            if part.unknown {
                meter.count(part.items);
                fields.extend(operand.awaited_fields());
            }
        }
        Self {
            step,
            operands: operands.to_vec(),
            ty,
            fields: fields.into_iter().collect(),
            size: Size {
                items: summary.items,
                bytes: summary.bytes,
                depth: summary.depth,
            },
            span: location.whole,
            operand_spans: (0..operands.len()).map(location.operand).collect(),
            latest: Mutex::default(),
        }
    }

    fn into_value(self) -> Value {
        let (ty, is_secret) = (self.ty.clone(), *self.ty.required() == Type::Secret);
        let value = if self.fields.is_empty() {
            Value::unknown(ty)
        } else {
            Value::Unknown(Arc::new(Unknown {
                ty,
                later: Some(Arc::new(self)),
            }))
        };
        if is_secret {
            value.into_secret()
        } else {
            value
        }
    }
}

impl Deferred for Later {
    fn fields(&self) -> &[FieldRef] {
        &self.fields
    }

    fn size(&self) -> Size {
        self.size
    }

    fn compute(&self, field: &dyn Fn(&FieldRef) -> Value) -> Result<Value, Diagnostic> {
        Resolver {
            field,
            current: Vec::new(),
            meter: Meter::default(),
        }
        .later(self)
    }
}

struct Resolver<'a> {
    field: &'a dyn Fn(&FieldRef) -> Value,
    current: Vec<(Level, Value)>,
    meter: Meter,
}

type Resolved = Result<Value, Diagnostic>;

impl Resolver<'_> {
    fn value(&mut self, value: &Value) -> Resolved {
        if !self.meter.summary(value).unknown {
            return Ok(value.clone());
        }
        let resolved = match value.exposed() {
            Value::List(items) => items
                .iter()
                .map(|item| self.value(item))
                .collect::<Resolved>()?,
            Value::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), self.value(value)?)));
                entries.collect::<Result<Map, Diagnostic>>()?.into()
            }
            other => {
                Later::of(other).map_or_else(|| Ok(other.clone()), |later| self.later(later))?
            }
        };
        Ok(resolved.with_secrecy_of(value))
    }

    fn later(&mut self, later: &Later) -> Resolved {
        let input = match (&later.step, later.fields.as_slice()) {
            (Step::Apply(Operation::Call(_)) | Step::Each(..), [field])
                if self.current.is_empty() =>
            {
                (self.field)(field)
            }
            _ => Value::Null,
        };
        let Value::String(text) = &input else {
            return self.compute(later);
        };
        if let Some((Value::String(then), result)) = &*locked(&later.latest)
            && Arc::ptr_eq(then, text)
        {
            return Ok(result.clone());
        }
        let result = self.compute(later)?;
        *locked(&later.latest) = Some((input, result.clone()));
        Ok(result)
    }

    fn compute(&mut self, later: &Later) -> Resolved {
        let location = Location {
            whole: later.span,
            operand: &|index| later.operand_spans.get(index).copied().flatten(),
        };
        self.meter
            .work(1)
            .map_err(|fault| fault.placed(&location, &[]))?;
        let still_unknown = || Value::unknown(later.ty.clone());
        let (operation, operands) = match (&later.step, later.operands.as_slice()) {
            (Step::Field(field), _) => {
                let value = (self.field)(field);
                return Ok(if value.as_unknown().is_some() {
                    still_unknown().with_secrecy_of(&value)
                } else {
                    value
                });
            }
            (Step::Current(level), _) => {
                let current = self.current.iter().rfind(|(own, _)| own == level);
                return Ok(current.map_or_else(still_unknown, |(_, pair)| pair.clone()));
            }
            (Step::Each(level, collection), [over, part]) => {
                let over = self.value(over)?;
                if over.as_unknown().is_some() {
                    return Ok(still_unknown());
                }
                let mut parts = Vec::new();
                for (key, item) in
                    iterations(&over).map_err(|fault| fault.placed(&location, &[]))?
                {
                    self.current.push((*level, Value::from_iter([key, item])));
                    parts.push(self.value(part)?);
                    self.current.pop();
                }
                (Operation::Collect(*collection), parts)
            }
            (
                Step::Apply(operation @ (Operation::Choose | Operation::Default)),
                [first, rest @ ..],
            ) => {
                let mut operands = vec![self.value(first)?];
                let needed = match (operation, operands.first().map(Value::exposed)) {
                    (Operation::Choose, Some(Value::Bool(condition))) => {
                        Some(usize::from(!condition))
                    }
                    (Operation::Default, Some(Value::Null)) => Some(0),
                    _ => None,
                };
                for (index, operand) in rest.iter().enumerate() {
                    operands.push(if needed == Some(index) {
                        self.value(operand)?
                    } else {
                        still_unknown()
                    });
                }
                (operation.clone(), operands)
            }
            (Step::Apply(operation), operands) => (
                operation.clone(),
                operands
                    .iter()
                    .map(|operand| self.value(operand))
                    .collect::<Result<_, _>>()?,
            ),
            (Step::Each(..), _) => return Ok(still_unknown()),
        };
        apply(&operation, &operands, &location, &mut self.meter)
            .map_err(|fault| fault.placed(&location, &operands))
    }
}

/// The key and the item of each iteration of a loop. The key of a list's item is its index.
pub fn iterations(over: &Value) -> Outcome<impl Iterator<Item = (Value, Value)>> {
    if !over.shapes().meets(Shapes::LIST.or(Shapes::MAP)) {
        let help = match over.shapes() {
            Shapes::INT => "to count, loop over `range(0, …)`",
            Shapes::NULL => "give a default: `… ?? []`",
            Shapes::STRING => "make a list of it with `split(…, \",\")`",
            _ => "put it in brackets: `[…]`",
        };
        return Err(Fault::mistyped("`for` goes through a list or a map", over)
            .blame(0)
            .help(help));
    }
    let items = (0..)
        .map(Value::Int)
        .zip(over.as_list().unwrap_or_default());
    let entries = over.as_map().into_iter().flatten();
    let entries =
        entries.map(|(key, value)| (Value::String(key.clone()).with_secrecy_of(over), value));
    Ok(items
        .chain(entries)
        .map(|(key, item)| (key, item.clone().with_secrecy_of(over))))
}
