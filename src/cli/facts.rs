//! `kst facts`.

use std::sync::Arc;

use clap::Args;
use indexmap::IndexMap;

use super::connections::Connections;
use super::flags::Format;
use super::session::Link;
use super::{Context, Exit, Refusal};
use crate::report::{json, printable, to_stderr};

#[derive(Args)]
pub struct ShowFacts {
    /// One host gives its facts; several give a map from each name to its facts
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// `text` and `json` are the same; `jsonl` is one line
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl ShowFacts {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let mut inventory = context.inventory(&context.globals.keyring())?;
        let targets = inventory.select(&self.targets)?;
        let link = Link::new(Connections::new(Arc::new(inventory), &context.globals, &targets)?)?;
        let mut by_name = IndexMap::new();
        for (host, facts) in link.wait(link.connections.facts(targets.clone()))? {
            match facts {
                Ok(facts) => _ = by_name.insert(host.to_string(), facts),
                Err(failure) => {
                    to_stderr(&format!("{}\n", printable(&format!("{host}: unreachable: {}", failure.message))))
                }
            }
        }
        let document = match by_name.first() {
            Some((_, facts)) if targets.len() == 1 => Some(serde_json::json!(facts)),
            first => first.map(|_| serde_json::json!(by_name)),
        };
        document.inspect(|document| {
            if self.format == Format::Jsonl { json::print_line(document) } else { json::print_document(document) }
        });
        Ok(if by_name.len() == targets.len() { Exit::Done } else { Exit::Failed })
    }
}
