//! `kst converge` and `kst plan`.

use std::sync::Arc;

use clap::Args;
use serde_json::json;

use super::compile::Project;
use super::flags::Format;
use super::session::Session;
use super::{Context, Exit, Refusal};
use crate::base::Diagnostic;
use crate::engine::{Afterwards, HostOutcome, HostStatus, Listener, Mode, Run, Share};
use crate::graph::Selection;
use crate::inventory::Shard;
use crate::report::{self, Progress, Summary, json, palette, to_stdout};

#[derive(Args)]
pub struct Converge {
    #[command(flatten)]
    scope: Scope,

    /// Converge only if the plan still has this digest
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    scope: Scope,

    /// Exit with 3 if something would change
    #[arg(long)]
    exit_code: bool,
}

#[derive(Args)]
struct Scope {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Only this resource and what it needs, as in 'file[/etc/motd]'
    #[arg(long, value_name = "ID")]
    only: Vec<String>,

    /// All but this resource and its dependents
    #[arg(long, value_name = "ID")]
    skip: Vec<String>,

    /// Converge this many hosts at a time, each batch after the one before is done
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    batch: Option<Share>,

    /// Start no more hosts once more than this many have failed [default: 0 with --batch, else all]
    #[arg(long, value_name = "N|P%")]
    max_fail: Option<Share>,

    /// Only the targets in part K of N, counted from 1
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn batch_size(text: &str) -> Result<Share, &'static str> {
    match text.parse()? {
        Share::Hosts(0) | Share::Percent(0) => Err("a batch has at least one host"),
        share => Ok(share),
    }
}

impl Converge {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let scope = &self.scope;
        scope.reporting_refusal(context, || {
            let session = scope.open(context)?;
            if let Some(expected) = &self.expect {
                scope.confirm(&session, expected)?;
            }
            let hosts = session.link.runtime.block_on(scope.run(&session, Mode::Converge)?.execute())?;
            Ok(scope.report(&session, &hosts, Mode::Converge))
        })
    }
}

impl Plan {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let scope = &self.scope;
        scope.reporting_refusal(context, || {
            let session = scope.open(context)?;
            let hosts = session.link.runtime.block_on(scope.run(&session, Mode::Plan)?.execute())?;
            Ok(match scope.report(&session, &hosts, Mode::Plan) {
                Exit::Done if self.exit_code && Summary::of(&hosts).changed > 0 => Exit::Pending,
                exit => exit,
            })
        })
    }
}

impl Scope {
    fn open(&self, context: &Context) -> Result<Session, Refusal> {
        let (project, mut targets) = Project::load(context, |inventory| inventory.select(&self.targets))?;
        targets.retain(|host| self.shard.as_ref().is_none_or(|shard| shard.contains(host)));
        Session::open(context, project, targets)
    }

    fn run(&self, session: &Session, mode: Mode) -> Result<Run, Refusal> {
        let listener: Arc<dyn Listener> =
            if self.format == Format::Jsonl { Arc::new(json::Stream) } else { Arc::new(Progress::default()) };
        let mut run = session.run(mode, listener);
        let mut unknown = Vec::new();
        run.selection =
            Arc::new(Selection::new(&session.graph, &session.targets, &self.only, &self.skip, &mut unknown));
        // A shard may well lack the hosts that declare an id.
        match &self.shard {
            None if !unknown.is_empty() => return Err(unknown.into()),
            _ => unknown.iter().for_each(|id| report::to_stderr(&format!("in this shard, {}\n", id.message))),
        }
        (run.pace.batch, run.pace.max_fail) = (self.batch, self.max_fail);
        Ok(run)
    }

    /// Plans under the lock that the converge goes on with, so that no other run can come in between.
    fn confirm(&self, session: &Session, expected: &str) -> Result<(), Refusal> {
        let run = Run { listener: Arc::new(()), afterwards: Afterwards::HoldLock, ..self.run(session, Mode::Plan)? };
        let hosts = session.link.runtime.block_on(run.execute())?;
        if session.link.is_interrupted() {
            return Err(Refusal::Interrupted);
        }
        let digest = report::plan_digest(&hosts);
        if digest == expected.trim() {
            return Ok(());
        }
        report::to_stderr(&report::text::render(&hosts, Mode::Plan, palette(&std::io::stderr())));
        let error =
            Diagnostic::error(format!("the plan is no longer the one that was reviewed: its digest is now {digest}"));
        Err(error.help("nothing was changed; review the plan above, then pass its digest to `--expect`").into())
    }

    fn report(&self, session: &Session, hosts: &[HostOutcome], mode: Mode) -> Exit {
        let digest = (mode == Mode::Plan).then(|| report::plan_digest(hosts));
        match self.format {
            Format::Json => json::print_document(&json::Document::new(hosts, digest.as_deref())),
            Format::Jsonl => json::Stream::finish(hosts, digest.as_deref()),
            Format::Text => {
                to_stdout(&report::text::render(hosts, mode, palette(&std::io::stdout())));
                digest.inspect(|digest| to_stdout(&format!("plan digest: {digest}\n")));
            }
        }
        let fell_short = |host: &HostOutcome| {
            host.status.is_failure() || matches!(host.status, HostStatus::Skipped(_)) && host.resources.is_empty()
        };
        match hosts.iter().any(fell_short) {
            _ if session.link.is_interrupted() => Exit::Interrupted,
            true => Exit::Failed,
            false => Exit::Done,
        }
    }

    /// A program that asked for JSON gets JSON, even when nothing could be run.
    fn reporting_refusal(
        &self,
        context: &Context,
        work: impl FnOnce() -> Result<Exit, Refusal>,
    ) -> Result<Exit, Refusal> {
        work().inspect_err(|refusal| {
            let Refusal::Invalid(diagnostics) = refusal else { return };
            let diagnostics = json::diagnostics(diagnostics, &context.sources);
            match self.format {
                Format::Text => {}
                Format::Json => json::print_document(&json!({ "version": json::VERSION, "hosts": [], "summary": Summary::default(), "diagnostics": diagnostics })),
                Format::Jsonl => json::print_line(&json!({ "event": "invalid", "version": json::VERSION, "diagnostics": diagnostics })),
            }
        })
    }
}
