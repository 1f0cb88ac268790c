//! `kst history`.

use std::num::NonZeroUsize;

use clap::Args;
use futures_util::StreamExt;
use futures_util::future::join_all;
use kst_core::HostName;
use kst_engine::journal::{RunDirectory, RunId};

use super::context::Context;
use super::exit::Exit;
use super::format::Format;
use super::refusal::Refusal;
use super::session::Session;
use crate::report::history::{self, Detail, HostHistory};
use crate::report::to_stdout;

#[derive(Args)]
pub struct History {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Only this run, with each of its changes
    #[arg(long, value_name = "RUN")]
    run: Option<RunId>,

    /// How many runs of each host, from the latest
    #[arg(short = 'n', long, value_name = "N", default_value = "10")]
    last: NonZeroUsize,

    /// `jsonl` is the same document as `json`, on one line
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl History {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        self.format.reporting_refusal(context, || {
            let session = Session::without_states(context, &self.targets)?;
            let read =
                futures_util::stream::iter(&session.targets).map(|host| self.read(&session, host));
            let hosts: Vec<_> = session
                .network
                .wait(read.buffered(context.globals.jobs.get()).collect())?;
            let all_read = hosts.iter().all(|host| host.errors.is_empty());
            if let Some(run) = self.run
                && all_read
                && hosts.iter().all(|host| host.runs.is_empty())
            {
                return Err(super::rollback::no_such_run(run).into());
            }
            let detail = if self.run.is_some() {
                Detail::Changes
            } else {
                Detail::Resources
            };
            match self.format {
                Format::Text => to_stdout(&history::text(&hosts, detail)),
                Format::Json | Format::Jsonl => self.format.print_json(&history::document(&hosts)),
            }
            Ok(if all_read { Exit::Done } else { Exit::Failed })
        })
    }

    async fn read(&self, session: &Session, host: &HostName) -> HostHistory {
        let connection = session.network.connections.connection(host).await;
        let state_dir = connection
            .as_ref()
            .ok()
            .map(|connection| connection.state_dir.clone());
        let runs = async {
            let connection = connection?;
            let places = RunDirectory::all(&connection).await?;
            let wanted = places
                .iter()
                .rev()
                .filter(|place| self.run.is_none_or(|run| run == place.id));
            Ok(join_all(
                wanted
                    .take(self.last.get())
                    .map(|place| place.read(&connection)),
            )
            .await)
        };
        let mut history = HostHistory {
            name: host.clone(),
            state_dir,
            runs: Vec::new(),
            errors: Vec::new(),
        };
        for run in runs.await.unwrap_or_else(|failure| vec![Err(failure)]) {
            match run {
                Ok(run) => history.runs.extend(run),
                Err(failure) => history.errors.push(failure.message),
            }
        }
        session.network.connections.close(host).await;
        history
    }
}
