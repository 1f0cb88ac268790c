//! `kst facts`.

use std::sync::Arc;

use clap::Args;
use indexmap::IndexMap;
use kst_eval::facts_to_json;
use kst_system::facts::DETAILS;
use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::format::Format;
use super::network::Network;
use super::refusal::Refusal;
use crate::report::{printable_line, to_stderr};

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
        let (inventory, targets) = context.select(&self.targets)?;
        let network = Network::new(Arc::new(inventory), &context.globals, &targets)?;
        let mut by_name = IndexMap::new();
        for (host, facts) in network.wait(
            network
                .connections
                .facts(targets.clone(), &Vec::from_iter(DETAILS)),
        )? {
            match facts {
                Ok((facts, failures)) => {
                    for failure in failures {
                        to_stderr(&printable_line(&format!("{host}: {}", failure.message)));
                    }
                    by_name.insert(host.to_string(), facts_to_json(&facts));
                }
                Err(failure) => to_stderr(&printable_line(&format!(
                    "{host}: unreachable: {}",
                    failure.message
                ))),
            }
        }
        match by_name.first() {
            Some((_, facts)) if targets.len() == 1 => self.format.print_json(&json!(facts)),
            Some(_) => self.format.print_json(&json!(by_name)),
            None => {}
        }
        Ok(if by_name.len() == targets.len() {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}
