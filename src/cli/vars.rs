//! `kst vars`.

use std::sync::Arc;

use clap::Args;
use kst_core::value::{Map, Value};
use kst_core::{HostName, SourceMap, Span};
use kst_data::json::to_serde;
use kst_data::{Node, to_json};
use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::format::Format;
use super::refusal::{self, Refusal};
use crate::report::{printable_line, to_stdout};

const UNUSABLE: &str = "(unusable)";
/// Longer lines do not push the column of places further out.
const WIDEST_ALIGNED: usize = 60;

#[derive(Args)]
pub struct ShowVars {
    /// Hosts, groups or patterns
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// A value that one layer set as a whole: anything but a map with entries.
struct Setting<'a> {
    path: Vec<&'a str>,
    key: Span,
    value: &'a Value,
}

impl ShowVars {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let (inventory, hosts) = context.select(&self.targets)?;
        let inventory = Arc::new(inventory);
        let vars = hosts
            .iter()
            .map(|host| inventory.evaluated(host, &inventory.explain(host)?))
            .collect::<Result<Vec<_>, _>>()?;
        let described = hosts
            .iter()
            .zip(&vars)
            .map(|(host, vars)| describe(host, vars, &context.sources));
        match self.format {
            Format::Json | Format::Jsonl => self.format.print_hosts(described),
            Format::Text => {
                for (host, vars) in hosts.iter().zip(&vars) {
                    let heading = if hosts.len() > 1 {
                        format!("[{host}]\n")
                    } else {
                        String::new()
                    };
                    to_stdout(&(heading + &table(vars, &context.sources)));
                }
            }
        }
        refusal::show(&inventory.warnings(), &context.sources);
        Ok(Exit::Done)
    }
}

fn settings<'a>(map: &'a Node, path: &[&'a str]) -> Vec<Setting<'a>> {
    let mut found = Vec::new();
    for (name, entry) in map.entries().into_iter().flatten() {
        let path = [path, &[name]].concat();
        match entry.node.entries() {
            Some(entries)
                if !entries.is_empty() && !matches!(entry.node.value, Value::Secret(_)) =>
            {
                found.extend(settings(&entry.node, &path));
            }
            _ => found.push(Setting {
                path,
                key: entry.key,
                value: &entry.node.value,
            }),
        }
    }
    found
}

impl Setting<'_> {
    /// As a state would write it after `vars.`.
    fn name(&self) -> String {
        let is_name = |key: &str| {
            key.starts_with(|c: char| !c.is_ascii_digit())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let step = |key: &&str| {
            if is_name(key) {
                format!(".{key}")
            } else {
                format!("[{}]", json!(key))
            }
        };
        self.path
            .iter()
            .map(step)
            .collect::<String>()
            .trim_start_matches('.')
            .to_owned()
    }

    fn problem(&self) -> Option<String> {
        let mut problem = None;
        self.value.any(&mut |value| {
            if let Value::Unusable(it) = value {
                problem = Some(it.error.message.clone());
            }
            problem.is_some()
        });
        problem
    }

    /// The file and the line; `--set` has no line.
    fn place(&self, sources: &SourceMap) -> (String, Option<usize>) {
        let source = sources.get(self.key.file);
        let file = source.path.display().to_string();
        let line = (!file.starts_with('-')).then(|| source.line(self.key.range().start));
        (file, line)
    }
}

/// The value with words in place of what must not or cannot be shown.
fn masked(value: &Value) -> Value {
    match value {
        Value::Secret(_) => Value::HIDDEN.into(),
        Value::Unusable(_) => UNUSABLE.into(),
        Value::Decimal(text) if to_serde(value).is_err() => Value::String(Arc::clone(text)),
        Value::List(items) => items.iter().map(masked).collect(),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, value)| (key.clone(), masked(value)))
            .collect::<Map>()
            .into(),
        _ => value.clone(),
    }
}

fn table(vars: &Node, sources: &SourceMap) -> String {
    let settings = settings(vars, &[]);
    let assignment = |setting: &Setting| {
        let value = match setting.value {
            Value::Secret(_) => Value::HIDDEN.to_owned(),
            Value::Unusable(_) => UNUSABLE.to_owned(),
            value => to_json(&masked(value)).unwrap_or_else(|error| format!("({error})")),
        };
        format!("{} = {value}", setting.name())
    };
    let assignments: Vec<_> = settings.iter().map(assignment).collect();
    let widths = assignments.iter().map(|text| text.chars().count());
    let width = widths
        .filter(|width| *width <= WIDEST_ALIGNED)
        .max()
        .unwrap_or(0);
    let row = |(setting, assignment): (&Setting, String)| {
        let (file, line) = setting.place(sources);
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let problem = setting
            .problem()
            .map(|problem| format!(": {problem}"))
            .unwrap_or_default();
        printable_line(&format!("{assignment:width$}  # {file}{line}{problem}"))
    };
    settings.iter().zip(assignments).map(row).collect()
}

fn describe(host: &HostName, vars: &Node, sources: &SourceMap) -> serde_json::Value {
    let origin = |setting: &Setting| {
        let (file, line) = setting.place(sources);
        let secret = setting.value.holds_secret();
        json!({ "path": setting.path, "file": file, "line": line, "secret": secret, "error": setting.problem() })
    };
    let origins: Vec<_> = settings(vars, &[]).iter().map(origin).collect();
    json!({ "name": host.as_str(), "vars": to_serde(&masked(&vars.value)).ok(), "origins": origins })
}
