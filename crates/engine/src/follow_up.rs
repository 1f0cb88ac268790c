//! A rollback or a prune: a further run on one host, of resources that come from the host's own records.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::catalog::Declaration;
use kst_core::{HostName, ResourceId};
use kst_world::{Failure, HostConnection, World};

use super::observer::Observer;
use super::records::HostRecords;
use super::results::HostResults;
use super::state::RunState;
use super::stop::Stop;
use super::{
    Afterwards, HostStatus, Listener, Mode, Outcome, Pace, Run, Safety, ShownChange, Status, driver,
};
use crate::graph::{Graph, Node, NodeBuilder, Prepared, Selection};
use crate::journal::RecordedRun;

pub struct FollowUp<'a> {
    state: &'a RunState,
    connection: &'a Arc<HostConnection>,
    project: Option<Arc<str>>,
    /// Stands where a failure otherwise names a file and a line.
    source: String,
    pub builder: NodeBuilder,
    /// The run that it takes back, if it is a rollback.
    pub undoes: Option<&'a RecordedRun>,
}

impl<'a> FollowUp<'a> {
    pub fn new(
        state: &'a RunState,
        connection: &'a Arc<HostConnection>,
        host: &HostName,
        project: Option<&str>,
        source: String,
    ) -> Self {
        let builder = NodeBuilder {
            kinds: state.graph().kinds.clone(),
            host: host.clone(),
            span: state.run.sources.add(&source, String::new()).span(0..0),
        };
        Self {
            state,
            connection,
            project: project.map(Arc::from),
            source,
            builder,
            undoes: None,
        }
    }

    /// Tells what the nodes would do, and tells no listener.
    pub async fn preview(&self, nodes: Vec<Node>, world: World) -> Result<Vec<Outcome>, Stop> {
        let mut outcomes = Vec::new();
        self.drive(
            (Mode::Plan, Arc::new(())),
            nodes,
            world,
            &mut HostRecords::default(),
            &mut outcomes,
        )
        .await?;
        Ok(outcomes)
    }

    /// Plans or converges, as the run does. Adds one outcome for each node, in their order, as far as it gets: it ends
    /// at a service that gets no turn to stop.
    pub async fn run(
        &self,
        mut nodes: Vec<Node>,
        world: World,
        records: &mut HostRecords,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Stop> {
        let mode = self.state.run.mode;
        if mode == Mode::Converge {
            let declarations: Vec<_> = nodes.iter().map(|node| &*node.declaration).collect();
            self.state
                .turns
                .load(self.connection, &self.builder.host, &declarations)
                .await?;
            for node in &mut nodes {
                self.add_turn_and_ready(node)?;
            }
        }
        self.drive(
            (mode, self.state.run.listener.clone()),
            nodes,
            world,
            records,
            outcomes,
        )
        .await
    }

    /// Gives a service the `at_once` that its host has on record, and the `ready` that will fit it afterwards.
    fn add_turn_and_ready(&self, node: &mut Node) -> Result<(), Failure> {
        let Some(record) = self.state.turns.record(&self.builder.host, node.id()) else {
            return Ok(());
        };
        if &*node.id().kind != "service" {
            return Ok(());
        }
        let before = self.undoes.and_then(|run| record.before(run.place.id));
        let ready = before.map_or(&record.ready, |before| &before.ready);
        let mut declaration = Declaration {
            at_once: record.at_once,
            ..Declaration::clone(&node.declaration)
        };
        declaration.attributes.extend(
            ready
                .as_ref()
                .map(|ready| ready.attribute(self.builder.span)),
        );
        let launches = !node.links.triggers.is_empty()
            || declaration.attribute("overrides").is_some()
            || declaration
                .attribute("running")
                .is_some_and(|running| running.value.as_bool() == Some(true));
        if ready.is_some() && launches && !self.was_down(node.id()) {
            node.resource = Some(self.builder.build(&declaration)?.into());
        }
        node.declaration = Arc::new(declaration);
        Ok(())
    }

    /// Whether the service was out of service before the run that is taken back.
    fn was_down(&self, service: &ResourceId) -> bool {
        let (Some(run), Some(record)) = (
            self.undoes,
            self.state.turns.record(&self.builder.host, service),
        ) else {
            return false;
        };
        record
            .before(run.place.id)
            .is_some_and(|before| before.was_down)
    }

    /// A step fails if it leaves the host otherwise than it was to be.
    fn judge(&self, mut outcome: Outcome) -> Outcome {
        let was_untouched = |run: &RecordedRun| {
            !run.entries
                .iter()
                .flat_map(|entry| &entry.resources)
                .any(|resource| resource.id() == outcome.id)
        };
        match outcome.status.clone() {
            // That run left the restart owed as well.
            Status::Skipped(_) if outcome.postponed && self.undoes.is_some_and(was_untouched) => {
                outcome.postponed = false;
            }
            Status::Skipped(reason) if outcome.postponed => {
                let message = format!("not changed: {reason}");
                outcome.status = Status::Failed {
                    message,
                    output: String::new(),
                    place: self.source.clone(),
                };
            }
            Status::Failed { message, .. } if self.fails_as_before(&outcome) => {
                outcome.status = Status::Changed;
                outcome.warnings.push(format!(
                    "it is out of service, as it was before that run: {message}"
                ));
            }
            Status::Failed {
                message, output, ..
            } => {
                outcome.status = Status::Failed {
                    message,
                    output,
                    place: self.source.clone(),
                };
            }
            _ => {}
        }
        outcome
    }

    fn fails_as_before(&self, outcome: &Outcome) -> bool {
        let launches = |change: &ShownChange| change.attribute == "state" || change.to == true;
        outcome.changes.iter().any(launches) && self.was_down(&outcome.id)
    }

    async fn drive(
        &self,
        (mode, listener): (Mode, Arc<dyn Listener>),
        nodes: Vec<Node>,
        world: World,
        records: &mut HostRecords,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Stop> {
        let (outer, host) = (&self.state.run, &self.builder.host);
        let graph = Graph::build(
            vec![Prepared::ready_made(
                host.clone(),
                self.project.clone(),
                nodes,
            )],
            self.builder.kinds.clone(),
            &mut Vec::new(),
        );
        let state = self.state.follow_up(Run {
            mode,
            selection: Arc::new(Selection::all(&graph)),
            graph: Arc::new(graph),
            sources: outer.sources.clone(),
            targets: vec![host.clone()],
            held_back: HashMap::new(),
            forced: Default::default(),
            pace: Pace {
                batch: None,
                max_fail: None,
                ..outer.pace
            },
            safety: Safety::default(),
            afterwards: Afterwards::HoldLock,
            surroundings: outer.surroundings.clone(),
            listener,
            interrupt: outer.interrupt.clone(),
        });
        let mut results = HostResults::new(&state, host);
        let observer = Observer::new(&state, results.part, self.connection.clone(), world);
        let ended = driver::drive(observer, &mut results, records).await;
        let finished = results.finish(ended.err());
        outcomes.extend(
            finished
                .resources
                .into_iter()
                .map(|outcome| self.judge(outcome)),
        );
        match finished.status {
            _ if *outer.interrupt.borrow() => Err(Stop::Interrupted),
            HostStatus::Failed(Some(reason)) => Err(Stop::Broken(reason)),
            _ => Ok(()),
        }
    }
}
