//! A project with its targets connected: what plan, converge and their like start from.

mod answers;
mod declarers;
mod details;
mod surroundings;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;
use kst_core::{HostName, SourceMap};
use kst_engine::graph::{Graph, Prepared, Selection};
use kst_engine::{Afterwards, Listener, Mode, Pace, Run, Safety};
use kst_world::Failure;

use super::compile::{Compiled, FactsByHost};
use super::context::Context;
use super::network::Network;
use super::project::Project;
use super::refusal::{self, Refusal};
use details::details_wanted;
pub use surroundings::InventorySurroundings;

pub struct Session {
    pub network: Network,
    pub graph: Arc<Graph>,
    pub targets: Vec<HostName>,
    /// The hosts that must not be run, each with the reason.
    pub held_back: HashMap<HostName, String>,
    pub lacking_facts: Vec<HostName>,
    pub reads_facts: bool,
    sources: Arc<SourceMap>,
    pub surroundings: Arc<InventorySurroundings>,
    pace: Pace,
}

impl Session {
    /// Checks all that can be checked without a host, then gathers the facts that the states read, and checks again.
    pub fn open(
        context: &Context,
        project: Project,
        targets: Vec<HostName>,
    ) -> Result<Self, Refusal> {
        Self::open_with(context, project, targets, |project, targets| {
            Network::new(project.inventory.clone(), &context.globals, targets)
        })
    }

    pub fn open_with(
        context: &Context,
        project: Project,
        targets: Vec<HostName>,
        network: impl FnOnce(&Project, &[HostName]) -> Result<Network, Refusal>,
    ) -> Result<Self, Refusal> {
        project.states.program.allow_commands();
        let mut facts = Arc::<FactsByHost>::default();
        let checked = |compiled: Compiled| {
            if compiled.has_errors() {
                Err(Refusal::from(compiled.diagnostics))
            } else {
                Ok(compiled)
            }
        };
        let mut compiled = checked(project.compile(&targets, &facts))?;
        let network = network(&project, &targets)?;
        let mut without_facts = HashMap::new();
        loop {
            let mut presumed = project.inventory.presumed_reachable();
            // A pull cannot tell, and must not take over from a host that is well.
            presumed.retain(|_| !network.connections.is_alone());
            let unreachable = network.wait(network.connections.unreachable(&presumed))?;
            for host in presumed {
                let is_reachable = !unreachable.contains(&host);
                project.inventory.set_reachable(host, is_reachable);
            }
            let wanted: IndexSet<_> = compiled
                .lacking
                .values()
                .flatten()
                .filter(|host| !without_facts.contains_key(*host))
                .cloned()
                .collect();
            if wanted.is_empty() && unreachable.is_empty() {
                break;
            }
            drop(compiled);
            let mut wanted = Vec::from_iter(wanted);
            compiled = loop {
                let details = details_wanted(&context.sources);
                for (host, gathered) in network.wait(network.connections.facts(wanted, &details))? {
                    let known = Arc::make_mut(&mut facts);
                    known.remove(&host);
                    match gathered
                        .and_then(|(all, mut failures)| failures.pop().map_or(Ok(all), Err))
                    {
                        Ok(gathered) => _ = known.insert(host, gathered),
                        Err(failure) => _ = without_facts.insert(host, failure),
                    }
                }
                let compiled = project.compile(&targets, &facts);
                // A template that a fact has chosen may read more.
                if details_wanted(&context.sources).len() == details.len() {
                    break checked(compiled)?;
                }
                wanted = facts.keys().cloned().collect();
            };
        }
        refusal::show(&compiled.diagnostics, &context.sources);
        let held_back = hold_back(&compiled, &without_facts, &network)?;
        let reads_facts = !facts.is_empty() || !without_facts.is_empty();
        let (inventory, connections) = (project.inventory.clone(), network.connections.clone());
        let surroundings = Arc::new(InventorySurroundings::new(
            inventory,
            connections,
            Some((project.states, facts)),
            &targets,
        ));

        Ok(Self {
            network,
            graph: Arc::new(compiled.graph),
            targets,
            held_back,
            lacking_facts: compiled.lacking.into_keys().collect(),
            reads_facts,
            sources: context.sources.clone(),
            surroundings,
            pace: pace(context),
        })
    }

    /// For a command that works from the hosts' own records, and so must work while the states do not.
    pub fn without_states(context: &Context, patterns: &[String]) -> Result<Self, Refusal> {
        let (inventory, targets) = context.select(patterns)?;
        let inventory = Arc::new(inventory);
        let network = Network::new(inventory.clone(), &context.globals, &targets)?;
        let empty = targets
            .iter()
            .map(|host| Prepared::ready_made(host.clone(), None, Vec::new()))
            .collect();
        let surroundings =
            InventorySurroundings::new(inventory, network.connections.clone(), None, &targets);
        Ok(Self {
            network,
            graph: Arc::new(Graph::build(
                empty,
                Arc::new(kst_kinds::builtin()),
                &mut Vec::new(),
            )),
            targets,
            held_back: HashMap::new(),
            lacking_facts: Vec::new(),
            reads_facts: false,
            sources: context.sources.clone(),
            surroundings: Arc::new(surroundings),
            pace: pace(context),
        })
    }

    /// For a command that works from the graph: adds what the probes decide, as far as they answer without a change.
    pub fn with_probes_answered(mut self) -> Result<Self, Refusal> {
        self.graph = self
            .network
            .runtime
            .block_on(self.run(Mode::Plan, Arc::new(())).answer_probes());
        if self.network.is_interrupted() {
            Err(Refusal::Interrupted)
        } else {
            Ok(self)
        }
    }

    /// A run over all resources of all targets, in one batch.
    pub fn run(&self, mode: Mode, listener: Arc<dyn Listener>) -> Run {
        Run {
            mode,
            graph: self.graph.clone(),
            sources: self.sources.clone(),
            targets: self.targets.clone(),
            held_back: self.held_back.clone(),
            selection: Arc::new(Selection::all(&self.graph)),
            forced: Default::default(),
            pace: self.pace,
            safety: Safety::default(),
            afterwards: Afterwards::Disconnect,
            surroundings: self.surroundings.clone(),
            listener,
            interrupt: self.network.interrupt.clone(),
        }
    }
}

fn pace(context: &Context) -> Pace {
    Pace {
        jobs: context.globals.jobs,
        parallel: context.globals.parallel,
        batch: None,
        max_fail: None,
        ignore_down: false,
    }
}

/// The hosts whose catalogs, or the catalogs that they refer to, lack facts: running those could do the wrong thing.
fn hold_back(
    compiled: &Compiled,
    without_facts: &HashMap<HostName, Failure>,
    network: &Network,
) -> Result<HashMap<HostName, String>, Refusal> {
    let mut held_back = HashMap::new();
    if without_facts.is_empty() {
        return Ok(held_back);
    }
    for (name, host) in &compiled.graph.hosts {
        // One that cannot be reached is left to fail as that.
        if without_facts.contains_key(name)
            && network.wait(network.connections.connection(name))?.is_err()
        {
            continue;
        }
        let edges = host
            .catalog
            .declarations
            .iter()
            .flat_map(|declaration| &declaration.edges);
        let is_incomplete = |other: &&HostName| {
            compiled.graph.hosts.get(*other).is_some_and(|other| {
                other.catalog.incomplete || !other.catalog.undecided.named.is_empty()
            })
        };
        // A pull skips whatever refers to another host.
        let referred_to = edges
            .map(|edge| &edge.other.host)
            .filter(is_incomplete)
            .filter(|_| !network.connections.is_alone());
        let mut lacking = [name]
            .into_iter()
            .chain(referred_to)
            .filter_map(|host| compiled.lacking.get(host))
            .flatten();
        if let Some((source, failure)) = lacking.find_map(|host| without_facts.get_key_value(host))
        {
            held_back.insert(
                name.clone(),
                format!("it needs the facts of {source}: {}", failure.message),
            );
        }
    }
    Ok(held_back)
}
