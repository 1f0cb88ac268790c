//! What a plan does in place of running a job, and how it says what it cannot tell.

use indexmap::IndexSet;
use kst_core::ResourceRef;
use kst_core::catalog::{Ensure, Relation};
use kst_core::schema::Role;
use kst_resource::{Claim, Footprint, Link, Thing};
use kst_world::{Action, FailureKind, Halt, Lock, Subject, World};

use crate::constraints::{installs, is_file};
use crate::decide::Verdict;
use crate::graph::{HostGraph, Node, NodeId, Origin};
use crate::observer::Observer;
use crate::results::HostResults;
use crate::state::{Ending, Progress, RunState};
use crate::step::Step;
use crate::{Outcome, Status, redact};

/// Takes a step as done.
pub fn foresee(world: &mut World, results: &mut HostResults, state: &RunState, step: Step) {
    let changes = step.changes();
    world.cause = step
        .members
        .first()
        .map(|first| root_cause(state, first.node, &first.outcome));
    for action in &step.actions {
        match action {
            Action::Task(task) if changes => world.foresee_task(task.as_ref()),
            Action::Task(task) => world.foresee_effects(task.as_ref()),
            Action::File(_) => {}
        }
    }
    for member in step.members {
        if member.outcome.doubt.is_some() {
            spread_doubt(world, state, member.node, &member.outcome);
        }
        results.converged(member.node, member.outcome);
    }
}

/// Marks an outcome as only the best guess. `cause` is the change that the view found in the way, if it did.
pub fn doubt(state: &RunState, node: NodeId, cause: Option<ResourceRef>, outcome: &mut Outcome) {
    let causes = cause.map_or_else(|| causes_by_edges(state, node), |cause| vec![cause]);
    state.keep_doubt_causes(node, causes.clone());
    // What only reads or waits cannot change, whatever it finds; the doubt goes with its fields.
    if state.graph()[node].kind.footprint != Footprint::ReadOnly {
        outcome.doubt = Some(format!(
            "it depends on what {} does",
            name_cause(&state.graph()[node], &causes)
        ));
        outcome.waits_for = causes;
    }
}

/// Records a resource that a plan cannot decide. Gives the verdict back if it is one that a converge would reach too.
pub fn leave_undecided(
    world: &mut World,
    results: &mut HostResults,
    state: &RunState,
    node: NodeId,
    verdict: Verdict,
) -> Option<Verdict> {
    let Verdict::Halted {
        halt,
        certain,
        cause,
    } = &verdict
    else {
        return Some(verdict);
    };
    let subject = &state.graph()[node];
    let waits_for = cause
        .clone()
        .map_or_else(|| causes_by_edges(state, node), |cause| vec![cause]);
    let reason = match halt {
        Halt::Unknown(_)
            if matches!(subject.declaration.schema.role, Role::Probe | Role::Waiting) =>
        {
            format!("it waits for {}", name_cause(subject, &waits_for))
        }
        Halt::Unknown(reason) | Halt::Waiting(reason) => reason.clone(),
        Halt::Failed(failure)
            if !certain
                || failure.kind == FailureKind::Transient && follows_change(world, state, node) =>
        {
            // The advice after the fact is for a failure, which this may never be.
            let fact = failure.message.split("; ").next().unwrap_or_default();
            format!(
                "{} has to fix this first: {fact}",
                name_cause(subject, &waits_for)
            )
        }
        _ => return Some(verdict),
    };
    let status = if subject.kind.footprint == Footprint::ReadOnly {
        Status::Unchanged
    } else {
        Status::Changed
    };
    let outcome = Outcome {
        doubt: Some(results.scrubber.scrub(&reason)),
        waits_for,
        ..results.blank(node, status)
    };
    state.keep_doubt_causes(node, outcome.waits_for.clone());
    spread_doubt(world, state, node, &outcome);
    // With no actions to tell, what it does to anything but files could bear on anything.
    let manages_more =
        |link: &Link| link.claim != Claim::Uses && matches!(link.thing, Thing::Named(..));
    if outcome.status == Status::Changed && subject.links.things.iter().any(manages_more) {
        world.mark_uncertain(Subject::Everything);
    }
    results.record(node, outcome, Ending::Undecided);
    None
}

fn name_cause(subject: &Node, causes: &[ResourceRef]) -> String {
    causes.first().map_or_else(
        || "an earlier change".into(),
        |cause| cause.seen_from(&subject.host),
    )
}

fn follows_change(world: &World, state: &RunState, node: NodeId) -> bool {
    world.expects_change()
        || state
            .graph()
            .earlier(node)
            .any(|(earlier, _)| state.may_change(earlier))
}

/// The causes of the doubts that it waits for, or else the changing resources that it refers to.
fn causes_by_edges(state: &RunState, node: NodeId) -> Vec<ResourceRef> {
    let graph = state.graph();
    let mut causes: IndexSet<_> = graph
        .earlier(node)
        .flat_map(|(earlier, _)| state.doubt_causes(earlier))
        .collect();
    if causes.is_empty() {
        for (earlier, edge) in graph.earlier(node) {
            let is_observed = graph[node].declaration.schema.role != Role::Ordinary;
            if (is_observed || matches!(edge.origin, Origin::Declared(Relation::Reference)))
                && state.may_change(earlier)
            {
                causes.insert(graph[earlier].reference());
            }
        }
    }
    causes.into_iter().collect()
}

pub fn root_cause(state: &RunState, node: NodeId, outcome: &Outcome) -> ResourceRef {
    outcome
        .waits_for
        .first()
        .cloned()
        .unwrap_or_else(|| state.graph()[node].reference())
}

/// Where a plan is unsure of a resource, it is unsure of what that resource reaches.
fn spread_doubt(world: &mut World, state: &RunState, node: NodeId, outcome: &Outcome) {
    let subject = &state.graph()[node];
    world.cause = Some(root_cause(state, node, outcome));
    match (subject.kind.footprint, &subject.links.locks) {
        (Footprint::Unbounded, None) => world.mark_uncertain(Subject::Everything),
        (Footprint::Unbounded, Some(locks)) => {
            for lock in locks {
                if let Lock::Path(path) = lock {
                    world.mark_uncertain(Subject::Tree(path.clone()));
                }
            }
            mark_written_uncertain(world, subject);
        }
        (Footprint::Bounded, _) if outcome.status == Status::Changed => {
            mark_written_uncertain(world, subject)
        }
        _ => {}
    }
}

fn mark_written_uncertain(world: &mut World, subject: &Node) {
    for (path, _) in redact::written(subject) {
        world.mark_uncertain(Subject::Tree(path.clone()));
    }
}

/// The packages that a plan has yet to come to, and that are going to be installed.
#[derive(Default)]
pub struct LaterPackages(Option<Vec<NodeId>>);

impl LaterPackages {
    /// A later package may bring a file that is absent as declared, or ask for a reboot. Both are dealt with before
    /// the run ends.
    pub fn doubt(
        &mut self,
        observer: &Observer,
        host: &HostGraph,
        node: NodeId,
        outcome: &mut Outcome,
    ) {
        let (state, graph) = (observer.state(), observer.state().graph());
        let declaration = &graph[node].declaration;
        let effect = match declaration.ensure {
            _ if outcome.status != Status::Unchanged || outcome.doubt.is_some() => return,
            Ensure::Absent if is_file(&graph[node]) => "bring it",
            Ensure::Present if declaration.schema.reboots => "ask for it",
            _ => return,
        };
        let will_install = |node: &NodeId| {
            installs(&graph[*node])
                && state.will_run(*node)
                && match observer.guess(*node) {
                    Verdict::Decided(proposal) => !proposal.decision.changes.is_empty(),
                    verdict => verdict.lacks_answers(),
                }
        };
        let packages = self
            .0
            .get_or_insert_with(|| host.order.iter().copied().filter(will_install).collect());
        if let Some(package) = packages
            .iter()
            .find(|package| state.progress(**package) == Progress::Pending)
        {
            outcome.doubt = Some(format!(
                "{}, which is installed later, may {effect}",
                graph[*package].id()
            ));
            outcome.waits_for = vec![graph[*package].reference()];
        }
    }
}
