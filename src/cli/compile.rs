//! From a program and a fleet to the graph of some hosts.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kst_core::catalog::Answers;
use kst_core::{Diagnostic, Facts, HostName, first_few};
use kst_engine::graph::{Graph, Prepared};
use kst_eval::{Evaluation, Fleet, Program, TestCase};
use kst_resource::Kinds;

use super::context::STACK_BYTES;

const MOST_NAMED_HOSTS: usize = 3;

pub type FactsByHost = HashMap<HostName, Facts>;

pub type AnswersByHost = HashMap<HostName, Arc<Answers>>;

#[derive(Clone)]
pub struct States {
    pub program: Arc<Program>,
    pub kinds: Arc<Kinds>,
    pub fleet: Arc<dyn Fleet>,
    pub test: Option<TestCase>,
}

pub struct Compiled {
    pub graph: Graph,
    pub diagnostics: Vec<Diagnostic>,
    /// For each host, whose facts it read without having them.
    pub lacking: IndexMap<HostName, Vec<HostName>>,
    /// The first error of each host that has one of its own.
    pub mistakes: IndexMap<HostName, Diagnostic>,
    /// The errors of each `todo` that those facts may rule out.
    pub unsettled: IndexSet<Diagnostic>,
    /// Those of the test that wait for a probe, on the first host.
    pub open_assertions: usize,
}

impl Compiled {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

impl States {
    /// Evaluates each host, and hands the result to `then`, on all processors.
    pub fn evaluate<'h, T: Send>(
        &self,
        hosts: &'h [HostName],
        facts: &Arc<FactsByHost>,
        answers: &AnswersByHost,
        then: impl Fn(Evaluation) -> T + Sync,
    ) -> Vec<T> {
        let none = Arc::default();
        let evaluate = |host| {
            let answers = answers.get(host).unwrap_or(&none);
            self.program
                .evaluate_with(host, &self.fleet, facts, answers, self.test.as_ref())
        };
        let work = |hosts: &'h [HostName]| {
            hosts
                .iter()
                .map(|host| then(evaluate(host)))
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
    pub fn compile(
        &self,
        targets: &[HostName],
        facts: &Arc<FactsByHost>,
        answers: &AnswersByHost,
    ) -> Compiled {
        let mut hosts: IndexSet<_> = targets.iter().cloned().collect();
        let (mut prepared, mut lacking) = (Vec::new(), IndexMap::new());
        let mut found: IndexMap<Diagnostic, IndexSet<HostName>> = IndexMap::new();
        let (mut mistakes, mut open_assertions) = (IndexMap::new(), None);
        let mut unsettled = IndexSet::new();
        while prepared.len() < hosts.len() {
            let fresh: Vec<_> = hosts.iter().skip(prepared.len()).cloned().collect();
            let prepare = |Evaluation {
                               catalog,
                               mut diagnostics,
                               facts_wanted,
                               open_assertions,
                               unsettled,
                           }| {
                (
                    Prepared::new(catalog, &self.kinds, &mut diagnostics),
                    diagnostics,
                    facts_wanted,
                    open_assertions,
                    unsettled,
                )
            };
            for (part, diagnostics, wanted, open, own) in
                self.evaluate(&fresh, facts, answers, prepare)
            {
                let host = part.catalog().host.clone();
                open_assertions.get_or_insert(open);
                unsettled.extend(own);
                mistakes.extend(
                    diagnostics
                        .iter()
                        .find(|it| it.is_error())
                        .map(|it| (host.clone(), it.clone())),
                );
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
        let mut general = Vec::new();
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
            unsettled,
            mistakes,
            open_assertions: open_assertions.unwrap_or_default(),
        }
    }
}

fn naming_hosts(mut diagnostic: Diagnostic, hosts: &IndexSet<HostName>) -> Diagnostic {
    let names: Vec<_> = hosts.iter().map(HostName::as_str).collect();
    diagnostic.message += &format!(" (for {})", first_few(&names, MOST_NAMED_HOSTS));
    diagnostic
}
