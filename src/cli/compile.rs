//! From a program and an inventory to the graph of some hosts.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kst_core::{Diagnostic, Facts, HostName, first_few};
use kst_engine::graph::{Graph, Prepared};
use kst_eval::{Evaluation, Fleet, Program};
use kst_inventory::Inventory;
use kst_resource::Kinds;

use super::context::{Context, STACK_BYTES};
use super::refusal::Refusal;

const MOST_NAMED_HOSTS: usize = 3;

pub type FactsByHost = HashMap<HostName, Facts>;

pub struct Project {
    pub program: Program,
    pub kinds: Arc<Kinds>,
    pub inventory: Arc<Inventory>,
    /// What loading the program found, which holds for every host.
    pub found: Vec<Diagnostic>,
}

pub struct Compiled {
    pub graph: Graph,
    pub diagnostics: Vec<Diagnostic>,
    /// For each host, whose facts it read without having them.
    pub lacking: IndexMap<HostName, Vec<HostName>>,
}

impl Compiled {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

impl Project {
    /// Loads the states and the inventory, and has `choose` pick the targets.
    pub fn load(
        context: &Context,
        choose: impl FnOnce(&mut Inventory) -> Result<Vec<HostName>, Diagnostic>,
    ) -> Result<(Self, Vec<HostName>), Refusal> {
        let keyring = context.globals.keyring();
        let kinds = Arc::new(kst_kinds::builtin());
        let tools = kst_eval::Context {
            sources: context.sources.clone(),
            schemas: kinds.schemas().clone(),
            keyring: keyring.clone(),
        };
        let entry = context.globals.entry()?;
        if entry
            .to_str()
            .is_some_and(|name| name.parse::<usize>().is_ok())
            && !entry.exists()
        {
            let error = Diagnostic::error(format!("there is no entry file `{}`", entry.display()));
            return Err(error
                .help(
                    "`-f` names the entry file; `--jobs` says how many hosts to work on at a time",
                )
                .into());
        }
        let (program, mut found) = Program::load(entry, tools);
        let chosen = context
            .inventory(&keyring)
            .and_then(|mut inventory| Ok((choose(&mut inventory)?, inventory)));
        match chosen {
            Ok((targets, inventory)) => Ok((
                Self {
                    program,
                    kinds,
                    inventory: Arc::new(inventory),
                    found,
                },
                targets,
            )),
            Err(Refusal::Invalid(more)) => {
                found.extend(more);
                Err(found.into())
            }
            Err(other) => Err(other),
        }
    }

    /// Evaluates each host, and hands the result to `then`, on all processors.
    pub fn evaluate<T: Send>(
        &self,
        hosts: &[HostName],
        facts: &Arc<FactsByHost>,
        then: impl Fn(Evaluation) -> T + Sync,
    ) -> Vec<T> {
        let fleet: Arc<dyn Fleet> = self.inventory.clone();
        let work = |hosts: &[HostName]| {
            hosts
                .iter()
                .map(|host| then(self.program.evaluate(host, &fleet, facts)))
                .collect::<Vec<_>>()
        };
        let threads = if hosts.len() < 2 {
            1
        } else {
            std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
        };
        std::thread::scope(|scope| {
            let spawn = |share| {
                (
                    share,
                    std::thread::Builder::new()
                        .stack_size(STACK_BYTES)
                        .spawn_scoped(scope, move || work(share))
                        .ok(),
                )
            };
            let mut shares = hosts.chunks(hosts.len().div_ceil(threads).max(1));
            let own = shares.next().unwrap_or_default();
            let others: Vec<_> = shares.map(spawn).collect();
            let mut results = work(own);
            for (share, thread) in others {
                results.extend(match thread {
                    Some(thread) => thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                    None => work(share),
                });
            }
            results
        })
    }

    /// The graph of the targets and of every host that they refer to.
    pub fn compile(&self, targets: &[HostName], facts: &Arc<FactsByHost>) -> Compiled {
        let mut hosts: IndexSet<_> = targets.iter().cloned().collect();
        let (mut prepared, mut lacking) = (Vec::new(), IndexMap::new());
        let mut found: IndexMap<Diagnostic, IndexSet<HostName>> = IndexMap::new();
        while prepared.len() < hosts.len() {
            let fresh: Vec<_> = hosts.iter().skip(prepared.len()).cloned().collect();
            let prepare = |Evaluation {
                               catalog,
                               mut diagnostics,
                               facts_wanted,
                           }| {
                (
                    Prepared::new(catalog, &self.kinds, &mut diagnostics),
                    diagnostics,
                    facts_wanted,
                )
            };
            for (part, diagnostics, wanted) in self.evaluate(&fresh, facts, prepare) {
                let host = part.catalog().host.clone();
                let edges = part
                    .catalog()
                    .declarations
                    .iter()
                    .flat_map(|declaration| &declaration.edges);
                hosts.extend(
                    edges
                        .map(|edge| &edge.other.host)
                        .filter(|other| **other != host)
                        .cloned(),
                );
                diagnostics.into_iter().for_each(|diagnostic| {
                    _ = found.entry(diagnostic).or_default().insert(host.clone())
                });
                if !wanted.is_empty() {
                    lacking.insert(host, wanted);
                }
                prepared.push(part);
            }
        }
        let mut general: Vec<_> = self
            .found
            .iter()
            .cloned()
            .chain(self.inventory.warnings())
            .collect();
        // What did not load may hold the read.
        if self.inventory.has_overrides()
            && !self
                .found
                .iter()
                .chain(found.keys())
                .any(Diagnostic::is_error)
        {
            general.extend(
                self.inventory
                    .unread_overrides(self.program.variables_read(lacking.is_empty()), targets),
            );
        }
        let graph = Graph::build(prepared, self.kinds.clone(), &mut general);
        let mut diagnostics: IndexSet<_> = general.into_iter().collect();
        for (diagnostic, on) in found {
            if !diagnostics.contains(&diagnostic) {
                diagnostics.insert(if on.len() < hosts.len() {
                    naming_hosts(diagnostic, &on)
                } else {
                    diagnostic
                });
            }
        }
        Compiled {
            graph,
            diagnostics: diagnostics.into_iter().collect(),
            lacking,
        }
    }
}

fn naming_hosts(mut diagnostic: Diagnostic, hosts: &IndexSet<HostName>) -> Diagnostic {
    let names: Vec<_> = hosts.iter().map(HostName::as_str).collect();
    diagnostic.message += &format!(" (for {})", first_few(&names, MOST_NAMED_HOSTS));
    diagnostic
}
