//! The turns of one host during a converge.

use foldhash::HashMap;
use kst_resource::TurnSteps;
use kst_world::{Failure, Subject, Touched};

use super::steps::{StepRunner, UNFINISHED, exposure};
use crate::decide::Verdict;
use crate::graph::NodeId;
use crate::observer::{Observer, Stage};
use crate::results::HostResults;
use crate::state::{Progress, RunState};
use crate::stop::Stop;
use crate::turns::{self, ChangeEnd, Declared, Permission, TrackedChange};
use crate::{Outcome, Status};

pub enum TurnState<'a> {
    /// Its `when` is false, so what it covers changes without it.
    Off,
    /// It could not be had, for this reason.
    Refused(String),
    Taken(Box<Taken<'a>>),
}

pub struct Taken<'a> {
    change: Option<Box<TrackedChange<'a>>>,
    steps: TurnSteps,
    outcome: Outcome,
    was_owed: bool,
    /// That of a first step. Nothing that the turn covers may change then.
    failure: Option<Failure>,
}

#[derive(Default)]
pub struct OpenTurns<'a>(HashMap<NodeId, TurnState<'a>>);

impl<'a> OpenTurns<'a> {
    /// None for a turn that nothing has called for yet.
    pub fn get(&self, turn: NodeId) -> Option<&TurnState<'a>> {
        self.0.get(&turn)
    }

    /// Waits for the turn and runs its first steps, because `cause` is about to change. Nothing else may be under way.
    pub async fn begin(
        &mut self,
        observer: &mut Observer<'a>,
        results: &mut HostResults<'a>,
        turn: NodeId,
        cause: NodeId,
    ) -> Result<(), Stop> {
        let (state, graph) = (observer.state(), observer.state().graph());
        let built = match observer.verdict(turn, Stage::Before).await? {
            Verdict::Decided(proposal) => proposal.built,
            Verdict::Disabled => None,
            verdict => {
                let message = results.scrubber.scrub(&verdict.into_failure().message);
                self.0.insert(turn, TurnState::Refused(message));
                return Ok(());
            }
        };
        let Some((built, steps)) = built
            .as_ref()
            .and_then(|built| Some((built, built.resource.as_turn()?)))
        else {
            self.0.insert(turn, TurnState::Off);
            return Ok(());
        };
        results.publish(Some(&observer.world));
        let was_owed = state.is_owed(turn);
        let change = match turns::ask(state, &observer.connection, turn, None).await? {
            Permission::Granted(change) => change,
            Permission::Refused { reason, .. } => {
                self.0.insert(turn, TurnState::Refused(reason));
                return Ok(());
            }
        };
        let declared = Declared::new(&built.declaration, &results.part.catalog);
        let failure = runner(state, observer, results, turn, steps)
            .begin(&declared)
            .await?;
        forget_all(observer);
        if failure.is_none() {
            state.advance(turn, Progress::Running);
        }
        let reason = match cause == turn {
            true => format!("for {UNFINISHED}"),
            false => format!("for {}", graph[cause].id()),
        };
        let show = |change| {
            results
                .scrubber
                .show(change, &built.declaration, exposure(steps))
        };
        let outcome = Outcome {
            changes: steps.changes(reason).into_iter().map(show).collect(),
            ..results.blank(turn, Status::Changed)
        };
        let taken = Taken {
            change,
            steps: steps.clone(),
            outcome,
            was_owed,
            failure,
        };
        self.0.insert(turn, TurnState::Taken(Box::new(taken)));
        Ok(())
    }

    /// Runs the last steps of a turn that was taken, and gives it its outcome. If one of its resources has failed and
    /// the run `rolls_back`, they are left to the rollback, so that the host stays out of service until then.
    pub async fn end(
        &mut self,
        observer: &mut Observer<'a>,
        results: &mut HostResults<'a>,
        turn: NodeId,
        rolls_back: bool,
    ) -> Result<(), Stop> {
        let Some(TurnState::Taken(taken)) = self.0.remove(&turn) else {
            return Ok(());
        };
        let Taken {
            change,
            steps,
            outcome,
            was_owed,
            failure,
        } = *taken;
        let state = observer.state();
        let obstacle = state.unconverged_before(turn);
        let runner = runner(state, observer, results, turn, &steps);
        let last_failure = match (&failure, &obstacle) {
            (None, Some(_)) if rolls_back => None,
            _ => runner.end().await?,
        };
        let end = match (&failure, &obstacle, &last_failure) {
            (None, None, None) => ChangeEnd::Converged,
            (Some(_), _, None) if !was_owed => ChangeEnd::Withdrawn,
            _ => ChangeEnd::Failed,
        };
        if end != ChangeEnd::Failed {
            runner.settle().await?;
        }
        if let Some(change) = change {
            change.finish(end).await?;
        }
        forget_all(observer);
        match (failure.or(last_failure), obstacle) {
            (Some(failure), _) => results.fail(turn, outcome, &failure, exposure(&steps)),
            (None, Some((cause, _))) => {
                let warning = format!("{cause}, so the turn stays owed");
                results.withhold(
                    turn,
                    Outcome {
                        warnings: vec![warning],
                        ..outcome
                    },
                );
            }
            (None, None) => results.converged(turn, outcome),
        }
        Ok(())
    }
}

fn runner<'r>(
    state: &'r RunState,
    observer: &'r Observer,
    results: &'r HostResults,
    turn: NodeId,
    steps: &'r TurnSteps,
) -> StepRunner<'r> {
    StepRunner {
        state,
        host: results.name,
        connection: &observer.connection,
        scrubber: &results.scrubber,
        turn: state.graph()[turn].id(),
        steps,
    }
}

/// The wait for a turn may have been long, and a step may have done anything.
fn forget_all(observer: &mut Observer) {
    let mut touched = Touched::default();
    touched.add(Subject::Everything);
    observer.changed(touched);
}
