//! The built-in functions. Each is written for known, exposed arguments of the declared shapes.

mod collections;
mod encodings;
mod networks;
mod outside;
mod text;
mod version;

use std::collections::HashMap;
use std::sync::LazyLock;

use kst_core::value::{Shapes, Type, Value};

use super::compute::{Cause, Fault, Meter, Outcome, Reach};

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    parameters: &'static [(&'static str, Shapes)],
    last: Last,
    result: fn() -> Type,
    pub(super) reach: Reach,
    pub(super) body: Body,
}

/// How often the last parameter is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Last {
    Once,
    Optional,
    Repeated,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Body {
    Pure(fn(&mut Call) -> Outcome),
    /// These need to know the file that calls them.
    Read,
    Template,
}

pub(super) struct Call<'a> {
    arguments: &'a [Value],
    meter: &'a mut Meter,
}

/// Every function, in the order of the manual.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    [
        text::ALL,
        collections::ALL,
        encodings::ALL,
        networks::ALL,
        version::ALL,
        outside::ALL,
    ]
    .into_iter()
    .flatten()
}

pub fn named(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        functions()
            .map(|function| (function.name, function))
            .collect()
    });
    BY_NAME.get(name).copied()
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

const STRING: fn() -> Type = || Type::String;
const BOOL: fn() -> Type = || Type::Bool;
const INT: fn() -> Type = || Type::INT;
const ANY: fn() -> Type = || Type::Any;
const LIST: fn() -> Type = || Type::list(Type::Any);
const STRINGS: fn() -> Type = || Type::list(Type::String);
const TEXT: (&str, Shapes) = ("text", Shapes::TEXT);
const MAP: (&str, Shapes) = ("map", Shapes::MAP);
const VALUE: (&str, Shapes) = ("value", Shapes::ANY);

impl Function {
    const fn new(
        name: &'static str,
        parameters: &'static [(&'static str, Shapes)],
        result: fn() -> Type,
        body: fn(&mut Call) -> Outcome,
    ) -> Self {
        Self {
            name,
            doc: "",
            parameters,
            last: Last::Once,
            result,
            reach: Reach::Throughout,
            body: Body::Pure(body),
        }
    }

    const fn doc(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }

    const fn last(self, last: Last) -> Self {
        Self { last, ..self }
    }

    const fn reach(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// `join(list, separator)`. An optional parameter ends in `?`, one that may be repeated in `…`.
    pub fn signature(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|(name, _)| *name).collect();
        let mark = match self.last {
            Last::Once => "",
            Last::Optional => "?",
            Last::Repeated => "…",
        };
        format!("{}({}{mark})", self.name, names.join(", "))
    }

    pub fn result(&self) -> Type {
        (self.result)()
    }

    pub(super) fn result_type(&self, arguments: &[Value]) -> Outcome<Type> {
        let (given, declared) = (arguments.len(), self.parameters.len());
        let (fits, wanted) = match self.last {
            Last::Once => (given == declared, ""),
            Last::Optional => (given == declared || given + 1 == declared, "up to "),
            Last::Repeated => (given >= declared, "at least "),
        };
        let usage = || format!("call it as `{}`", self.signature());
        if !fits {
            let plural = if declared == 1 { "" } else { "s" };
            let message = format!(
                "`{}` takes {wanted}{declared} argument{plural}, not {given}",
                self.name
            );
            return Err(Fault::new(Cause::Type, message).help(usage()));
        }
        let parameters = self
            .parameters
            .iter()
            .chain(self.parameters.last().into_iter().cycle());
        for (index, (argument, (name, shapes))) in arguments.iter().zip(parameters).enumerate() {
            if !argument.shapes().meets(*shapes) {
                let message = format!("`{}` needs {shapes} as its `{name}`", self.name);
                return Err(Fault::mistyped(message, argument)
                    .blame(index)
                    .help(usage()));
            }
        }
        Ok(self.result())
    }

    pub(super) fn run(&self, arguments: &[Value], meter: &mut Meter) -> Outcome {
        match self.body {
            Body::Pure(body) => body(&mut Call { arguments, meter }),
            Body::Read | Body::Template => Err(Fault::content(format!(
                "`{}` needs a path that is known",
                self.name
            ))),
        }
    }
}

impl<'a> Call<'a> {
    fn value(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Null)
    }

    fn text(&self, index: usize) -> &'a str {
        self.value(index).as_text().unwrap_or_default()
    }

    fn int(&self, index: usize) -> i64 {
        self.value(index).as_int().unwrap_or_default()
    }

    fn list(&self, index: usize) -> &'a [Value] {
        self.value(index).as_list().unwrap_or_default()
    }

    /// Pays for a string that cannot be much longer than the arguments.
    fn string(&mut self, text: impl AsRef<str>) -> Outcome {
        self.meter.text(text.as_ref().len())?;
        Ok(text.as_ref().into())
    }

    fn strings<'t>(&mut self, texts: impl Iterator<Item = &'t str> + Clone) -> Outcome {
        let count = texts.clone().take(kst_core::limits::ITEMS + 1).count();
        self.meter.list(count)?;
        self.meter.work(count)?;
        texts.map(|text| self.string(text)).collect()
    }
}
