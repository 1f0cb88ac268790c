//! Taking the targets of a run through their batches, and each batch through its rounds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use kst_core::{Diagnostic, HostName, locked};
use tokio::task::JoinSet;

use crate::graph::{Graph, NodeId};
use crate::host_run::{self, End, Paused, Start};
use crate::state::{Ending, Progress, Round, RunState};
use crate::{HostOutcome, Mode, Run, batches, rounds, turns};

impl Run {
    /// The outcome of each target, in the order given. An error means that nothing was touched.
    pub fn execute(self) -> BoxFuture<'static, Result<Vec<HostOutcome>, Diagnostic>> {
        Box::pin(async move {
            let mut fleet = Fleet::new(self);
            for batch in arrange(&fleet.state).await? {
                fleet.run_batch(&batch).await;
            }
            let targets = fleet.state.run.targets.iter();
            Ok(targets
                .filter_map(|host| fleet.outcomes.remove(host))
                .collect())
        })
    }

    /// The graph with all that the probes can decide while nothing is changed.
    pub fn answer_probes(self) -> BoxFuture<'static, Arc<Graph>> {
        Box::pin(async move {
            let targets = self.targets.clone();
            let mut fleet = Fleet::new(Self {
                mode: Mode::Plan,
                ..self
            });
            fleet.run_early_rounds(&targets, Start::Always).await;
            fleet.state.run.graph.clone()
        })
    }
}

struct Fleet {
    state: Arc<RunState>,
    paused: HashMap<HostName, Box<Paused>>,
    outcomes: HashMap<HostName, HostOutcome>,
}

impl Fleet {
    fn new(run: Run) -> Self {
        Self {
            state: Arc::new(RunState::new(run)),
            paused: HashMap::new(),
            outcomes: HashMap::new(),
        }
    }

    async fn run_batch(&mut self, batch: &[HostName]) {
        // A batch that has begun is finished, whatever becomes of its other hosts.
        let start = if self.state.run.pace.batch.is_some() && !self.state.too_many_failed() {
            Start::Always
        } else {
            Start::UnlessTooManyFailed
        };
        self.run_early_rounds(batch, start).await;
        self.run_hosts(self.unfinished(batch), start).await;
    }

    fn unfinished(&self, batch: &[HostName]) -> Vec<HostName> {
        batch
            .iter()
            .filter(|host| !self.outcomes.contains_key(*host))
            .cloned()
            .collect()
    }

    async fn run_hosts(&mut self, hosts: Vec<HostName>, start: Start) {
        self.state.turns.begin_batch(hosts.len());
        let run = |host: HostName| {
            let paused = self.paused.remove(&host);
            host_run::run(self.state.clone(), host, start, paused)
        };
        for (host, end) in JoinSet::from_iter(hosts.into_iter().map(run))
            .join_all()
            .await
        {
            match end {
                End::Paused(paused) => _ = self.paused.insert(host, paused),
                End::Finished(outcome) => _ = self.outcomes.insert(host, outcome),
            }
        }
    }

    fn begin_round(&mut self, graph: Arc<Graph>, round: Round) {
        self.state = Arc::new(
            self.state
                .next_round(graph, round, &|host| self.outcomes.contains_key(host)),
        );
    }

    /// Leaves the state ready for the last round.
    async fn run_early_rounds(&mut self, batch: &[HostName], start: Start) {
        loop {
            let (mut going, refused): (Vec<_>, Vec<_>) = self
                .unfinished(batch)
                .into_iter()
                .partition(|host| !self.state.round.refusals.contains_key(host));
            let Some(nodes) = rounds::next(&self.state, &going) else {
                return;
            };
            let graph = self.state.run.graph.clone();
            going.retain(|host| {
                graph.hosts[host]
                    .order
                    .iter()
                    .any(|node| nodes.contains(node))
            });
            self.begin_round(
                graph,
                Round {
                    nodes: Some(nodes),
                    ..self.state.round.clone()
                },
            );
            self.run_hosts([going, refused].concat(), start).await;
            self.grow(&self.unfinished(batch)).await;
        }
    }

    /// Puts the graph in place that follows from the answers of a round.
    async fn grow(&mut self, hosts: &[HostName]) {
        let state = self.state.clone();
        let (graph, answers) = (state.graph(), locked(&state.answers).clone());
        let mut round = Round {
            nodes: None,
            ..state.round.clone()
        };
        let mut answered = Vec::new();
        for host in hosts {
            let part = &graph.hosts[host];
            let waiting = || {
                part.order
                    .iter()
                    .copied()
                    .filter(|node| graph[*node].is_waiting())
            };
            round.refusals.extend(
                waiting()
                    .find_map(|node| open_assertion(&state, node))
                    .map(|why| (host.clone(), why)),
            );
            let has_answers = |node: NodeId| {
                graph[node]
                    .awaited
                    .iter()
                    .all(|field| answers.contains_key(field))
            };
            if round.refusals.contains_key(host) || !waiting().any(has_answers) {
                continue;
            }
            answered.push(host.clone());
            let sources: HashSet<_> = waiting()
                .flat_map(|node| &graph[node].awaited)
                .map(|it| &it.resource.host)
                .chain([host])
                .collect();
            if sources
                .iter()
                .flat_map(|source| &graph.hosts[*source].order)
                .any(|node| state.may_change(*node))
            {
                round
                    .spared
                    .entry(host.clone())
                    .or_default()
                    .push(part.catalog.undecided.clone());
            }
        }
        if answered.is_empty() {
            return self.begin_round(state.run.graph.clone(), round);
        }
        let (grown, mistakes) = state
            .run
            .surroundings
            .evaluate_again(graph, &answered, answers)
            .await;
        round.refusals.extend(mistakes);
        let batch: HashSet<_> = hosts.iter().collect();
        let is_later = |host: &HostName| {
            state.is_target(host) && !batch.contains(host) && !self.outcomes.contains_key(host)
        };
        for node in hosts.iter().flat_map(|host| &grown.hosts[host].order) {
            if let Some((other, _)) = grown
                .earlier(*node)
                .find(|(earlier, _)| is_later(&grown[*earlier].host))
            {
                let reason = format!(
                    "{} needs {}, which is in a later batch; name that host first",
                    grown[*node].id(),
                    grown[other].reference()
                );
                round.refusals.insert(grown[*node].host.clone(), reason);
            }
        }
        self.begin_round(Arc::new(grown), round);
    }
}

/// Why an assertion will not be tested in this run, if it will not.
fn open_assertion(state: &RunState, node: NodeId) -> Option<String> {
    let subject = &state.graph()[node];
    match state.progress(node) {
        Progress::Done(Ending::NotConverged(cause, _)) if subject.is_assertion() => {
            let place = state.run.sources.locate(subject.declaration.span);
            Some(format!(
                "the assertion at {place} cannot be tested, since {cause}"
            ))
        }
        _ => None,
    }
}

async fn arrange(state: &RunState) -> Result<Vec<Vec<HostName>>, Diagnostic> {
    let run = &state.run;
    let batches = batches::arrange(&run.graph, &run.targets, run.pace.batch)?;
    if run.mode == Mode::Plan {
        return Ok(vec![batches.concat()]);
    }
    if batches.len() > 1
        && let Ok(targets) = state.interrupt.unless_raised(down_first(run)).await
    {
        // Hosts that depend on each other may only fit into batches in the order given.
        return Ok(batches::arrange(&run.graph, &targets, run.pace.batch).unwrap_or(batches));
    }
    Ok(batches)
}

/// The targets, with those first on which something with `at_once` is down: the others would wait for them in vain.
async fn down_first(run: &Run) -> Vec<HostName> {
    let looks: Vec<_> = run
        .targets
        .iter()
        .map(|host| turns::is_down(run, host))
        .collect();
    let down: Vec<_> = futures_util::stream::iter(looks)
        .buffered(run.pace.jobs.get())
        .collect()
        .await;
    let mut targets: Vec<_> = run.targets.iter().zip(down).collect();
    targets.sort_by_key(|(_, is_down)| !is_down);
    targets.into_iter().map(|(host, _)| host.clone()).collect()
}
