//! The states that a watch works from: loaded at its start, and again on request.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, mpsc};

use kst_core::{Diagnostic, HostName, SourceMap};
use kst_engine::graph::{Graph, Node};
use kst_engine::journal::{Origin, Revision};
use kst_engine::{Mode, Run};
use kst_host::Digest;
use time::OffsetDateTime;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::cli::connections::Connections;
use crate::cli::context::{Context, STACK_BYTES};
use crate::cli::network::Network;
use crate::cli::origin::{entry_directory, operator, revision};
use crate::cli::pool::Pool;
use crate::cli::project::Project;
use crate::cli::refusal::Refusal;
use crate::cli::session::{InventorySurroundings, Session};

pub struct Loaded {
    /// Over everything. Its graph is the one before any probe has answered.
    pub run: Run,
    /// With what the probes said at the time of loading.
    pub graph: Arc<Graph>,
    pub pool: Arc<Pool>,
    pub reads_facts: bool,
    pub reads_reachability: bool,
    /// The hosts that may have to wait for one another's turns.
    pub taking_turns: HashSet<HostName>,
    /// Of every text that was read.
    pub digest: Digest,
    connections: Arc<Connections>,
    surroundings: Arc<InventorySurroundings>,
    revision: Option<Revision>,
}

impl Loaded {
    /// For one job, which closes them.
    pub fn connections(&self) -> Arc<Connections> {
        Arc::new(self.connections.over(&self.pool))
    }

    pub fn run_over(&self, connections: &Arc<Connections>) -> Run {
        Run {
            surroundings: Arc::new(self.surroundings.with(connections.clone())),
            ..self.run.clone()
        }
    }

    pub fn origin(&self, cause: &'static str) -> Arc<Origin> {
        let revision = self.revision.clone();
        Arc::new(Origin {
            by: operator(),
            command: "watch",
            cause: Some(cause),
            started: OffsetDateTime::now_utc(),
            revision: LazyLock::new(Box::new(move || revision) as _),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reload {
    /// The last good states, with what the hosts say now.
    Facts,
    Files,
}

pub type Outcome = Result<Loaded, (Vec<Diagnostic>, Arc<SourceMap>)>;

/// Evaluating blocks and needs a deep stack, so it has a thread of its own.
pub struct Loader {
    requests: mpsc::Sender<(Reload, oneshot::Sender<Outcome>)>,
    runtime: Arc<Runtime>,
}

/// The last that was valid.
struct Good {
    context: Context,
    project: Project,
    targets: Vec<HostName>,
}

impl Good {
    fn read(mut context: Context, patterns: &[String]) -> Result<Self, Refusal> {
        context.read_manifest()?;
        let (project, targets) = Project::load(&context, |inventory| inventory.select(patterns))?;
        Ok(Self {
            context,
            project,
            targets,
        })
    }

    /// Gives the network too, which `first` is for later loads.
    fn open(
        &self,
        pool: &Arc<Pool>,
        first: Option<&Network>,
    ) -> Result<(Loaded, Network), Refusal> {
        let Self {
            context,
            project,
            targets,
        } = self;
        project.inventory.forget_reachability();
        pool.admit(targets);
        let session = Session::open_with(context, project.clone(), targets.clone(), |_, _| {
            let over_pool = |network: &Network| {
                network.with(network.connections.for_project(
                    project.inventory.clone(),
                    &context.globals,
                    pool,
                ))
            };
            match first {
                Some(first) => Ok(over_pool(first)),
                None => Ok(over_pool(&Network::new(
                    project.inventory.clone(),
                    &context.globals,
                    targets,
                )?)),
            }
        })?;
        let mut run = session.run(Mode::Plan, Arc::new(()));
        crate::cli::reboots::refuse_on_local(&session, &run.selection)?;
        // Such a host could not be reached. When it can, it must wait for a graph with its facts.
        for host in &session.lacking_facts {
            run.held_back
                .entry(host.clone())
                .or_insert_with(|| "its facts have not been read yet".into());
        }
        let Session {
            network,
            graph,
            reads_facts,
            surroundings,
            ..
        } = session.with_probes_answered()?;
        network.runtime.block_on(network.connections.close_all());
        let mut texts = Vec::from_iter(
            context
                .sources
                .all()
                .iter()
                .map(|source| Digest::of(&source.text).0),
        );
        texts.sort_unstable();
        let loaded = Loaded {
            run,
            taking_turns: graph
                .nodes()
                .filter(|node| takes_turns(&graph[*node]))
                .map(|node| graph[node].host.clone())
                .collect(),
            graph,
            pool: pool.clone(),
            reads_facts,
            reads_reachability: project.inventory.is_reachability_read(),
            digest: Digest::of(texts.concat()),
            connections: network.connections.clone(),
            surroundings,
            revision: entry_directory(context).as_deref().and_then(revision),
        };
        Ok((loaded, network))
    }
}

pub fn takes_turns(node: &Node) -> bool {
    node.is_turn() || node.declaration.attribute("at_once").is_some()
}

impl Loader {
    pub fn start(context: &Context, patterns: Vec<String>) -> Result<(Self, Loaded), Refusal> {
        let (given, pool) = (context.given.clone(), Arc::<Pool>::default());
        let mut good = Good::read(
            Context {
                sources: context.sources.clone(),
                ..Context::new(given.clone())
            },
            &patterns,
        )?;
        let (loaded, network) = good.open(&pool, None)?;
        let (runtime, (requests, asked)) = (
            network.runtime.clone(),
            mpsc::channel::<(_, oneshot::Sender<_>)>(),
        );
        let serve = move || {
            for (reload, answer) in asked {
                let context = Context::new(given.clone());
                let sources = if reload == Reload::Files {
                    &context
                } else {
                    &good.context
                }
                .sources
                .clone();
                let outcome = match reload {
                    Reload::Facts => good.open(&pool, Some(&network)),
                    Reload::Files => Good::read(context, &patterns)
                        .and_then(|new| new.open(&pool, Some(&network)).inspect(|_| good = new)),
                };
                _ = answer.send(match outcome {
                    Ok((loaded, _)) => Ok(loaded),
                    Err(Refusal::Invalid(diagnostics)) => Err((diagnostics, sources)),
                    Err(Refusal::Interrupted) => return,
                });
            }
        };
        let started = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(serve);
        started.map_err(|error| Diagnostic::error(format!("cannot start: {error}")))?;
        Ok((Self { requests, runtime }, loaded))
    }

    pub fn runtime(&self) -> Arc<Runtime> {
        self.runtime.clone()
    }

    /// No answer comes after an interrupt.
    pub fn load(&self, reload: Reload) -> oneshot::Receiver<Outcome> {
        let (answer, outcome) = oneshot::channel();
        _ = self.requests.send((reload, answer));
        outcome
    }
}
