//! Running the steps of a turn.

use kst_core::{HostName, ResourceId};
use kst_host::Channel;
use kst_resource::{COVERS, TurnStep, TurnSteps};
use kst_world::{Failure, HostConnection};

use super::record::RollingRecord;
use crate::Event;
use crate::live::Lines;
use crate::pending_reaction::PendingReaction;
use crate::redact::{Exposure, Scrubber};
use crate::state::RunState;
use crate::stop::Stop;
use crate::turns::Declared;

/// What a turn is taken for when nothing else calls for it.
pub const UNFINISHED: &str = "an unfinished turn";

pub fn exposure(steps: &TurnSteps) -> Exposure {
    if steps.is_secret {
        Exposure::Guarded
    } else {
        Exposure::Open
    }
}

pub struct StepRunner<'r> {
    pub state: &'r RunState,
    /// The host that takes the turn.
    pub host: &'r HostName,
    pub connection: &'r HostConnection,
    pub scrubber: &'r Scrubber,
    pub turn: &'r ResourceId,
    pub steps: &'r TurnSteps,
}

impl StepRunner<'_> {
    /// Puts the turn on record as owed, and then runs its first steps until one fails.
    pub async fn begin(&self, declared: &Declared) -> Result<Option<Failure>, Stop> {
        let record = async {
            if let Some(run) = self.state.turns.run {
                let surroundings = &*self.state.run.surroundings;
                RollingRecord::write(surroundings, (self.host, run), declared, self.steps).await?;
            }
            let owed = self.pending().record(UNFINISHED.into());
            self.connection.apply(vec![owed]).await
        };
        if let Err(failure) = self.state.interrupt.unless_raised(record).await? {
            return Ok(Some(failure));
        }
        for step in &self.steps.first {
            if let Some(failure) = self.run("first", step).await? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// Runs all the last steps, even after one has failed. Gives the first failure.
    pub async fn end(&self) -> Result<Option<Failure>, Stop> {
        let mut failure = None;
        for step in &self.steps.last {
            failure = failure.or(self.run("last", step).await?);
        }
        Ok(failure)
    }

    /// The turn is no longer owed.
    pub async fn settle(&self) -> Result<(), Stop> {
        Ok(self.connection.apply(vec![self.pending().clear()]).await?)
    }

    fn pending(&self) -> PendingReaction<'_> {
        PendingReaction::new(&self.connection.state_dir, self.turn, COVERS)
    }

    async fn run(&self, list: &str, step: &TurnStep) -> Result<Option<Failure>, Stop> {
        let (host, resource, run) = (self.host, self.turn, &self.state.run);
        let what = format!("a step of `{list}` on {}", step.host);
        tracing::info!(%host, "{resource} runs {what}");
        run.listener.on_event(Event::Working {
            host,
            resource,
            doing: &format!("running {what}"),
        });
        let show = |line: &str| {
            if !self.steps.is_secret {
                run.listener.on_event(Event::Output {
                    host,
                    resource,
                    line,
                });
            }
        };
        let lines = Lines::new(self.scrubber, &show);
        let feed = |channel: Channel, bytes: &[u8]| lines.feed(channel, bytes);
        let work = async {
            let connection = run.surroundings.connection(&step.host).await?;
            Ok::<_, Failure>(
                connection
                    .host
                    .run(step.command.clone(), Some(&feed))
                    .await??,
            )
        };
        Ok(match self.state.interrupt.unless_raised(work).await? {
            Ok(output) if output.code == 0 => None,
            Ok(output) => Some(Failure::exited(&what, &output)),
            Err(failure) => Some(
                Failure::new(format!("{what} failed: {}", failure.message))
                    .quoting(&failure.output),
            ),
        })
    }
}
