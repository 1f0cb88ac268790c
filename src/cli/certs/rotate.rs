//! `kst certs rotate-ca`: records each stage on the CA's host, converges, and goes on once no host is behind.

use std::sync::Arc;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kst_core::Diagnostic;
use kst_core::value::Value;
use kst_core::{HostName, ResourceRef};
use kst_engine::graph::Selection;
use kst_engine::{Afterwards, HostOutcome, HostStatus, Mode, Run, Safety, Share, Status};
use kst_eval::Fleet;
use kst_host::Op;
use kst_kinds::identity::rotation::{Progress, STAGE_FIELD, Stage};
use kst_world::Failure;
use serde_json::json;

use super::users::Users;
use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::flags::batch_size;
use crate::cli::format::TextOrJson;
use crate::cli::origin::origin;
use crate::cli::output::ReportFlags;
use crate::cli::project::Project;
use crate::cli::refusal::Refusal;
use crate::cli::session::Session;
use crate::report::{self, json, palette, printable_line, to_stderr, to_stdout};

#[derive(Args)]
pub struct RotateCa {
    /// The name of the `ca` resource
    #[arg(value_name = "CA")]
    name: String,

    /// The hosts to converge. Every other host of the inventory that uses the CA is only checked
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Stop once this stage is complete; run again to go on
    #[arg(long, value_name = "STAGE", value_parser = stage_parser())]
    until: Option<Stage>,

    /// Converge this many hosts at a time in each stage
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    batch: Option<Share>,

    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,

    #[command(flatten)]
    report: ReportFlags,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.map(Stage::name))
        .try_map(|name| Stage::named(&name).ok_or("no such stage"))
}

/// Why a rotation got no further.
enum Stop {
    Failed(String),
    Refused(Refusal),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.message)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

struct Rotation<'a> {
    command: &'a RotateCa,
    context: &'a Context,
    session: Session,
    users: Users,
    /// The hosts that are converged.
    targets: Vec<HostName>,
    /// The CA's users among the rest of the inventory.
    other_hosts: Vec<HostName>,
    selection: Arc<Selection>,
    /// The stage on record; none before the first and after the last.
    stage: Option<Stage>,
    /// For `--format json`.
    reports: Vec<serde_json::Value>,
}

impl RotateCa {
    pub fn run(&self, context: &Context) -> Result<Exit, Refusal> {
        let (project, chosen) =
            Project::load(context, |inventory| inventory.select(&self.targets))?;
        let everyone: indexmap::IndexSet<_> = chosen
            .iter()
            .chain(project.inventory.members().keys())
            .cloned()
            .collect();
        let session = Session::open(context, project, everyone.into_iter().collect())?
            .with_probes_answered()?;
        refuse_undecided(&session)?;
        let users = Users::find(&session.graph, &chosen, &self.name)?;
        let selection = Selection::only(&session.graph, users.nodes.iter().copied().collect());
        let (targets, other_hosts) = users
            .hosts
            .iter()
            .cloned()
            .partition(|host| chosen.contains(host));
        let mut rotation = Rotation {
            command: self,
            context,
            session,
            users,
            targets,
            other_hosts,
            selection: Arc::new(selection),
            stage: None,
            reports: Vec::new(),
        };
        let result = rotation.advance();
        rotation.report(result)
    }
}

impl Rotation<'_> {
    fn ca_host(&self) -> &HostName {
        &self.session.graph[self.users.ca].host
    }

    fn advance(&mut self) -> Result<(), Stop> {
        // Held to the end, so that no other run moves the rotation meanwhile.
        self.session
            .network
            .wait(self.session.network.connections.lock(self.ca_host()))??;
        self.stage = self.field(STAGE_FIELD)?.as_str().and_then(Stage::named);
        let is_missing = |_| {
            Stop::Failed(format!(
                "there is no CA to rotate; run `kst converge {}`",
                self.ca_host()
            ))
        };
        let untouched = self
            .stage
            .is_none()
            .then(|| self.field("pem"))
            .transpose()
            .map_err(is_missing)?;
        let first = self.stage.unwrap_or(Stage::Trust);
        for stage in Stage::ALL.into_iter().filter(|stage| *stage >= first) {
            if self.stage != Some(stage) {
                self.record(Some(stage))?;
            }
            if let Err(stop) = self.converge_stage(stage) {
                // A rotation that could not even begin must not burden every later converge.
                if stage == Stage::Trust
                    && untouched.is_some()
                    && self.field("pem").ok() == untouched
                {
                    self.record(None)?;
                }
                return Err(stop);
            }
            if stage != Stage::Drop && self.command.until.is_some_and(|until| until <= stage) {
                return Ok(());
            }
        }
        self.record(None)
    }

    fn field(&self, name: &'static str) -> Result<Value, Stop> {
        let reading = vec![(self.ca_host().clone(), vec![(self.users.ca, name)])];
        let run = Run {
            afterwards: Afterwards::HoldLock,
            ..self.run(Mode::Plan, &[])
        };
        let read = self.session.network.wait(run.read(reading))?;
        Ok(read
            .into_iter()
            .next()
            .transpose()?
            .into_iter()
            .flatten()
            .next()
            .transpose()?
            .unwrap_or(Value::Null))
    }

    fn record(&mut self, stage: Option<Stage>) -> Result<(), Stop> {
        let network = &self.session.network;
        network.runtime.block_on(async {
            let connection = network.connections.connection(self.ca_host()).await?;
            let progress = Progress::of(&connection.state_dir, &self.users.cert);
            connection
                .apply(stage.map_or_else(
                    || progress.finish(),
                    |stage| vec![progress.enter(stage), Op::Barrier],
                ))
                .await
        })?;
        self.stage = stage;
        Ok(())
    }

    /// Converges the targets, and makes sure that no other host has anything left to do.
    fn converge_stage(&mut self, stage: Stage) -> Result<(), Stop> {
        self.print_text(&format!(
            "stage {} of {}, {stage}: {}\n",
            stage as u8 + 1,
            Stage::ALL.len(),
            stage.purpose()
        ));
        let mut run = self.run(Mode::Converge, &self.targets);
        (run.afterwards, run.pace.batch) = (Afterwards::HoldLock, self.command.batch);
        let converged = self.execute(run)?;
        self.print_text(&(self.command.report.text(&converged, Mode::Converge) + "\n"));
        let mut behind: Vec<_> = converged
            .iter()
            .filter(|host| has_failed(host))
            .map(|host| host.name.to_string())
            .collect();

        if behind.is_empty() && !self.other_hosts.is_empty() {
            let mut planned = self.execute(self.run(Mode::Plan, &self.other_hosts))?;
            planned.retain(|host| has_failed(host) || self.is_pending(host));
            let detail = self.command.report.detail();
            self.print_text(&report::text::render(
                &planned,
                Mode::Plan,
                detail,
                palette(&std::io::stdout()),
            ));
            behind.extend(planned.iter().map(|host| host.name.to_string()));
        }
        let document =
            json::Document::new(&converged, None, self.command.report.timings(&converged));
        self.reports
            .push(json!({ "stage": stage, "behind": behind, "converge": document }));
        match behind.as_slice() {
            [] => Ok(()),
            hosts => Err(Stop::Failed(format!(
                "stage `{stage}` is not complete on {}",
                hosts.join(", ")
            ))),
        }
    }

    fn run(&self, mode: Mode, hosts: &[HostName]) -> Run {
        let run = self.session.run(mode, Arc::new(report::Progress::start()));
        let safety = Safety {
            history: Some(origin(self.context, "rotate-ca")),
            ..Safety::default()
        };
        Run {
            targets: hosts.to_vec(),
            selection: self.selection.clone(),
            safety,
            ..run
        }
    }

    fn execute(&self, run: Run) -> Result<Vec<HostOutcome>, Stop> {
        let outcomes = self
            .session
            .network
            .runtime
            .block_on(run.execute())
            .map_err(Refusal::from)?;
        if self.session.network.is_interrupted() {
            Err(Refusal::Interrupted.into())
        } else {
            Ok(outcomes)
        }
    }

    /// Whether something that relies on the CA would change, as a service with a pending restart would.
    fn is_pending(&self, host: &HostOutcome) -> bool {
        let mut pending = host
            .resources
            .iter()
            .filter(|outcome| outcome.status == Status::Changed || outcome.doubt.is_some());
        pending.any(|outcome| {
            let node = self.session.graph.find(&ResourceRef {
                id: outcome.id.clone(),
                host: host.name.clone(),
            });
            node.is_some_and(|node| self.users.nodes.contains(&node))
        })
    }

    fn print_text(&self, text: &str) {
        if self.command.format == TextOrJson::Text {
            to_stdout(text);
        }
    }

    fn report(self, result: Result<(), Stop>) -> Result<Exit, Refusal> {
        let ca = self.session.graph[self.users.ca].reference();
        let (exit, error) = match result {
            Ok(()) => (Exit::Done, None),
            Err(Stop::Failed(error)) => (Exit::Failed, Some(error)),
            Err(Stop::Refused(Refusal::Interrupted)) => {
                (Exit::Interrupted, Some("interrupted".to_owned()))
            }
            Err(Stop::Refused(refusal)) => return Err(refusal),
        };
        let line = printable_line(&match (&error, self.stage) {
            (None, None) => format!("{ca} is rotated"),
            (None, Some(stage)) => {
                format!("stage `{stage}` is complete; run again without `--until` to go on")
            }
            (Some(error), None) => format!("{ca} is not rotated: {error}"),
            (Some(error), Some(stage)) => format!(
                "{error}; the rotation stays at `{stage}`. Converge every host that uses the CA, then run this again"
            ),
        });
        if error.is_some() {
            to_stderr(&line);
        } else {
            self.print_text(&line);
        }
        if self.command.format == TextOrJson::Json {
            json::print_document(&json!({
                "version": json::VERSION,
                "id": ca.id.to_string(),
                "host": ca.host.as_str(),
                "stage": self.stage,
                "finished": error.is_none() && self.stage.is_none(),
                "error": error,
                "stages": self.reports,
            }));
        }
        Ok(exit)
    }
}

fn has_failed(host: &HostOutcome) -> bool {
    host.status.is_failure() || matches!(host.status, HostStatus::Skipped(_)) || host.is_postponed()
}

/// A user of the CA that is left out would lose its trust.
fn refuse_undecided(session: &Session) -> Result<(), Diagnostic> {
    let uses_ca = |kind: &str| {
        [
            "ca",
            "cert",
            "crl",
            "trust",
            "kubeconfig",
            "kubeconfig_cert",
        ]
        .contains(&kind)
    };
    for (name, host) in &session.graph.hosts {
        let waiting = host.catalog.declarations.iter().find(|it| it.is_waiting());
        if let Some(waiting) = waiting.filter(|_| host.catalog.undecided.kinds().any(uses_ca)) {
            let error = Diagnostic::error(format!(
                "a probe decides which certificates {name} has, and cannot answer yet"
            ));
            return Err(error
                .label(waiting.span, "this waits for it")
                .help(format!("run `kst converge {name}` first")));
        }
    }
    Ok(())
}
