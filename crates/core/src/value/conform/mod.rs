//! Checking a value against a type, and bringing it into the one form that the type's users expect.

mod advice;

use std::net::IpAddr;
use std::sync::Arc;

use super::{Map, RecordField, Shapes, Type, Value, whole_regex};
use crate::{AbsPath, Diagnostic, HostName, ModeSpec, nearest};

/// What a check needs to know about the place where the value was written.
pub trait Environment {
    /// Resolves a [`Type::SourcePath`], or says why that cannot be done.
    fn source_path(&self, written: &str) -> Result<String, String>;

    fn has_host(&self, host: &HostName) -> bool;

    /// What stands for an unknown value that may turn out to have the type.
    fn unknown(&mut self, value: &Value, ty: &Type) -> Value;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Index(usize),
    Key(Arc<str>),
}

/// The part of a value that does not fit.
#[derive(Debug, Clone)]
pub struct Mismatch {
    /// From the outside in. It stops at a secret.
    pub path: Vec<Step>,
    pub found: Value,
    pub problem: Problem,
    pub help: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Problem {
    Expected(Type),
    UnknownField(Arc<str>),
    MissingField(Arc<str>),
    /// Something inside a secret is wrong.
    Concealed(Type),
    Unusable(Arc<Diagnostic>),
}

type Conformed = Result<Value, Box<Mismatch>>;

impl Mismatch {
    fn new(found: &Value, problem: Problem, help: Option<String>) -> Box<Self> {
        Box::new(Self {
            path: Vec::new(),
            found: found.clone(),
            problem,
            help,
        })
    }

    fn expected(found: &Value, ty: &Type) -> Box<Self> {
        Self::new(
            found,
            Problem::Expected(ty.clone()),
            advice::towards(found, ty),
        )
    }

    fn inside(mut self: Box<Self>, step: Step) -> Box<Self> {
        self.path.insert(0, step);
        self
    }

    /// A sentence about the value that was given for `subject`.
    pub fn message(&self, subject: &str) -> String {
        let steps = self.path.iter().map(|step| match step {
            Step::Index(index) => format!("[{index}]"),
            Step::Key(key) => format!(".{key}"),
        });
        let place = format!("{subject}{}", steps.collect::<String>());
        match &self.problem {
            Problem::Expected(ty) => format!("`{place}` must be {}", ty.describe()),
            Problem::UnknownField(field) => format!("`{place}` has no field `{field}`"),
            Problem::MissingField(field) => format!("`{place}` needs the field `{field}`"),
            Problem::Concealed(ty) => format!("`{place}` must have the type `{ty}`"),
            Problem::Unusable(diagnostic) => diagnostic.message.clone(),
        }
    }
}

/// The value as the type has it: paths normalised, defaults filled in, decimals and hosts turned into their text
/// where a string is wanted.
pub fn conform(value: &Value, ty: &Type, environment: &mut dyn Environment) -> Conformed {
    match (value, ty) {
        (_, Type::Any) if value.as_jinja().is_some() => Ok(value.clone()),
        (Value::Unusable(unusable), _) => Err(Mismatch::new(
            value,
            Problem::Unusable(unusable.error.clone()),
            None,
        )),
        (_, Type::Any) | (Value::Null, Type::Optional(_)) => Ok(value.clone()),
        (Value::Secret(_), _) => secret(value, ty, environment),
        (Value::Unknown(unknown), _) if may_be(&unknown.ty, ty) => {
            let placeholder = environment.unknown(value, ty);
            Ok(if *ty.required() == Type::Secret {
                placeholder.into_secret()
            } else {
                placeholder
            })
        }
        (_, Type::Optional(inner)) => conform(value, inner, environment),
        (_, Type::Union(members)) => union(value, ty, members, environment),
        (Value::List(items), Type::List(item_type)) => {
            let each = |(index, item)| {
                conform(item, item_type, environment).map_err(|it| it.inside(Step::Index(index)))
            };
            Ok(Value::List(Arc::new(
                items
                    .iter()
                    .enumerate()
                    .map(each)
                    .collect::<Result<_, _>>()?,
            )))
        }
        (Value::Map(entries), Type::Map(value_type)) => {
            let each = |(key, value): (&Arc<str>, _)| match conform(value, value_type, environment)
            {
                Ok(value) => Ok((key.clone(), value)),
                Err(mismatch) => Err(mismatch.inside(Step::Key(key.clone()))),
            };
            Ok(entries.iter().map(each).collect::<Result<Map, _>>()?.into())
        }
        (Value::Map(entries), Type::Record(fields)) => record(value, entries, fields, environment),
        (Value::Bool(_), Type::Bool)
        | (Value::Duration(_), Type::Duration)
        | (Value::Host(_), Type::Host)
        | (Value::String(_), Type::String)
        | (Value::Int(1..=65535), Type::Port)
        | (Value::Ref(_), Type::Ref(None)) => Ok(value.clone()),
        (Value::Int(number), Type::Int { min, max }) if (min..=max).contains(&number) => {
            Ok(value.clone())
        }
        (Value::Ref(reference), Type::Ref(Some(kind))) if reference.id.kind == *kind => {
            Ok(value.clone())
        }
        (Value::String(text) | Value::Decimal(text), _) => string(value, text, ty, environment),
        (Value::Host(host), _) => string(value, &host.as_str().into(), ty, environment),
        _ => Err(Mismatch::expected(value, ty)),
    }
}

/// Whether some value of the type `given` has the type `wanted`.
fn may_be(given: &Type, wanted: &Type) -> bool {
    match (given.required(), wanted.required()) {
        (Type::List(given), Type::List(wanted)) | (Type::Map(given), Type::Map(wanted)) => {
            may_be(given, wanted)
        }
        (Type::Ref(Some(given)), Type::Ref(Some(wanted))) => given == wanted,
        (given, wanted) => given.shapes().meets(accepted(wanted)),
    }
}

fn accepted(ty: &Type) -> Shapes {
    let shapes = ty.shapes();
    if shapes.meets(Shapes::TEXT) {
        shapes.or(Shapes::TEXT)
    } else {
        shapes
    }
}

fn secret(value: &Value, ty: &Type, environment: &mut dyn Environment) -> Conformed {
    match conform(value.exposed(), ty, environment) {
        Ok(Value::Null) => Ok(Value::Null),
        Ok(conformed) => Ok(conformed.into_secret()),
        Err(mismatch) => Err(match mismatch.problem {
            Problem::Unusable(_) => Mismatch::new(value, mismatch.problem, None),
            Problem::Expected(_) if mismatch.path.is_empty() => {
                Mismatch::new(value, mismatch.problem, None)
            }
            _ => Mismatch::new(value, Problem::Concealed(ty.clone()), None),
        }),
    }
}

/// The first member that fits. If only one was meant, going by the value's shape, its mismatch is the better one.
fn union(
    value: &Value,
    ty: &Type,
    members: &[Type],
    environment: &mut dyn Environment,
) -> Conformed {
    let mut mismatches = Vec::new();
    for member in members
        .iter()
        .filter(|member| accepted(member).meets(value.shapes()))
    {
        match conform(value, member, environment) {
            Ok(conformed) => return Ok(conformed),
            Err(mismatch) => mismatches.push(mismatch),
        }
    }
    let is_specific =
        |it: &Mismatch| !it.path.is_empty() || !matches!(it.problem, Problem::Expected(_));
    match mismatches.pop() {
        Some(only) if mismatches.is_empty() && is_specific(&only) => Err(only),
        _ => Err(Mismatch::expected(value, ty)),
    }
}

fn record(
    value: &Value,
    entries: &Map,
    fields: &[RecordField],
    environment: &mut dyn Environment,
) -> Conformed {
    let names = || fields.iter().map(|field| &*field.name);
    let mut conformed = Map::with_capacity(fields.len());
    for (key, given) in entries {
        let Some(field) = fields.iter().find(|field| field.name == *key) else {
            let help = match nearest(key, names()) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("its fields are {}", names().collect::<Vec<_>>().join(", ")),
            };
            return Err(Mismatch::new(
                value,
                Problem::UnknownField(key.clone()),
                Some(help),
            ));
        };
        if *given.exposed() != Value::Null {
            let given = conform(given, &field.ty, environment)
                .map_err(|it| it.inside(Step::Key(key.clone())))?;
            conformed.insert(key.clone(), given);
        }
    }
    for field in fields {
        match &field.default {
            _ if conformed.contains_key(&field.name) => {}
            Some(default) => drop(conformed.insert(field.name.clone(), default.clone())),
            None if field.ty.shapes().meets(Shapes::NULL) => {}
            None => {
                let help = format!("add `{} = …`, which is {}", field.name, field.ty.describe());
                return Err(Mismatch::new(
                    value,
                    Problem::MissingField(field.name.clone()),
                    Some(help),
                ));
            }
        }
    }
    Ok(conformed.into())
}

fn string(value: &Value, text: &Arc<str>, ty: &Type, environment: &dyn Environment) -> Conformed {
    let refuse = |help: String| Mismatch::new(value, Problem::Expected(ty.clone()), Some(help));
    let fits = match ty {
        Type::String => true,
        Type::Secret => return Ok(Value::String(text.clone()).into_secret()),
        Type::Path if AbsPath::is_plain(text.as_bytes()) => true,
        Type::Path if text.starts_with('/') => {
            return AbsPath::new(&**text)
                .map(|path| path.to_string().into())
                .map_err(|it| refuse(it.to_string()));
        }
        Type::SourcePath => {
            return environment
                .source_path(text)
                .map(Value::from)
                .map_err(refuse);
        }
        Type::Host => {
            let host = HostName::new(text.clone());
            let known = environment.has_host(&host);
            return known
                .then_some(Value::Host(host))
                .ok_or_else(|| refuse("no host has this name".into()));
        }
        Type::Url => {
            text.contains("://")
                && !text.contains(char::is_whitespace)
                && url::Url::parse(text).is_ok()
        }
        Type::Ip => text.parse::<IpAddr>().is_ok(),
        Type::Cidr => text.parse::<ipnet::IpNet>().is_ok(),
        Type::Mode => text.parse::<ModeSpec>().is_ok(),
        Type::Enum(words) => words.contains(text),
        Type::Pattern(pattern) => whole_regex(pattern).map_err(refuse)?.is_match(text),
        _ => false,
    };
    if fits {
        Ok(Value::String(text.clone()))
    } else {
        Err(Mismatch::expected(value, ty))
    }
}
