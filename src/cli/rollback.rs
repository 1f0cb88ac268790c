//! `kst rollback`.

use std::collections::HashSet;

use clap::Args;
use futures_util::StreamExt;
use kst_core::{Diagnostic, HostName};
use kst_engine::journal::{Ending, LaterChanges, RecordedRun, RunDirectory, RunId};
use kst_engine::{Mode, Share};
use kst_world::Failure;

use super::context::Context;
use super::exit::Exit;
use super::flags::batch_size;
use super::format::Format;
use super::output::{ReportFlags, exit_code};
use super::refusal::Refusal;
use super::session::Session;
use crate::report::{history, printable_line, to_stderr, to_stdout};

#[derive(Args)]
pub struct Rollback {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(value_name = "TARGET")]
    target: String,

    /// As `kst history` shows it [default: the targets' latest converge that has not been undone]
    #[arg(value_name = "RUN")]
    run: Option<RunId>,

    /// Only show what would be done
    #[arg(long)]
    plan: bool,

    /// Also overwrite what has changed since the run, and go on past what cannot be put back
    #[arg(long)]
    force: bool,

    /// Roll back this many hosts at a time, those where the run failed first
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    batch: Option<Share>,

    /// Let `at_once` overlook hosts that are unreachable or were down already
    #[arg(long)]
    ignore_down: bool,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    report: ReportFlags,
}

pub(super) fn no_such_run(run: RunId) -> Diagnostic {
    Diagnostic::error(format!("no target has run {run} on record"))
        .help("`kst history TARGET` lists the runs")
}

impl Rollback {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        self.format.reporting_refusal(context, || {
            let session = Session::without_states(context, std::slice::from_ref(&self.target))?;
            let find = async |host| (host, self.find(&session, host).await);
            let found = futures_util::stream::iter(&session.targets)
                .map(find)
                .buffered(context.globals.jobs.get());
            let (mut candidates, mut unread) = (Vec::new(), Vec::new());
            for (host, run) in session.network.wait(found.collect::<Vec<_>>())? {
                match run {
                    Ok(run) => candidates.extend(run.map(|run| (host, run))),
                    Err(failure) => unread.push(format!("{host}: {}", failure.message)),
                }
            }
            let latest = candidates
                .iter()
                .map(|(_, run)| run)
                .max_by_key(|run| run.begin.started);
            let id = match (self.run, &latest) {
                (Some(run), None) if unread.is_empty() => return Err(no_such_run(run).into()),
                (Some(run), _) => run,
                // The run that is meant may be just the one that could not be read.
                (None, _) if !unread.is_empty() => return Ok(cannot_choose(&unread)),
                (None, Some(latest)) => latest.place.id,
                (None, None) => {
                    let error =
                        Diagnostic::error("no target has a run on record that is left to undo");
                    return Err(error
                        .help("each account has its own history: a run with `--sudo` is root's")
                        .into());
                }
            };
            if let Some(run) = latest
                && self.format == Format::Text
            {
                to_stdout(&format!("undoing {}\n\n", history::headline(run)));
            }
            let mode = if self.plan {
                Mode::Plan
            } else {
                Mode::Converge
            };
            let later = if self.force {
                LaterChanges::Overwrite
            } else {
                LaterChanges::Refuse
            };
            let mut run = session.run(mode, self.format.listener());
            run.safety.history = Some(super::origin::origin(context, "rollback"));
            run.safety.rollback = Some(kst_engine::Rollback { run: id, later });
            (run.pace.batch, run.pace.ignore_down) = (self.batch, self.ignore_down);
            if self.batch.is_some() {
                let failed = candidates
                    .iter()
                    .filter(|(_, run)| run.place.id == id && run.ending != Ending::Done);
                let failed: HashSet<_> = failed.map(|(host, _)| *host).collect();
                run.targets.sort_by_key(|host| !failed.contains(host));
            }
            let hosts = session.network.runtime.block_on(run.execute())?;
            self.report.print(self.format, &hosts, mode, None);
            Ok(exit_code(&session.network, &hosts))
        })
    }

    /// The run of one host that could be meant.
    async fn find(
        &self,
        session: &Session,
        host: &HostName,
    ) -> Result<Option<RecordedRun>, Failure> {
        let connection = session.network.connections.connection(host).await?;
        let is_meant = |run: &RecordedRun| {
            self.run.is_some() || run.begin.undoes.is_none() && !run.ending.is_undone()
        };
        for place in RunDirectory::all(&connection)
            .await?
            .iter()
            .rev()
            .filter(|place| self.run.is_none_or(|run| run == place.id))
        {
            if let Some(run) = place.read(&connection).await?.filter(is_meant) {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }
}

fn cannot_choose(unread: &[String]) -> Exit {
    unread
        .iter()
        .for_each(|line| to_stderr(&printable_line(line)));
    to_stderr(
        "nothing was rolled back, since the latest run cannot be told; name the run, or leave these hosts out\n",
    );
    Exit::Failed
}
