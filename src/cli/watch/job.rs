//! One look at some hosts, and the repair of what it finds.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use kst_core::{HostName, ResourceRef};
use kst_engine::graph::{NodeId, Selection};
use kst_engine::{HostOutcome, HostStatus, Mode, Run, Status};
use kst_pki::Bundle;
use kst_world::FailureKind;

use super::loader::Loaded;
use crate::cli::certs::listing::holders;
use crate::cli::connections::Connections;
use crate::cli::pause::Paused;

/// Why hosts are looked at. Of two, the later one counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Event,
    /// They were loaded again and their texts are the same. A `source` may have changed, or merely a log.
    SameStates,
    Interval,
    Retry,
    Resume,
    Reconnect,
    Reload,
    Start,
}

impl Cause {
    /// Whether every resource of a host is looked at.
    pub fn checks_all(self) -> bool {
        self > Self::SameStates
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Interval => "interval",
            Self::Retry => "retry",
            Self::Resume => "resume",
            Self::Reconnect => "reconnect",
            Self::SameStates | Self::Reload => "reload",
            Self::Start => "start",
        }
    }
}

pub struct Job {
    pub loaded: Arc<Loaded>,
    pub mode: Mode,
    pub cause: Cause,
    pub hosts: Vec<HostName>,
    /// What the events concern.
    pub suspects: HashSet<NodeId>,
    pub left_alone: Vec<ResourceRef>,
    pub reads_expiry: bool,
}

pub enum Finding {
    Paused(Paused),
    /// Another run has the lock, as the text says.
    Locked(String),
    Failed(String),
    /// Of a plan: nothing has been changed.
    Seen(HostOutcome),
    Repaired(HostOutcome),
}

pub struct Done {
    pub job: Job,
    pub findings: Vec<(HostName, Finding)>,
    /// In seconds since 1970.
    pub expiries: Vec<(NodeId, i64)>,
}

impl Job {
    pub async fn perform(self) -> Done {
        let (connections, mut findings) = (self.loaded.connections(), Vec::new());
        if let Err(reason) = self.look_and_repair(&connections, &mut findings).await {
            findings.extend(
                self.hosts
                    .iter()
                    .map(|host| (host.clone(), Finding::Failed(reason.clone()))),
            );
        }
        connections.close_all().await;
        let is_news = self.cause != Cause::Event
            || findings
                .iter()
                .any(|(_, finding)| matches!(finding, Finding::Repaired(_)));
        let expiries = if self.reads_expiry && is_news {
            self.expiries().await
        } else {
            Vec::new()
        };
        Done {
            job: self,
            findings,
            expiries,
        }
    }

    fn run(
        &self,
        connections: &Arc<Connections>,
        targets: &[HostName],
        only: Option<&HashSet<NodeId>>,
    ) -> Run {
        let (run, graph) = (self.loaded.run_over(connections), &self.loaded.graph);
        let only = only.map(|nodes| nodes.iter().map(|node| graph[*node].reference()).collect());
        let selection = Arc::new(Selection::choose(&run.graph, only, self.left_alone.clone()));
        Run {
            targets: targets.to_vec(),
            selection,
            ..run
        }
    }

    /// None for everything.
    fn selected(&self) -> Option<HashSet<NodeId>> {
        let graph = &self.loaded.graph;
        let all = self
            .hosts
            .iter()
            .flat_map(|host| &graph.hosts[host].order)
            .copied();
        match self.cause {
            Cause::Event => Some(self.suspects.clone()),
            // A command that always runs may be what writes that log.
            Cause::SameStates => Some(
                all.filter(|node| graph[*node].declaration.attribute("always").is_none())
                    .collect(),
            ),
            _ => None,
        }
    }

    async fn look_and_repair(
        &self,
        connections: &Arc<Connections>,
        findings: &mut Vec<(HostName, Finding)>,
    ) -> Result<(), String> {
        let (mut hosts, graph) = (self.hosts.clone(), &self.loaded.graph);
        let suspects = self.selected();
        let suspects = suspects.as_ref();
        if self.mode == Mode::Converge {
            let pause = |host: HostName| async move {
                match async { Paused::of(&*connections.connection(&host).await?).await }.await {
                    Ok(paused) => paused.map(Finding::Paused),
                    Err(failure) => Some(Finding::Failed(failure.message)),
                }
            };
            set_aside(&mut hosts, findings, pause).await;
        }
        let mut repaired = None;
        // The first run is a whole converge, which also brings the host's records up to date.
        if self.mode == Mode::Plan || self.cause != Cause::Start {
            let seen = self
                .run(connections, &hosts, suspects)
                .execute()
                .await
                .map_err(|error| error.message.clone())?;
            let drifted = seen.iter().flat_map(|host| {
                let changed = host.resources.iter().filter(|it| {
                    it.status == Status::Changed && (it.doubt.is_none() || !it.changes.is_empty())
                });
                changed.filter_map(|it| graph.hosts[&host.name].find(&it.id))
            });
            // What a suspect merely needs, such as a command that always runs, is no reason: that would be a loop.
            repaired = suspects.map(|suspects| {
                graph.with_dependents(drifted.filter(|node| suspects.contains(node)))
            });
            let concerned: Option<HashSet<_>> = repaired
                .as_ref()
                .map(|nodes| nodes.iter().map(|node| &graph[*node].host).collect());
            let needs_repair = |host: &HostOutcome| match &concerned {
                Some(hosts) => hosts.contains(&host.name),
                None => {
                    host.status != HostStatus::Unchanged
                        || host.resources.iter().any(|it| it.doubt.is_some())
                }
            };
            let (drifted, well): (Vec<_>, Vec<_>) = seen
                .into_iter()
                .partition(|host| self.mode == Mode::Converge && needs_repair(host));
            hosts = drifted.into_iter().map(|host| host.name).collect();
            findings.extend(
                well.into_iter()
                    .map(|host| (host.name.clone(), Finding::Seen(host))),
            );
        }
        let lock = |host: HostName| async move {
            let failure = connections.lock(&host).await.err()?;
            Some(match failure.kind {
                FailureKind::Transient => Finding::Locked(failure.message),
                _ => Finding::Failed(failure.message),
            })
        };
        set_aside(&mut hosts, findings, lock).await;
        if hosts.is_empty() {
            return Ok(());
        }
        let mut run = Run {
            mode: Mode::Converge,
            ..self.run(connections, &hosts, repaired.as_ref())
        };
        run.safety.history = Some(self.loaded.origin(self.cause.word()));
        let outcomes = run.execute().await.map_err(|error| error.message.clone())?;
        findings.extend(
            outcomes
                .into_iter()
                .map(|host| (host.name.clone(), Finding::Repaired(host))),
        );
        Ok(())
    }

    async fn expiries(&self) -> Vec<(NodeId, i64)> {
        let (connections, graph) = (self.loaded.connections(), self.loaded.graph.clone());
        let of_host = |host: &HostName| {
            (
                host.clone(),
                Vec::from_iter(holders(&graph, host).map(|node| (node, "pem"))),
            )
        };
        let readings = Vec::from_iter(
            self.hosts
                .iter()
                .map(of_host)
                .filter(|(_, fields)| !fields.is_empty()),
        );
        let selection = Arc::new(Selection::all(&graph));
        let answers = Run {
            graph,
            selection,
            ..self.loaded.run_over(&connections)
        }
        .read(readings.clone())
        .await;
        connections.close_all().await;
        let values = readings
            .into_iter()
            .zip(answers)
            .flat_map(|((_, fields), values)| fields.into_iter().zip(values.unwrap_or_default()));
        values
            .filter_map(|((node, _), value)| {
                Some((
                    node,
                    Bundle::from_pem(value.ok()?.as_str()?)
                        .ok()?
                        .first()
                        .not_after
                        .unix(),
                ))
            })
            .collect()
    }
}

/// Takes out the hosts for which there is an obstacle.
async fn set_aside<F: Future<Output = Option<Finding>>>(
    hosts: &mut Vec<HostName>,
    findings: &mut Vec<(HostName, Finding)>,
    obstacle: impl Fn(HostName) -> F,
) {
    let obstacles = join_all(hosts.iter().cloned().map(obstacle)).await;
    for (host, obstacle) in std::mem::take(hosts).into_iter().zip(obstacles) {
        match obstacle {
            Some(finding) => findings.push((host, finding)),
            None => hosts.push(host),
        }
    }
}
