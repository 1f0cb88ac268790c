//! `kst hosts`.

use std::sync::Arc;

use clap::Args;
use kst_core::HostName;
use kst_core::value::Value;
use kst_eval::Fleet;
use kst_inventory::{Inventory, Shard};
use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::format::Format;
use super::refusal::{self, Refusal};
use crate::report::to_stdout;

#[derive(Args)]
pub struct ShowHosts {
    /// Hosts, groups or patterns
    #[arg(value_name = "PATTERN", default_value = "all")]
    patterns: Vec<String>,

    /// Only the hosts of shard K of N, counted from 1
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,

    /// `text` is one name on each line; JSON adds addresses and groups
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl ShowHosts {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let (inventory, mut hosts) = context.select(&self.patterns)?;
        hosts.retain(|host| self.shard.is_none_or(|shard| shard.contains(host)));
        let inventory = Arc::new(inventory);
        let described = hosts.iter().map(|host| describe(&inventory, host));
        match self.format {
            Format::Text => to_stdout(
                &hosts
                    .iter()
                    .map(|host| format!("{host}\n"))
                    .collect::<String>(),
            ),
            Format::Json | Format::Jsonl => self.format.print_hosts(described),
        }
        refusal::show(&inventory.warnings(), &context.sources);
        Ok(Exit::Done)
    }
}

fn describe(inventory: &Arc<Inventory>, host: &HostName) -> serde_json::Value {
    let groups = inventory.members().get(host).map(|member| &member.groups);
    match inventory.clone().address(host) {
        Ok(address) => {
            let address = if address.holds_secret() {
                Some(Value::HIDDEN)
            } else {
                address.as_str()
            };
            json!({ "name": host.as_str(), "address": address, "groups": groups })
        }
        Err(error) => {
            json!({ "name": host.as_str(), "address": null, "groups": groups, "error": error.message })
        }
    }
}
