//! A function's signature, and the arguments of one call.

use kst_core::value::{Shapes, Type, Value};

use crate::compute::{Cause, Fault, Meter, Outcome};

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    pub(super) parameters: &'static [(&'static str, Shapes)],
    pub(super) last: Last,
    pub(super) result: fn() -> Type,
    pub(crate) reach: Reach,
    pub(crate) body: Body,
}

/// How far an operation looks into its operands. Only a secret or an unknown value within reach affects the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Nothing,
    /// The first operand, and not its items.
    First,
    /// Each operand, and not its items.
    Surface,
    /// The lists and maps inside them too, but it only moves their other values about: secrets stay as they are.
    Structure,
    Throughout,
}

/// How often the last parameter is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Last {
    Once,
    Optional,
    Repeated,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Body {
    Pure(fn(&mut Call) -> Outcome),
    /// It reads the controller's environment, which a module and a host's records may not have it do.
    Environment(fn(&mut Call) -> Outcome),
    /// Its last argument is the host's name and the given one together.
    PerHost(fn(&mut Call) -> Outcome),
    /// These need to know the file that calls them.
    Read,
    Exists,
    Glob,
    Template,
    Jinja,
    ReadVars,
    Special(Special),
}

/// These need to know how far the walk has come, or the text of their arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Special {
    JinjaValue,
    Lazy,
    Defaults,
    Arguments,
    Tagged,
    Todo,
    SecretFrom,
}

pub(crate) struct Call<'a> {
    pub(super) arguments: &'a [Value],
    pub(super) meter: &'a mut Meter,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub(super) const STRING: fn() -> Type = || Type::String;
pub(super) const BOOL: fn() -> Type = || Type::Bool;
pub(super) const INT: fn() -> Type = || Type::INT;
pub(super) const ANY: fn() -> Type = || Type::Any;
pub(super) const LIST: fn() -> Type = || Type::list(Type::Any);
pub(super) const STRINGS: fn() -> Type = || Type::list(Type::String);
pub(super) const TEXT: (&str, Shapes) = ("text", Shapes::TEXT);
pub(super) const MAP: (&str, Shapes) = ("map", Shapes::MAP);
pub(super) const VALUE: (&str, Shapes) = ("value", Shapes::ANY);

impl Function {
    pub(super) const fn new(
        name: &'static str,
        parameters: &'static [(&'static str, Shapes)],
        result: fn() -> Type,
        body: fn(&mut Call) -> Outcome,
    ) -> Self {
        Self::walked(name, parameters, result, Body::Pure(body)).reach(Reach::Throughout)
    }

    /// One that the walk carries out itself.
    pub(super) const fn walked(
        name: &'static str,
        parameters: &'static [(&'static str, Shapes)],
        result: fn() -> Type,
        body: Body,
    ) -> Self {
        Self {
            name,
            doc: "",
            parameters,
            last: Last::Once,
            result,
            reach: Reach::Surface,
            body,
        }
    }

    pub(super) const fn doc(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }

    pub(super) const fn last(self, last: Last) -> Self {
        Self { last, ..self }
    }

    pub(super) const fn body(self, body: Body) -> Self {
        Self { body, ..self }
    }

    pub(super) const fn reach(self, reach: Reach) -> Self {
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

    pub(crate) fn result_type(&self, arguments: &[Value]) -> Outcome<Type> {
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

    pub(crate) fn run(&self, arguments: &[Value], meter: &mut Meter) -> Outcome {
        match self.body {
            Body::Pure(body) | Body::Environment(body) | Body::PerHost(body) => {
                body(&mut Call { arguments, meter })
            }
            _ => Err(Fault::content(format!(
                "`{}` needs a path that is known",
                self.name
            ))),
        }
    }
}

impl<'a> Call<'a> {
    pub(super) fn value(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Null)
    }

    pub(super) fn text(&self, index: usize) -> &'a str {
        self.value(index).as_text().unwrap_or_default()
    }

    pub(super) fn int(&self, index: usize) -> i64 {
        self.value(index).as_int().unwrap_or_default()
    }

    pub(super) fn list(&self, index: usize) -> &'a [Value] {
        self.value(index).as_list().unwrap_or_default()
    }

    /// Charges for a string that cannot be much longer than the arguments.
    pub(super) fn string(&mut self, text: impl AsRef<str>) -> Outcome {
        self.meter.text(text.as_ref().len())?;
        Ok(text.as_ref().into())
    }

    pub(super) fn strings<'t>(&mut self, texts: impl Iterator<Item = &'t str> + Clone) -> Outcome {
        let count = texts.clone().take(kst_core::limits::ITEMS + 1).count();
        self.meter.list(count)?;
        self.meter.work(count)?;
        texts.map(|text| self.string(text)).collect()
    }
}
