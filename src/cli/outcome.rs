//! Printing results in the format that was asked for.

use std::sync::Arc;

use kst_engine::{HostOutcome, HostStatus, Listener, Mode};
use serde_json::{Value, json};

use super::flags::Format;
use super::network::Network;
use super::{Context, Exit, Refusal};
use crate::report::{self, Progress, Summary, json, palette, to_stdout};

impl Format {
    pub(super) fn listener(self) -> Arc<dyn Listener> {
        if self == Self::Jsonl {
            Arc::new(json::Stream)
        } else {
            Arc::new(Progress::default())
        }
    }

    /// One document, which for `jsonl` is on one line.
    pub(super) fn print_json(self, document: &Value) {
        if self == Self::Jsonl {
            json::print_line(document)
        } else {
            json::print_document(document)
        }
    }

    /// One document of all the hosts, or for `jsonl` a line for each.
    pub(super) fn print_hosts(self, hosts: impl Iterator<Item = Value>) {
        if self == Self::Jsonl {
            hosts.for_each(|host| json::print_line(&host));
        } else {
            json::print_document(
                &json!({ "version": json::VERSION, "hosts": Vec::from_iter(hosts) }),
            );
        }
    }

    pub(super) fn report(
        self,
        network: &Network,
        hosts: &[HostOutcome],
        mode: Mode,
        digest: Option<&str>,
    ) -> Exit {
        match self {
            Self::Json => json::print_document(&json::Document::new(hosts, digest)),
            Self::Jsonl => json::Stream::finish(hosts, digest),
            Self::Text => {
                to_stdout(&report::text::render(
                    hosts,
                    mode,
                    palette(&std::io::stdout()),
                ));
                digest.inspect(|digest| to_stdout(&format!("plan digest: {digest}\n")));
            }
        }
        let fell_short = |host: &HostOutcome| {
            let never_started =
                matches!(host.status, HostStatus::Skipped(_)) && host.resources.is_empty();
            host.status.is_failure() || never_started || host.is_postponed()
        };
        match hosts.iter().any(fell_short) {
            _ if network.is_interrupted() => Exit::Interrupted,
            true => Exit::Failed,
            false => Exit::Done,
        }
    }

    /// A program that asked for JSON gets JSON, even when nothing could be run.
    pub(super) fn reporting_refusal(
        self,
        context: &Context,
        work: impl FnOnce() -> Result<Exit, Refusal>,
    ) -> Result<Exit, Refusal> {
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
