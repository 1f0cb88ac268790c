//! `kst graph`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use kst_core::{Diagnostic, HostName};
use kst_engine::graph::{Graph, HostGraph};
use kst_engine::{HostOutcome, HostStatus, Mode};

use super::check::Offline;
use super::context::Context;
use super::exit::Exit;
use super::project::Project;
use super::refusal::{self, Refusal};
use super::session::Session;
use crate::drawing::why::{self, Subject};
use crate::drawing::{self, Picture, dot, mermaid, page, tree};
use crate::report::{Progress, palette, text, to_stderr, to_stdout};

#[derive(Args)]
pub struct ShowGraph {
    /// Hosts, groups or patterns [default: every host of the inventory, else `local`]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Explain where this resource comes, as in 'file[/etc/motd]'; given twice, what orders the two
    #[arg(long, value_name = "ID")]
    why: Vec<String>,

    /// Connect, and mark each resource with what a converge would do to it
    #[arg(long, conflicts_with = "facts")]
    plan: bool,

    /// The output of `kst facts`; without it, kst connects to the hosts whose facts the states read
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Text for a terminal
    #[default]
    Tree,
    /// For Graphviz
    Dot,
    /// A flowchart for Markdown pages
    Mermaid,
    /// One interactive page that needs no network
    Html,
}

impl ShowGraph {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        if self.why.len() > 2 {
            let error = Diagnostic::error("`--why` is given more than twice");
            return Err(error
                .help("name one resource to see all its edges, or two to see what orders them")
                .into());
        }
        if self.facts.is_some() {
            self.offline(context)
        } else {
            self.connecting(context)
        }
    }

    fn offline(&self, context: &Context) -> Result<Exit, Refusal> {
        let (compiled, targets) = Offline {
            targets: self.targets.clone(),
            facts: self.facts.clone(),
        }
        .compile(context)?;
        if compiled.has_errors() {
            return Err(compiled.diagnostics.into());
        }
        if let Some(host) = compiled.lacking.values().flatten().next() {
            let error = Diagnostic::error(format!(
                "the states read the facts of {host}, which `--facts` lacks"
            ));
            return Err(error
                .help("make the file for all hosts: `kst facts all > FILE`")
                .into());
        }
        refusal::show(&compiled.diagnostics, &context.sources);
        let subjects = self.subjects(&compiled.graph, &targets)?;
        to_stdout(&self.draw(context, &compiled.graph, &targets, &subjects, None));
        Ok(Exit::Done)
    }

    /// A session connects only where it needs facts or a plan.
    fn connecting(&self, context: &Context) -> Result<Exit, Refusal> {
        let (project, targets) =
            Project::load(context, |inventory| inventory.select_or_all(&self.targets))?;
        let session = Session::open(context, project, targets)?;
        let session = if self.plan {
            session.with_probes_answered()?
        } else {
            session
        };
        let (graph, targets) = (&session.graph, &session.targets);
        let subjects = self.subjects(graph, targets)?;
        let plan = || {
            session.network.runtime.block_on(
                session
                    .run(Mode::Plan, Arc::new(Progress::start()))
                    .execute(),
            )
        };
        let plan = self.plan.then(plan).transpose()?;
        if session.network.is_interrupted() {
            return Err(Refusal::Interrupted);
        }
        to_stdout(&self.draw(context, graph, targets, &subjects, plan.as_deref()));

        let is_unfinished = |host: &HostOutcome| {
            !matches!(host.status, HostStatus::Unchanged | HostStatus::Changed)
        };
        let unfinished: Vec<_> = plan.into_iter().flatten().filter(is_unfinished).collect();
        to_stderr(&text::render(
            &unfinished,
            Mode::Plan,
            text::Detail::Full,
            palette(&std::io::stderr()),
        ));
        let gaps = gaps(&session)?;
        refusal::show(&gaps, &context.sources);
        Ok(if unfinished.is_empty() && gaps.is_empty() {
            Exit::Done
        } else {
            Exit::Failed
        })
    }

    fn subjects(&self, graph: &Graph, targets: &[HostName]) -> Result<Vec<Subject>, Diagnostic> {
        let subject = |id: &String| {
            Ok(Subject {
                id: id.clone(),
                nodes: graph.named(targets, id)?.into_iter().collect(),
            })
        };
        self.why.iter().map(subject).collect()
    }

    fn draw(
        &self,
        context: &Context,
        graph: &Graph,
        targets: &[HostName],
        subjects: &[Subject],
        plan: Option<&[HostOutcome]>,
    ) -> String {
        let picture = || {
            let shown = match subjects {
                [] => drawing::around(graph, targets),
                subjects => subjects
                    .iter()
                    .flat_map(|subject| subject.concerned(graph))
                    .collect(),
            };
            Picture::new(graph, &context.sources, &shown, plan)
        };
        match (self.format, subjects) {
            (Format::Tree, [subject]) => why::explain(graph, &context.sources, subject),
            (Format::Tree, [one, other]) => why::compare(graph, &context.sources, one, other),
            (Format::Tree, _) => tree::render(&picture(), palette(&std::io::stdout())),
            (Format::Dot, _) => dot::render(&picture()),
            (Format::Mermaid, _) => mermaid::render(&picture()),
            (Format::Html, _) => page::render(&picture()),
        }
    }
}

/// One warning for each host that may lack resources, because facts could not be had.
fn gaps(session: &Session) -> Result<Vec<Diagnostic>, Refusal> {
    // A declaration in a branch on an unknown fact is in the catalog, but not in the graph.
    let is_incomplete = |host: &HostGraph| {
        host.catalog.incomplete
            || host
                .catalog
                .undecided
                .named
                .iter()
                .any(|(id, waiting)| waiting.is_empty() && host.find(id).is_none())
    };
    let mut warnings = Vec::new();
    for (name, _) in session
        .graph
        .hosts
        .iter()
        .filter(|(_, host)| is_incomplete(host))
    {
        let reason = match session.held_back.get(name) {
            Some(reason) => Some(reason.clone()),
            None => session
                .network
                .wait(session.network.connections.connection(name))?
                .err()
                .map(|failure| failure.message),
        };
        let reason = reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        let warning = Diagnostic::warning(format!(
            "the graph of {name} lacks the resources that facts decide{reason}"
        ));
        warnings.push(warning.help("`--facts FILE` takes facts that `kst facts` has saved"));
    }
    Ok(warnings)
}
