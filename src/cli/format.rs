//! Printing results in the format that was asked for.

use std::sync::Arc;

use clap::ValueEnum;
use kst_engine::Listener;
use serde_json::{Value, json};

use super::context::Context;
use super::refusal::Refusal;
use crate::report::{Progress, Summary, json};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One document
    Json,
    /// One event on each line, as it happens
    Jsonl,
}

/// For a command that has no events to print.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum TextOrJson {
    #[default]
    Text,
    /// One document
    Json,
}

impl Format {
    pub fn listener(self) -> Arc<dyn Listener> {
        if self == Self::Jsonl {
            Arc::new(json::Stream)
        } else {
            Arc::new(Progress::start())
        }
    }

    /// One document, which for `jsonl` is on one line.
    pub fn print_json(self, document: &Value) {
        if self == Self::Jsonl {
            json::print_line(document)
        } else {
            json::print_document(document)
        }
    }

    /// One document of all the hosts, or for `jsonl` a line for each.
    pub fn print_hosts(self, hosts: impl Iterator<Item = Value>) {
        if self == Self::Jsonl {
            hosts.for_each(|host| json::print_line(&host));
        } else {
            json::print_document(
                &json!({ "version": json::VERSION, "hosts": Vec::from_iter(hosts) }),
            );
        }
    }

    /// A program that asked for JSON gets JSON, even when nothing could be run.
    pub fn reporting_refusal<T>(
        self,
        context: &Context,
        work: impl FnOnce() -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        work().inspect_err(|refusal| {
            let Refusal::Invalid(diagnostics) = refusal else { return };
            let (version, diagnostics) = (json::VERSION, json::diagnostics(diagnostics, &context.sources));
            match self {
                Self::Text => {}
                Self::Json => json::print_document(&json!({
                    "version": version,
                    "hosts": [],
                    "summary": Summary::default(),
                    "diagnostics": diagnostics,
                })),
                Self::Jsonl => {
                    json::print_line(&json!({ "event": "invalid", "version": version, "diagnostics": diagnostics }));
                }
            }
        })
    }
}
