//! Every way to make a value from others. Secrecy, unknown operands and limits are handled here, once for all.

use std::sync::Arc;

use kst_core::HostName;
use kst_core::value::conform::{Environment, conform};
use kst_core::value::{Map, Shapes, Type, Value};
use kst_syntax::ast::{BinaryOperator, UnaryOperator};

use super::access::{self, Missing};
use crate::compute::{Cause, Fault, Meter, Outcome, Summary, concatenate, interpolate, operators};
use crate::functions::{Function, Reach};
use crate::jinja::{Request, Task};
use crate::package::Package;
use crate::place::Place;
use crate::template::Template;

#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    Unary(UnaryOperator),
    /// Not `&&`, `||` or `??`, which may leave their right side alone.
    Binary(BinaryOperator),
    Interpolate,
    Access(Missing),
    Call(&'static Function),
    /// A condition, and the values for true and for false.
    Choose,
    /// A value, and what stands in if it is null.
    Default,
    /// A key and a value give a map of one entry.
    Entry,
    /// Joins the parts of a list or a map.
    Collect(Collection),
    /// On the maps of what the template sees.
    Render(Arc<Template>),
    /// On a map of those of its variables that were not known.
    Jinja(Arc<Request>),
    Conform(Arc<Check>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collection {
    List,
    Map,
}

/// The type that a value known later must turn out to have.
#[derive(Debug)]
pub struct Check {
    pub subject: Arc<str>,
    pub ty: Type,
    pub directory: Place,
    pub package: Arc<Package>,
}

impl PartialEq for Check {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty
    }
}

impl Environment for &Check {
    fn source_path(&self, written: &str) -> Result<String, String> {
        self.package.source_path(&self.directory, written, &[])
    }

    fn has_host(&self, _: &HostName) -> bool {
        true
    }

    fn unknown(&mut self, _: &Value, ty: &Type) -> Value {
        Value::unknown(ty.clone())
    }
}

impl Operation {
    /// The result. Where it depends on an unknown value, `defer` makes what stands for it, given its type.
    pub(super) fn apply(
        &self,
        operands: &[Value],
        meter: &mut Meter,
        defer: impl FnOnce(Type, &mut Meter) -> Outcome,
    ) -> Outcome {
        let reach = self.reach(operands);
        // Long loops spend most of their time on ints, which need none of the checks below.
        if let (Self::Binary(operator), [left @ Value::Int(_), right @ Value::Int(_)]) =
            (self, operands)
            && *operator != BinaryOperator::In
        {
            meter.count(usize::from(reach == Reach::Throughout));
            return operators::binary(*operator, left, right, meter);
        }
        let reached = match reach {
            Reach::Nothing => &[],
            Reach::First => operands.get(..1).unwrap_or_default(),
            _ => operands,
        };
        let mut seen = Summary::default();
        for operand in reached {
            if reach == Reach::Throughout {
                seen.add(meter.summary(operand));
            } else {
                seen.secret |= operand.is_secret();
                seen.unknown |= operand.as_unknown().is_some();
                if reach == Reach::Structure && meter.summary(operand).unknown {
                    seen.unknown |= operand.any(&mut may_be_container);
                }
            }
        }
        meter.read(seen)?;
        if seen.unusable && !matches!(self, Self::Jinja(_)) {
            reached.iter().try_for_each(refuse_unusable)?;
        }
        let ty = self.result_type(operands)?;
        let result = if seen.unknown {
            defer(ty, meter)?
        } else if seen.secret {
            let bare = |operand: &Value| match reach {
                // A template looks through secrets by itself, and knows what hosts share by its address.
                Reach::Throughout if !matches!(self, Self::Render(_) | Self::Jinja(_)) => {
                    revealed(operand)
                }
                _ => operand.exposed().clone(),
            };
            let mut exposed: Vec<Value> = reached.iter().map(bare).collect();
            exposed.extend(operands.iter().skip(reached.len()).cloned());
            self.run(&exposed, meter)
                .map_err(|fault| fault.concealed(&self.title()))?
        } else {
            self.run(operands, meter)?
        };
        if let Value::Unusable(unusable) = result.exposed() {
            return Err(Fault::elsewhere(unusable.error.clone()));
        }
        if !matches!(self, Self::Access(_) | Self::Choose | Self::Default) {
            meter.summary(&result).check()?;
        }
        // Whether there is a value is no secret: optional secrets could not be tested for otherwise.
        let is_secret = seen.secret && !self.tests_presence(operands) && result != Value::Null;
        Ok(if is_secret {
            result.into_secret()
        } else {
            result
        })
    }

    fn tests_presence(&self, operands: &[Value]) -> bool {
        matches!(
            self,
            Self::Binary(BinaryOperator::Equal | BinaryOperator::NotEqual)
        ) && operands.contains(&Value::Null)
    }

    fn reach(&self, operands: &[Value]) -> Reach {
        let is_map = |index: usize| {
            operands
                .get(index)
                .is_some_and(|operand| operand.shapes() == Shapes::MAP)
        };
        match self {
            Self::Choose | Self::Default | Self::Entry | Self::Conform(_) => Reach::First,
            Self::Unary(_) | Self::Interpolate | Self::Access(_) | Self::Collect(_) => {
                Reach::Surface
            }
            Self::Binary(BinaryOperator::Add) => Reach::Surface,
            Self::Binary(BinaryOperator::In) if is_map(1) => Reach::Surface,
            _ if self.tests_presence(operands) => Reach::Surface,
            Self::Call(function) if function.name == "contains" && is_map(0) => Reach::Surface,
            Self::Call(function) => function.reach,
            Self::Binary(_) | Self::Render(_) | Self::Jinja(_) => Reach::Throughout,
        }
    }

    fn title(&self) -> String {
        match self {
            Self::Binary(operator) => format!("`{}`", operator.symbol()),
            Self::Call(function) => format!("`{}`", function.name),
            Self::Access(_) => "looking up a key or an item".to_owned(),
            Self::Render(_) | Self::Jinja(_) => "the template".to_owned(),
            Self::Conform(check) => format!(
                "the check that `{}` is {}",
                check.subject,
                check.ty.describe()
            ),
            _ => "this expression".to_owned(),
        }
    }

    /// Checks the operands as far as their types go.
    pub fn result_type(&self, operands: &[Value]) -> Outcome<Type> {
        Ok(match (self, operands) {
            (Self::Unary(operator), [operand]) => operators::unary_type(*operator, operand)?,
            (Self::Binary(operator), [left, right]) => {
                operators::binary_type(*operator, left, right)?
            }
            (Self::Access(missing), [container, key]) => {
                access::result_type(container, key, *missing)?
            }
            (Self::Call(function), _) => function.result_type(operands)?,
            (Self::Interpolate, _) => {
                operands.iter().enumerate().try_for_each(printable)?;
                Type::String
            }
            (Self::Choose, [condition, then, otherwise]) => {
                Self::check_condition(condition)?;
                either(then.outline(), otherwise.outline())
            }
            (Self::Default, [value, fallback]) => {
                either(value.outline().required().clone(), fallback.outline())
            }
            (Self::Entry, [key, _]) if !key.shapes().meets(Shapes::TEXT) => {
                return Err(Fault::mistyped("the key of a map is a string", key)
                    .blame(0)
                    .help("write \"${…}\""));
            }
            (Self::Entry | Self::Collect(Collection::Map), _) => Type::map(Type::Any),
            (Self::Collect(Collection::List), _) => Type::list(Type::Any),
            (Self::Render(_), _) => Type::String,
            (Self::Jinja(request), _) if matches!(request.task, Task::File(_)) => Type::String,
            (Self::Conform(check), _) => check.ty.clone(),
            _ => Type::Any,
        })
    }

    pub fn check_condition(condition: &Value) -> Outcome<()> {
        let help = match condition.shapes() {
            shapes if shapes.meets(Shapes::BOOL) => return Ok(()),
            Shapes::STRING => {
                "nothing is true by itself: compare it, as in `… == \"yes\"` or `… != \"\"`"
            }
            Shapes::INT => "nothing is true by itself: compare it, as in `… > 0`",
            Shapes::LIST | Shapes::MAP => "nothing is true by itself: write `length(…) > 0`",
            _ => "nothing is true by itself: compare it, as in `… != null`",
        };
        Err(Fault::mistyped("a condition must be a bool", condition)
            .blame(0)
            .help(help))
    }

    /// On operands that are known and exposed as far as the operation reaches, and have passed [`Self::result_type`].
    fn run(&self, operands: &[Value], meter: &mut Meter) -> Outcome {
        match (self, operands) {
            (Self::Unary(_), [operand]) => operators::unary(operand),
            (Self::Binary(operator), [left, right]) => {
                operators::binary(*operator, left, right, meter)
            }
            (Self::Interpolate, _) => interpolate(operands, meter),
            (Self::Access(missing), [container, key]) => access::get(container, key, *missing),
            (Self::Call(function), _) => function.run(operands, meter),
            (Self::Choose, [Value::Bool(true), chosen, _] | [_, _, chosen])
            | (Self::Default, [Value::Null, chosen] | [chosen, _]) => Ok(chosen.clone()),
            (Self::Entry, [key, value]) => {
                Ok(Map::from([(key.as_text().unwrap_or_default().into(), value.clone())]).into())
            }
            (Self::Collect(Collection::List), _) => concatenate(
                &operands
                    .iter()
                    .filter_map(Value::as_list)
                    .collect::<Vec<_>>(),
                meter,
            ),
            (Self::Collect(Collection::Map), _) => disjoint_union(operands, meter),
            (Self::Render(template), _) => {
                template.render(operands.iter().filter_map(Value::as_map).flatten(), meter)
            }
            (Self::Jinja(request), [known]) => Ok(request.finish(known)),
            (Self::Conform(check), [value]) => {
                conform(value, &check.ty, &mut &**check).map_err(|mismatch| {
                    let found = mismatch.found.describe();
                    let fault = Fault::content(format!(
                        "{}, but turned out to be {found}",
                        mismatch.message(&check.subject)
                    ));
                    mismatch.help.into_iter().fold(fault, Fault::help)
                })
            }
            _ => Err(Fault::new(
                Cause::Type,
                "this expression has the wrong number of operands",
            )),
        }
    }
}

fn may_be_container(value: &Value) -> bool {
    matches!(value, Value::Unknown(_)) && value.shapes().meets(Shapes::LIST.or(Shapes::MAP))
}

fn either(one: Type, other: Type) -> Type {
    match one.shapes() {
        _ if one == other => one,
        Shapes::STRING if other.shapes() == Shapes::STRING => Type::String,
        _ => Type::Any,
    }
}

pub fn refuse_unusable(value: &Value) -> Outcome<()> {
    let mut found = None;
    value.any(&mut |part| {
        if let Value::Unusable(unusable) = part {
            found = Some(unusable.error.clone());
        }
        found.is_some()
    });
    found.map_or(Ok(()), |diagnostic| Err(Fault::elsewhere(diagnostic)))
}

fn revealed(value: &Value) -> Value {
    match value.exposed() {
        Value::List(items) => items.iter().map(revealed).collect(),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, value)| (key.clone(), revealed(value)))
            .collect::<Map>()
            .into(),
        other => other.clone(),
    }
}

fn printable((index, value): (usize, &Value)) -> Outcome<()> {
    let help = match value.shapes() {
        shapes if shapes.meets(Shapes::PRINTABLE) => return Ok(()),
        Shapes::LIST => "write `join(…, \",\")`, or `to_json(…)`",
        Shapes::MAP => "pick one of its keys, or write `to_json(…)` or `to_yaml(…)`",
        Shapes::REF => "pick one of its fields, or write its name as text",
        _ => "give a default with `??`",
    };
    Err(Fault::mistyped(
        format!("{} cannot be put into a string", value.shapes()),
        value,
    )
    .blame(index)
    .help(help))
}

fn disjoint_union(parts: &[Value], meter: &mut Meter) -> Outcome {
    let parts = parts.iter().filter_map(Value::as_map);
    meter.map(parts.clone().map(Map::len).sum())?;
    let mut whole = Map::new();
    for (key, value) in parts.flatten() {
        if whole.insert(key.clone(), value.clone()).is_some() {
            return Err(
                Fault::content(format!("the key `{key}` appears twice in this map"))
                    .help("keep one of them"),
            );
        }
    }
    Ok(whole.into())
}
