//! The arguments of a filter, a test, a method or a lookup, bound to its parameters as Python binds them.

use indexmap::IndexMap;
use minijinja::{State, Value};

use crate::marker::{Marker, Result, invalid, usable};
use crate::objects::{self, is_list};
use crate::printing;

pub type Body = fn(&mut Call) -> Result;

/// Its names, its parameters and its body. Names and parameters are separated by spaces. `*` takes any further
/// arguments, `**` any other keywords, and a first `?` lets undefined values in.
pub type Plugin = (&'static str, &'static str, Body);

pub fn find(tables: &[&'static [Plugin]], name: &str) -> Option<&'static Plugin> {
    let mut all = tables.iter().copied().flatten();
    all.find(|(names, ..)| names.split(' ').any(|own| own == name))
}

pub struct Call<'a, 'template, 'env> {
    pub state: &'a mut State<'template, 'env>,
    pub subject: Value,
    pub rest: Vec<Value>,
    /// Those given by position too.
    pub keywords: IndexMap<String, Value>,
}

/// Calls a plugin with its subject and its arguments. A marker among them, or in them, becomes the result.
pub fn call(state: &mut State, (names, parameters, body): &Plugin, arguments: &[Value]) -> Result {
    let Some((subject, mut positional)) = arguments.split_first() else {
        return Err(invalid("an argument is missing"));
    };
    let (name, has) = (names.split(' ').next().unwrap_or_default(), |word: &str| {
        parameters.split(' ').any(|it| it == word)
    });
    let mut keywords = IndexMap::new();
    if let Some((last, others)) = positional.split_last().filter(|(last, _)| last.is_kwargs()) {
        positional = others;
        for (key, value) in objects::pairs(state, last)? {
            match key.as_str() {
                Some(key) if has(key) || has("**") => keywords.insert(key.to_owned(), value),
                _ => {
                    return Err(invalid(format!(
                        "`{name}` takes no argument `{key}` in kst"
                    )));
                }
            };
        }
    }
    let mut rest = positional.iter().cloned();
    let named = parameters
        .split_whitespace()
        .filter(|it| *it != "?")
        .take_while(|it| !it.starts_with('*'));
    keywords.extend(named.map(str::to_owned).zip(rest.by_ref()));
    let rest: Vec<_> = rest.collect();
    if !rest.is_empty() && !has("*") {
        return Err(invalid(format!("`{name}` is given too many arguments")));
    }
    let is_marker = |it: &&Value| !has("?") && Marker::of(it).is_some();
    if let Some(marker) = [subject]
        .into_iter()
        .chain(&rest)
        .chain(keywords.values())
        .find(is_marker)
    {
        return Ok(marker.clone());
    }
    printing::charge(state, subject.as_str().map_or(0, str::len))?;
    let result = body(&mut Call {
        state,
        subject: subject.clone(),
        rest,
        keywords,
    });
    result.or_else(|error| {
        Marker::behind(&error)
            .cloned()
            .map(Value::from_object)
            .ok_or(error)
    })
}

impl Call<'_, '_, '_> {
    /// None if it is not given, or is `None`.
    pub fn optional(&self, name: &str) -> Option<&Value> {
        self.keywords.get(name).filter(|value| !value.is_none())
    }

    pub fn required(&self, name: &str) -> Result {
        let value = self.keywords.get(name).cloned();
        value.ok_or_else(|| invalid(format!("the argument `{name}` is missing")))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.optional(name).is_some_and(Value::is_true)
    }

    pub fn flag_or(&self, name: &str, default: bool) -> bool {
        self.keywords.get(name).map_or(default, Value::is_true)
    }

    pub fn int_or(&self, name: &str, default: i64) -> Result<i64> {
        let int = |value: &Value| {
            value
                .as_i64()
                .ok_or_else(|| invalid(format!("`{name}` must be an integer")))
        };
        self.optional(name).map_or(Ok(default), int)
    }

    /// A negative one counts as 0.
    pub fn size_or(&self, name: &str, default: i64) -> Result<usize> {
        Ok(self.int_or(name, default)?.try_into().unwrap_or(0))
    }

    pub fn text_or(&self, name: &str, default: &str) -> Result<String> {
        self.optional(name)
            .map_or(Ok(default.to_owned()), |value| self.text_of(value))
    }

    pub fn text_argument(&self, name: &str) -> Result<String> {
        self.text_of(&self.required(name)?)
    }

    pub fn text_of(&self, value: &Value) -> Result<String> {
        printing::text(self.state, value)
    }

    /// The subject as Python prints it.
    pub fn text(&self) -> Result<String> {
        self.text_of(&self.subject)
    }

    /// The subject, which must be a string.
    pub fn string(&self) -> Result<&str> {
        let found = self.subject.kind();
        self.subject
            .as_str()
            .ok_or_else(|| invalid(format!("a string is needed, not a {found}")))
    }

    pub fn number(&self) -> Result<f64> {
        number(&self.subject)
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        objects::items(self.state, &self.subject)
    }

    pub fn items_of(&self, name: &str) -> Result<Vec<Value>> {
        objects::items(self.state, &self.required(name)?)
    }

    /// The arguments for another filter or test: a subject, some values, and all the keywords.
    pub fn passed_on(&self, subject: Value, values: &[Value]) -> Vec<Value> {
        let keywords = minijinja::value::Kwargs::from_iter(self.keywords.clone());
        [&[subject], values, &[keywords.into()]].concat()
    }

    /// The items of a list, or else the one value.
    pub fn one_or_more(&self, value: &Value) -> Result<Vec<Value>> {
        if is_list(value) {
            objects::items(self.state, value)
        } else {
            Ok(vec![usable(value)?.clone()])
        }
    }
}

pub fn number(value: &Value) -> Result<f64> {
    match value.kind() {
        minijinja::value::ValueKind::Bool => Ok(f64::from(value.is_true())),
        _ => usable(value)?.clone().try_into(),
    }
}

/// `value[key]` and `value.key`.
pub fn item(value: &Value, key: &Value) -> Value {
    if let Some(marker) = [value, key].into_iter().find(|it| Marker::of(it).is_some()) {
        return marker.clone();
    }
    // Those of `groupby`.
    let key = match key.as_str() {
        Some("grouper") if value.is_tuple() => &Value::from(0),
        Some("list") if value.is_tuple() => &Value::from(1),
        _ => key,
    };
    let found = value
        .get_item(key)
        .ok()
        .filter(|found| !found.is_undefined());
    found.unwrap_or_else(|| {
        crate::marker::undefined(format!("this {} has no `{key}`", value.kind()))
    })
}

/// Follows a path such as `a.b.0`.
pub fn attribute(value: &Value, path: &Value) -> Value {
    let Some(path) = path.as_str() else {
        return item(value, path);
    };
    let step = |value, key: &str| {
        item(
            &value,
            &key.parse::<u64>().map_or_else(|_| key.into(), Value::from),
        )
    };
    path.split('.').fold(value.clone(), step)
}
