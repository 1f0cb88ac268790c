//! One resource, from a row of the table and a task's arguments.

use kst_core::value::{Map, Value};
use kst_core::{decode, limits};
use kst_jinja::survey;
use kst_syntax::literal::quoted;

use crate::expression::{Scope, lone};
use crate::model::Translated;
use crate::table::{Conversion, Row};
use crate::text::{self, plain, string, written};
use crate::writer::Writer;

pub struct Resource {
    pub kind: &'static str,
    /// In quotes.
    pub name: String,
    pub attributes: Vec<(&'static str, String)>,
    /// Assertions that come before it.
    pub preconditions: String,
}

impl Resource {
    /// `name` is without its quotes.
    pub fn new(kind: &'static str, name: &str) -> Self {
        Self {
            kind,
            name: format!("\"{name}\""),
            attributes: Vec::new(),
            preconditions: String::new(),
        }
    }

    pub fn from_row(
        writer: &Writer,
        row: &Row,
        arguments: &Map,
        name: &str,
        scope: &Scope,
    ) -> Translated<Self> {
        let mut resource = Self::new(row.kind, name);
        let module = row.modules.split([' ', '.']).next().unwrap_or_default();
        for (key, value) in arguments.iter().filter(|(_, it)| **it != Value::Null) {
            let lacking = format!("kst has nothing for `{key}` of `{module}`");
            match row.argument(key) {
                Some(it) if it.attribute == "-" => {}
                Some(it) if it.attribute == "@" => resource.name = scope.quoted_name(value)?,
                Some(it) => resource.set(
                    it.attribute,
                    converted(writer, value, it.conversion, scope)?,
                ),
                None if text::is_false(value)
                    && !["force", "update", "clone", "trim_blocks", "create"].contains(&&**key) => {
                }
                // It may well be left out, as with `default(omit)`.
                None if written(value).and_then(lone).is_some() => {
                    resource.preconditions += &format!(
                        "assert !ansible.truthy({}), {}\n",
                        scope.value(value)?,
                        quoted(&lacking)
                    );
                }
                None => {
                    return Err(format!(
                        "{lacking}; see `kst doc {}` for what it has",
                        row.kind
                    ));
                }
            }
        }
        Ok(resource)
    }

    pub fn set(&mut self, attribute: &'static str, value: String) {
        self.attributes.retain(|(own, _)| *own != attribute);
        if value != "null" && (attribute, &*value) != ("ensure", "\"present\"") {
            self.attributes.push((attribute, value));
        }
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|(own, _)| *own == attribute)
    }

    pub fn reference(&self) -> String {
        format!("{}[{}]", self.kind, self.name)
    }

    pub fn text(&self) -> String {
        self.preconditions.clone() + &text::resource(self.kind, &self.name, &self.attributes)
    }
}

pub fn converted(
    writer: &Writer,
    value: &Value,
    conversion: Conversion,
    scope: &Scope,
) -> Translated {
    let call = |function: &str| Ok(format!("ansible.{function}({})", scope.value(value)?));
    // Jinja with any text around it gives a string.
    let is_mixed = written(value)
        .map(str::trim_end)
        .is_some_and(|it| !it.starts_with('{') || !it.ends_with('}') || it.contains("}} {{"));
    match (conversion, plain(value)) {
        (Conversion::Name | Conversion::Ensure, _) => scope.name(value),
        (Conversion::Any, _) => scope.value(value),
        (Conversion::Text | Conversion::Content, Some(text)) => Ok(string(&text)),
        (Conversion::Text | Conversion::Content, None) if is_mixed => scope.value(value),
        (Conversion::Text, None) => call("text"),
        (Conversion::Content, None) => call("content"),
        (Conversion::Pattern, Some(text))
            if !["{", r"\Z", r"\<", r"\>"]
                .iter()
                .any(|it| text.contains(it)) =>
        {
            Ok(string(&text))
        }
        (Conversion::Pattern, _) => call("pattern"),
        (Conversion::Flag, _) => match (text::flag(value), scope.value(value)?) {
            (Some(flag), _) => Ok(flag.to_string()),
            (None, known) if known == "false" || known == "null" => Ok(known),
            _ => call("flag"),
        },
        (Conversion::Int, text) => text
            .and_then(|it| it.parse::<i64>().ok())
            .map_or_else(|| call("number"), |it| Ok(it.to_string())),
        (Conversion::List, Some(text)) => Ok(text::list(&Vec::from_iter(
            text.split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(string),
        ))),
        (Conversion::List, None)
            if value
                .as_list()
                .is_some_and(|all| all.iter().all(|it| it.as_str().is_some())) =>
        {
            scope.value(value)
        }
        (Conversion::List, None) => call("list"),
        (Conversion::Mode, Some(text)) => {
            Ok(match (value.as_int(), u32::from_str_radix(&text, 8)) {
                (Some(number), _) => format!("\"{number:04o}\""),
                (_, Ok(number)) => format!("\"{number:04o}\""),
                _ if text == "preserve" => {
                    return Err("kst has no `mode: preserve`; write the mode".into());
                }
                _ => quoted(&text),
            })
        }
        (Conversion::Mode, None) => call("mode"),
        (Conversion::Running, Some(state))
            if matches!(&*state, "started" | "running" | "stopped") =>
        {
            Ok((state != "stopped").to_string())
        }
        (Conversion::Running, _) => call("running"),
        (Conversion::Words, Some(text)) => {
            let words = shlex::split(&text).ok_or("a quote in this command is not closed")?;
            Ok(text::list(&Vec::from_iter(
                words.iter().map(|it| string(it)),
            )))
        }
        (Conversion::Words, None) => call("words"),
        (Conversion::Source, _) => file(writer, "files", value, scope),
        (Conversion::Template, name) => {
            let bytes = name
                .and_then(|it| writer.find("templates", &it))
                .filter(|it| {
                    it.metadata()
                        .is_ok_and(|it| it.len() <= limits::SOURCE_BYTES as u64)
                });
            let text = bytes.and_then(|path| decode(std::fs::read(path).ok()?).ok());
            if let Some(problem) = text.and_then(|it| survey(&it).problem) {
                return Err(format!("in its template, {problem}; change the template"));
            }
            Ok(format!(
                "jinja({}, {})",
                file(writer, "templates", value, scope)?,
                scope.whole()
            ))
        }
    }
}

/// The path of a file of this sort on the controller.
pub fn file(writer: &Writer, sort: &str, name: &Value, scope: &Scope) -> Translated {
    match name.as_str().and_then(|it| writer.find(sort, it)) {
        Some(path) => Ok(writer.path(&path)),
        None => Ok(format!(
            "ansible.find({}, \"{sort}\", {})",
            scope.name,
            scope.name(name)?
        )),
    }
}
