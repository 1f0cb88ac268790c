//! The parameters of a role's state: its defaults, and the options of its argument spec.

use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::schema::Schema;
use kst_core::value::Value;
use kst_core::{SourceMap, Span};
use kst_syntax::literal::quoted;

use crate::expression::Scope;
use crate::model::Role;
use crate::text::{self, is_name, plain};
use crate::writer::Project;

pub struct Parameter {
    pub name: Arc<str>,
    ty: String,
    default: Option<String>,
    doc: String,
}

impl Parameter {
    /// Whether the value is sure to have its type. Any other reaches the role as a variable.
    pub fn takes(&self, value: &Value) -> bool {
        let own = type_of(value);
        *value != Value::Null
            && (self.ty.starts_with("Any")
                || self.ty.trim_end_matches('?') == own
                || own == "String" && self.ty.starts_with("Enum"))
    }

    pub fn text(&self) -> String {
        let default = self
            .default
            .as_ref()
            .map(|it| format!(" = {it}"))
            .unwrap_or_default();
        format!(
            "{}{}: {}{default},\n",
            text::comment("##", &self.doc),
            self.name,
            self.ty
        )
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        _ if value.holds_jinja() => "Any",
        Value::Bool(_) => "Bool",
        Value::Int(_) => "Int",
        Value::String(_) => "String",
        Value::List(_) => "List(Any)",
        Value::Map(_) => "Map(Any)",
        _ => "Any",
    }
}

fn can_be_parameter(name: &str) -> bool {
    let taken = [
        "name",
        "variables",
        "role_path",
        "v",
        "ansible",
        "host",
        "hosts",
        "groups",
        "vars",
        "facts",
        "item",
        "index",
    ];
    is_name(name) && !taken.contains(&name) && Schema::common().attribute(name).is_none()
}

/// A default that has none, such as an encrypted one, is read from the role's file.
pub fn parameters(project: &Project, role: &Role) -> Vec<Parameter> {
    let mut all = IndexMap::new();
    for (name, entry) in role
        .defaults
        .iter()
        .filter_map(|(_, node)| node.entries())
        .flatten()
    {
        let (ty, doc) = (
            type_of(&entry.node.value).to_owned(),
            comment_above(project.sources, entry.key),
        );
        match Scope::new("").lazy(&entry.node.value) {
            Ok(default) => {
                _ = all.insert(
                    name.clone(),
                    Parameter {
                        name: name.clone(),
                        ty,
                        default: Some(default),
                        doc,
                    },
                )
            }
            Err(_) => _ = all.shift_remove(name),
        }
    }
    for (name, option) in &role.options {
        let get = |key: &str| option.as_map()?.get(key);
        let ty = match (
            get("type").and_then(Value::as_str),
            get("choices").and_then(Value::as_list),
        ) {
            (None | Some("str"), Some(choices))
                if !choices.is_empty() && choices.iter().all(|it| it.as_str().is_some()) =>
            {
                format!(
                    "Enum({})",
                    Vec::from_iter(choices.iter().filter_map(Value::as_str).map(quoted)).join(", ")
                )
            }
            (None | Some("str" | "path"), _) => "String".into(),
            (Some("int"), _) => "Int".into(),
            (Some("bool"), _) => "Bool".into(),
            (Some("list"), _) => "List(Any)".into(),
            (Some("dict"), _) => "Map(Any)".into(),
            _ => "Any".into(),
        };
        let lines = get("description").map_or(&[][..], |it| {
            it.as_list().unwrap_or(std::slice::from_ref(it))
        });
        let doc = Vec::from_iter(lines.iter().filter_map(plain)).join("\n");
        let parameter = all.entry(name.clone()).or_insert(Parameter {
            name: name.clone(),
            ty: format!("{ty}?"),
            default: None,
            doc: String::new(),
        });
        if parameter.ty == "String"
            && ty.starts_with("Enum")
            && parameter.default.as_ref().is_some_and(|it| ty.contains(it))
        {
            parameter.ty = ty;
        }
        if !doc.is_empty() {
            parameter.doc = doc;
        }
    }
    all.into_values()
        .filter(|it| can_be_parameter(&it.name))
        .collect()
}

/// Whether the state has all the role's defaults in its parameters.
pub fn has_all_defaults(role: &Role, parameters: &[Parameter]) -> bool {
    let mut names = role
        .defaults
        .iter()
        .filter_map(|(_, node)| node.entries())
        .flat_map(|it| it.keys());
    names.all(|name| {
        parameters
            .iter()
            .any(|it| it.name == *name && it.default.is_some())
    })
}

fn comment_above(sources: &SourceMap, key: Span) -> String {
    let source = sources.get(key.file);
    let before = source
        .text
        .get(..key.range().start)
        .filter(|_| !source.is_concealed(key.range().start))
        .unwrap_or_default();
    let mut lines = Vec::from_iter(
        before
            .lines()
            .rev()
            .map_while(|line| Some(line.strip_prefix('#')?.trim_start_matches('#'))),
    );
    lines.reverse();
    Vec::from_iter(
        lines
            .into_iter()
            .map(|line| line.strip_prefix(' ').unwrap_or(line)),
    )
    .join("\n")
}
