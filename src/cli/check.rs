//! `kst check`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use kst_core::{Diagnostic, HostName, counted, limits};
use kst_eval::{Fleet, facts_from_json};
use serde_json::json;

use super::compile::{Compiled, FactsByHost};
use super::context::Context;
use super::exit::Exit;
use super::format::Format;
use super::project::Project;
use super::refusal::{self, Refusal};
use crate::report::{json, to_stdout};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    offline: Offline,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The hosts of a command that does not connect.
#[derive(Args)]
pub struct Offline {
    /// Hosts, groups or patterns [default: every host of the inventory, else `local`]
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,

    /// The output of `kst facts`; without it, facts are unknown and both sides of a branch on one are checked
    #[arg(long, value_name = "FILE")]
    pub facts: Option<PathBuf>,
}

impl Offline {
    pub fn compile(&self, context: &Context) -> Result<(Compiled, Vec<HostName>), Refusal> {
        let (project, targets) =
            Project::load(context, |inventory| inventory.select_or_all(&self.targets))?;
        let facts = self
            .facts
            .as_ref()
            .map(|path| read_facts(context, path, project.inventory.as_ref()))
            .transpose()?;
        let compiled = project.compile(&targets, &Arc::new(facts.unwrap_or_default()));

        Ok((compiled, targets))
    }
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let (diagnostics, hosts) = match self.offline.compile(context) {
            Ok((
                Compiled {
                    graph,
                    mut diagnostics,
                    unsettled,
                    ..
                },
                targets,
            )) => {
                let hosts: Vec<_> = targets
                    .into_iter()
                    .map(|host| (graph.hosts[&host].catalog.declarations.len(), host))
                    .collect();
                diagnostics.extend(unsettled);
                (diagnostics, hosts)
            }
            Err(Refusal::Invalid(diagnostics)) => (diagnostics, Vec::new()),
            Err(other) => return Err(other),
        };
        refusal::show(&diagnostics, &context.sources);
        let valid = !diagnostics.iter().any(Diagnostic::is_error);
        if self.format != Format::Text {
            let hosts = hosts
                .iter()
                .map(|(resources, name)| json!({ "name": name.as_str(), "resources": resources }));
            self.format.print_json(&json!({
                "version": json::VERSION,
                "valid": valid,
                "hosts": Vec::from_iter(hosts),
                "diagnostics": json::diagnostics(&diagnostics, &context.sources),
            }));
        } else if valid {
            let resources = hosts.iter().map(|(resources, _)| resources).sum();
            to_stdout(&format!(
                "ok: {} on {}\n",
                counted(resources, "resource"),
                counted(hosts.len(), "host")
            ));
        }
        Ok(if valid { Exit::Done } else { Exit::Invalid })
    }
}

/// One host's facts stand for every host; a map of hosts gives each its own.
fn read_facts(
    context: &Context,
    path: &Path,
    fleet: &dyn Fleet,
) -> Result<FactsByHost, Diagnostic> {
    let wrong = |error: &dyn std::fmt::Display| {
        Diagnostic::error(format!(
            "cannot read facts from {}: {error}",
            path.display()
        ))
        .help("make the file with `kst facts TARGET > FILE`")
    };
    let source = context
        .sources
        .load(path, limits::DATA_BYTES)
        .map_err(|error| wrong(&error))?;
    let document: serde_json::Value =
        serde_json::from_str(&source.text).map_err(|error| wrong(&error))?;
    if document
        .get("arch")
        .is_some_and(serde_json::Value::is_string)
    {
        let facts = facts_from_json(&document).map_err(|error| wrong(&error))?;
        return Ok(fleet
            .members()
            .keys()
            .map(|host| (host.clone(), facts.clone()))
            .collect());
    }
    let by_name: HashMap<String, serde_json::Value> =
        serde_json::from_str(&source.text).map_err(|error| wrong(&error))?;
    let read = |(name, facts)| {
        Ok((
            HostName::new(name),
            facts_from_json(&facts).map_err(|error| wrong(&error))?,
        ))
    };
    by_name.into_iter().map(read).collect()
}
