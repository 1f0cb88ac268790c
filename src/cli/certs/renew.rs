//! `kst certs renew`: a converge of the certificates and their users, in which every certificate is due.

use std::collections::HashSet;
use std::sync::Arc;

use clap::Args;
use kst_core::Diagnostic;
use kst_core::catalog::Ensure;
use kst_engine::graph::{Node, NodeId, Selection};
use kst_engine::{Mode, Share};

use crate::cli::context::Context;
use crate::cli::exit::Exit;
use crate::cli::flags::batch_size;
use crate::cli::format::Format;
use crate::cli::origin::origin;
use crate::cli::output::{ReportFlags, exit_code};
use crate::cli::project::Project;
use crate::cli::reboots;
use crate::cli::refusal::Refusal;
use crate::cli::session::Session;

#[derive(Args)]
pub struct Renew {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// Only this certificate, as in 'cert[apiserver]', or those of this use of a state
    #[arg(long, value_name = "ID")]
    only: Vec<String>,

    /// Show what would change, and change nothing
    #[arg(long)]
    plan: bool,

    /// Renew on this many hosts at a time, each batch after the one before is done
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    batch: Option<Share>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    report: ReportFlags,
}

impl Renew {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        self.format.reporting_refusal(context, || {
            let (project, targets) =
                Project::load(context, |inventory| inventory.select(&self.targets))?;
            let session = Session::open(context, project, targets)?.with_probes_answered()?;
            let mode = if self.plan {
                Mode::Plan
            } else {
                Mode::Converge
            };
            let mut run = session.run(mode, self.format.listener());
            run.forced = self.certificates(&session)?;
            let users = session.graph.with_dependents(run.forced.iter().copied());
            run.selection = Arc::new(Selection::only(&session.graph, Vec::from_iter(users)));
            reboots::refuse_on_local(&session, &run.selection)?;
            run.pace.batch = self.batch;
            run.safety.history = Some(origin(context, "renew"));
            let hosts = session.network.runtime.block_on(run.execute())?;
            self.report.print(self.format, &hosts, mode, None);
            Ok(exit_code(&session.network, &hosts))
        })
    }

    fn certificates(&self, session: &Session) -> Result<HashSet<NodeId>, Diagnostic> {
        let (graph, targets) = (&session.graph, &session.targets);
        let mut nodes = HashSet::new();
        for id in &self.only {
            nodes.extend(graph.named(targets, id)?);
        }
        if self.only.is_empty() {
            nodes.extend(targets.iter().flat_map(|host| &graph.hosts[host].order));
        }
        nodes.retain(|node| is_renewable(&graph[*node]));
        if nodes.is_empty() {
            return Err(Diagnostic::error("there is no certificate to renew")
                .help("`kst certs` lists them; a copy is renewed on the host of its original, and a CA by `rotate-ca`"));
        }
        Ok(nodes)
    }
}

fn is_renewable(node: &Node) -> bool {
    let declaration = &node.declaration;
    declaration.schema.attribute("renew_before").is_some()
        && declaration.attribute("from").is_none()
        && declaration.ensure == Ensure::Present
}
