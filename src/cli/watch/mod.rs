//! `kst watch`: converging the targets, and then again whenever something calls for it.
//!
//! A `link` to each host tells the `supervisor` what may have changed there. The supervisor starts a `job` for it,
//! which is an ordinary plan and, if that finds drift, an ordinary converge. The `loader` supplies the states.

mod backoff;
mod events;
mod host;
mod job;
mod link;
mod loader;
mod metrics;
mod project_files;
mod subjects;
mod supervisor;

use std::net::SocketAddr;
use std::time::Duration;

use clap::Args;
use kst_core::Diagnostic;
use kst_engine::Mode;

use super::context::Context;
use super::exit::Exit;
use super::pause::some_time;
use super::refusal::Refusal;
use events::{Events, Format};
use loader::Loader;
use metrics::Metrics;
use supervisor::Supervisor;

#[derive(Args)]
pub struct Watch {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Report drift, and change nothing
    #[arg(long)]
    plan: bool,

    /// How often to check everything, for what no event reports
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = some_time)]
    interval: Duration,

    /// Serve Prometheus metrics here, such as 127.0.0.1:9470
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,

    /// A command for sh, which gets each event as JSON on its standard input
    #[arg(long, value_name = "COMMAND")]
    on_change: Option<String>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Watch {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let listen = |address| {
            std::net::TcpListener::bind(address).map_err(|error| {
                Diagnostic::error(format!("cannot serve metrics on {address}: {error}"))
            })
        };
        let listener = self.metrics.map(listen).transpose()?;
        // Before the states are read, so that no edit is missed.
        let (_watcher, edits) = project_files::watch(context)?;
        let (loader, loaded) = Loader::start(context, self.targets)?;
        let runtime = loader.runtime();
        runtime.block_on(async {
            let metrics = Metrics::serve(listener)
                .map_err(|error| Diagnostic::error(format!("cannot serve metrics: {error}")))?;
            let mode = if self.plan {
                Mode::Plan
            } else {
                Mode::Converge
            };
            let events = Events::start(self.format, self.on_change);
            Supervisor::new(mode, self.interval, loader, loaded, events, metrics)
                .run(edits)
                .await;
            Ok(Exit::Interrupted)
        })
    }
}
