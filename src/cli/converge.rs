//! `kst converge` and `kst plan`.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use kst_core::{Diagnostic, HostName, duration};
use kst_engine::graph::Selection;
use kst_engine::{Afterwards, HostOutcome, Leftovers, Mode, OnFailure, Run, Safety, Share};
use kst_inventory::{Inventory, Shard};

use super::context::Context;
use super::exit::Exit;
use super::flags::batch_size;
use super::format::Format;
use super::origin::origin;
use super::output::{ReportFlags, exit_code};
use super::project::Project;
use super::reboots;
use super::refusal::Refusal;
use super::session::Session;
use crate::report::{self, Summary, palette};

#[derive(Args, Default)]
pub struct Converge {
    #[command(flatten)]
    pub scope: Scope,

    /// Converge only if the plan still has this digest
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<String>,

    /// Let `at_once` overlook hosts that are unreachable or were down already
    #[arg(long)]
    pub ignore_down: bool,

    /// Take back the run's changes on each host where a resource fails
    #[arg(long)]
    pub rollback_on_failure: bool,

    /// Have each host undo the run by itself unless a fresh SSH login succeeds this soon after it
    #[arg(long, value_name = "DURATION", value_parser = confirmation_time)]
    pub confirm_within: Option<Duration>,

    /// Keep no journal of this run, so that it cannot be rolled back: for a full disk
    #[arg(long, conflicts_with_all = ["rollback_on_failure", "confirm_within"])]
    pub no_history: bool,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub scope: Scope,

    /// Exit with 3 if something would change
    #[arg(long)]
    pub exit_code: bool,
}

/// Writes states for the targets.
pub type OwnStates = Box<dyn Fn(&[HostName]) -> String + Send>;

/// Finds the target in the inventory.
pub type OwnTarget = Box<dyn Fn(&Inventory) -> Result<String, Diagnostic> + Send>;

#[derive(Args, Default)]
pub struct Scope {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    pub targets: Vec<String>,

    /// Only this resource and what it needs, as in 'file[/etc/motd]'
    #[arg(long, value_name = "ID")]
    pub only: Vec<String>,

    /// All but this resource and its dependents
    #[arg(long, value_name = "ID")]
    pub skip: Vec<String>,

    /// Also remove what this project created and no longer declares; with --only, just the leftovers that it names
    #[arg(long, conflicts_with = "skip")]
    pub prune: bool,

    /// Converge this many hosts at a time, each batch after the one before is done
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    pub batch: Option<Share>,

    /// Start no more hosts once more than this many have failed [default: 0 with --batch, else all]
    #[arg(long, value_name = "N|P%")]
    pub max_fail: Option<Share>,

    /// Only the targets in part K of N, counted from 1
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,

    #[arg(long, value_enum, default_value_t)]
    pub format: Format,

    #[command(flatten)]
    pub report: ReportFlags,

    /// In place of the project's.
    #[arg(skip)]
    pub own_states: Option<OwnStates>,

    /// In place of `targets`.
    #[arg(skip)]
    pub own_target: Option<OwnTarget>,
}

impl Converge {
    /// `command` is for the history.
    pub fn run_as(self, command: &'static str, context: &Context) -> Result<Exit, Refusal> {
        let scope = &self.scope;
        scope.format.reporting_refusal(context, || {
            let session = scope.open(context)?;
            let mut run = scope.run(&session, Mode::Converge)?;
            run.pace.ignore_down = self.ignore_down;
            run.safety.history = (!self.no_history).then(|| origin(context, command));
            self.set_safety(&session, &mut run.safety)?;
            if self.expect.is_some() || self.confirm_within.is_some() {
                let plan = scope.plan_ahead(&session)?;
                if let Some(expected) = &self.expect {
                    scope.check_digest(&plan, expected)?;
                }
                if self.confirm_within.is_some() {
                    reboots::refuse_unconfirmed(&session, &plan)?;
                    report::to_stderr(&report::irreversible_changes(&plan, &session.graph.kinds));
                }
            }
            let hosts = session.network.runtime.block_on(run.execute())?;
            Ok(scope.report(&session, &hosts, Mode::Converge))
        })
    }

    fn set_safety(&self, session: &Session, safety: &mut Safety) -> Result<(), Diagnostic> {
        let local = session
            .targets
            .iter()
            .find(|host| session.network.connections.is_local(host));
        if let Some(host) = local
            && self.confirm_within.is_some()
        {
            let error = Diagnostic::error(format!(
                "`--confirm-within` needs an SSH login, and {host} is this machine"
            ));
            return Err(error.help("leave the flag out, or name the machine as ssh reaches it"));
        }
        safety.on_failure = if self.rollback_on_failure {
            OnFailure::RollBack
        } else {
            OnFailure::Keep
        };
        safety.confirm_within = self.confirm_within;
        Ok(())
    }
}

impl Plan {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let scope = &self.scope;
        scope.format.reporting_refusal(context, || {
            let session = scope.open(context)?;
            let hosts = session
                .network
                .runtime
                .block_on(scope.run(&session, Mode::Plan)?.execute())?;
            Ok(match scope.report(&session, &hosts, Mode::Plan) {
                Exit::Done if self.exit_code && Summary::of(&hosts).changed > 0 => Exit::Pending,
                exit => exit,
            })
        })
    }
}

impl Scope {
    fn open(&self, context: &Context) -> Result<Session, Refusal> {
        let (project, mut targets) = match &self.own_states {
            Some(write) => {
                let (inventory, targets) = context.select(&self.targets)?;
                (
                    Project::of_text(context, inventory, write(&targets)),
                    targets,
                )
            }
            None => Project::load(context, |inventory| match &self.own_target {
                Some(find) => inventory.select(&[find(inventory)?]),
                None => inventory.select(&self.targets),
            })?,
        };
        targets.retain(|host| self.shard.as_ref().is_none_or(|shard| shard.contains(host)));
        Session::open(context, project, targets)
    }

    fn run(&self, session: &Session, mode: Mode) -> Result<Run, Refusal> {
        let mut run = session.run(mode, self.format.listener());
        if self.prune {
            check_prunable(session)?;
            run.safety.leftovers = Leftovers::Prune;
        }
        let mut unknown = Vec::new();
        run.selection = Arc::new(Selection::new(
            &session.graph,
            &session.targets,
            &self.only,
            &self.skip,
            &mut unknown,
        ));
        // A shard may well lack the hosts that declare an id.
        match &self.shard {
            _ if self.prune => {
                self.only
                    .iter()
                    .try_for_each(|id| session.graph.parse_id(id).map(drop))?;
                for id in unknown {
                    report::to_stderr(&format!(
                        "note: {}, so only a leftover of that id is pruned\n",
                        id.message
                    ));
                }
            }
            None if !unknown.is_empty() => return Err(unknown.into()),
            _ => unknown
                .iter()
                .for_each(|id| report::to_stderr(&format!("in this shard, {}\n", id.message))),
        }
        reboots::refuse_on_local(session, &run.selection)?;
        (run.pace.batch, run.pace.max_fail) = (self.batch, self.max_fail);
        Ok(run)
    }

    /// Plans under the lock that the converge goes on with, so that no other run can come in between.
    fn plan_ahead(&self, session: &Session) -> Result<Vec<HostOutcome>, Refusal> {
        let run = Run {
            listener: Arc::new(()),
            afterwards: Afterwards::HoldLock,
            ..self.run(session, Mode::Plan)?
        };
        let hosts = session.network.runtime.block_on(run.execute())?;
        if session.network.is_interrupted() {
            return Err(Refusal::Interrupted);
        }
        Ok(hosts)
    }

    fn report(&self, session: &Session, hosts: &[HostOutcome], mode: Mode) -> Exit {
        let digest = (mode == Mode::Plan).then(|| report::plan_digest(hosts));
        self.report
            .print(self.format, hosts, mode, digest.as_deref());
        exit_code(&session.network, hosts)
    }

    fn check_digest(&self, hosts: &[HostOutcome], expected: &str) -> Result<(), Refusal> {
        let digest = report::plan_digest(hosts);
        if digest == expected.trim() {
            return Ok(());
        }
        report::to_stderr(&report::text::render(
            hosts,
            Mode::Plan,
            self.report.detail(),
            palette(&std::io::stderr()),
        ));
        let error = Diagnostic::error(format!(
            "the plan is no longer the one that was reviewed: its digest is now {digest}"
        ));
        Err(error
            .help("nothing was changed; review the plan above, then pass its digest to `--expect`")
            .into())
    }
}

fn confirmation_time(text: &str) -> Result<Duration, &'static str> {
    let time = duration::parse(text).filter(|time| (1..=86_400).contains(&time.as_secs()));
    time.ok_or("write a time from 1s to 1d, such as 60s")
}

/// Without a name, the ledger cannot tell these states from any others that were ever converged on the host.
fn check_prunable(session: &Session) -> Result<(), Diagnostic> {
    let is_nameless = |host| {
        session
            .graph
            .hosts
            .get(host)
            .is_some_and(|host| host.catalog.project.is_none())
    };
    match session.targets.iter().any(is_nameless) {
        true => Err(Diagnostic::error("`--prune` needs the states to have a name")
            .help("add a line `project \"NAME\"` to the entry file; what kst creates from then on can be pruned")),
        false => Ok(()),
    }
}
