//! Taking the turns of a run again, around its rollback.

use std::sync::Arc;

use kst_core::{HostName, ResourceId, Span};
use kst_resource::TurnSteps;
use kst_world::{Failure, HostConnection};
use serde_json::Value as Json;

use super::record::RollingRecord;
use super::steps::{StepRunner, exposure};
use crate::journal::RunId;
use crate::redact::Scrubber;
use crate::state::RunState;
use crate::stop::Stop;
use crate::turns::{self, ChangeEnd, Permission, TrackedChange};
use crate::{Mode, Outcome, ShownChange, Status};

pub struct RetakenTurns<'a> {
    state: &'a RunState,
    host: &'a HostName,
    connection: &'a Arc<HostConnection>,
    scrubber: Arc<Scrubber>,
    run: RunId,
    turns: Vec<Retaken<'a>>,
}

struct Retaken<'a> {
    id: ResourceId,
    steps: TurnSteps,
    /// None if no step has run.
    change: Option<Box<TrackedChange<'a>>>,
    failure: Option<Failure>,
}

impl<'a> RetakenTurns<'a> {
    pub fn new(
        state: &'a RunState,
        host: &'a HostName,
        connection: &'a Arc<HostConnection>,
        scrubber: Arc<Scrubber>,
        run: RunId,
    ) -> Self {
        Self {
            state,
            host,
            connection,
            scrubber,
            run,
            turns: Vec::new(),
        }
    }

    /// Waits for each turn, and runs its first steps. Returns whether the rollback may go ahead.
    pub async fn begin(&mut self, span: Span) -> Result<bool, Stop> {
        let state = self.state;
        for record in RollingRecord::of_run(self.connection, self.run).await? {
            let Some(declared) = record.declared(&state.graph().kinds, span) else {
                continue;
            };
            let mut turn = Retaken {
                id: declared.id.clone(),
                steps: TurnSteps::default(),
                change: None,
                failure: None,
            };
            match record.steps(&*state.run.surroundings, self.host).await {
                Ok(steps) => turn.steps = steps,
                Err(failure) => turn.failure = Some(failure),
            }
            if turn.failure.is_none() && state.run.mode == Mode::Converge {
                match turns::ask_again(state, self.connection, self.host, declared.clone()).await? {
                    Permission::Granted(change) => {
                        turn.change = change;
                        turn.failure = self.runner(&turn).begin(&declared).await?;
                    }
                    Permission::Refused { reason, .. } => turn.failure = Some(Failure::new(reason)),
                }
            }
            let has_failed = turn.failure.is_some();
            self.turns.push(turn);
            if has_failed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the last steps, and adds the turns to the `outcomes` of the rollback.
    pub async fn end(mut self, outcomes: &mut Vec<Outcome>) -> Result<(), Stop> {
        let is_whole = !outcomes.iter().any(Outcome::has_failed)
            && self.turns.iter().all(|turn| turn.failure.is_none());
        while let Some(mut turn) = self.turns.pop() {
            if let Some(change) = turn.change.take() {
                let failure = self.runner(&turn).end().await?;
                if is_whole && failure.is_none() {
                    self.runner(&turn).settle().await?;
                    change.finish(ChangeEnd::Converged).await?;
                } else {
                    change.finish(ChangeEnd::Failed).await?;
                }
                turn.failure = turn.failure.or(failure);
            }
            outcomes.push(self.outcome(turn));
        }
        Ok(())
    }

    fn runner<'r>(&'r self, turn: &'r Retaken) -> StepRunner<'r> {
        StepRunner {
            state: self.state,
            host: self.host,
            connection: self.connection,
            scrubber: &self.scrubber,
            turn: &turn.id,
            steps: &turn.steps,
        }
    }

    fn outcome(&self, turn: Retaken) -> Outcome {
        let status = turn.failure.map_or(Status::Changed, |failure| {
            let place = format!("run {}", self.run);
            self.scrubber.failed(&failure, exposure(&turn.steps), place)
        });
        let taken = ShownChange {
            attribute: "turn".into(),
            from: Json::Null,
            to: "taken".into(),
            reason: Some(format!("as in run {}", self.run)),
            diff: None,
            cause: None,
        };
        Outcome {
            changes: vec![taken],
            ..Outcome::new(turn.id, status)
        }
    }
}
