//! The flags that say how a run is reported, and the exit code that it comes to.

use clap::Args;
use kst_engine::{HostOutcome, HostStatus, Mode};

use super::exit::Exit;
use super::format::Format;
use super::network::Network;
use crate::report::text::{self, Detail};
use crate::report::{Timings, json, palette, to_stdout};

#[derive(Args, Default)]
pub struct ReportFlags {
    /// In text, one line for each resource, without values or diffs
    #[arg(long)]
    brief: bool,

    /// Also list the slowest resources and the critical path
    #[arg(long)]
    timings: bool,
}

impl ReportFlags {
    pub fn detail(&self) -> Detail {
        if self.brief {
            Detail::Brief
        } else {
            Detail::Full
        }
    }

    pub fn timings<'a>(&self, hosts: &'a [HostOutcome]) -> Option<Timings<'a>> {
        self.timings.then(|| Timings::of(hosts))
    }

    /// For standard output.
    pub fn text(&self, hosts: &[HostOutcome], mode: Mode) -> String {
        let report = text::render(hosts, mode, self.detail(), palette(&std::io::stdout()));
        report
            + &self
                .timings(hosts)
                .map(|timings| timings.text())
                .unwrap_or_default()
    }

    pub fn print(&self, format: Format, hosts: &[HostOutcome], mode: Mode, digest: Option<&str>) {
        match format {
            Format::Json => {
                json::print_document(&json::Document::new(hosts, digest, self.timings(hosts)))
            }
            Format::Jsonl => json::Stream::finish(hosts, digest, self.timings(hosts)),
            Format::Text => {
                to_stdout(&self.text(hosts, mode));
                if let Some(digest) = digest {
                    to_stdout(&format!("plan digest: {digest}\n"));
                }
            }
        }
    }
}

pub fn exit_code(network: &Network, hosts: &[HostOutcome]) -> Exit {
    let is_unfinished = |host: &HostOutcome| {
        let never_started =
            matches!(host.status, HostStatus::Skipped(_)) && host.resources.is_empty();
        host.status.is_failure() || never_started || host.is_postponed()
    };
    if network.is_interrupted() {
        Exit::Interrupted
    } else if hosts.iter().any(is_unfinished) {
        Exit::Failed
    } else {
        Exit::Done
    }
}
