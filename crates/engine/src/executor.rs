//! Running the actions of one job on its host.

use std::sync::Arc;
use std::time::Duration;

use kst_core::{HostName, duration};
use kst_host::{Channel, Op};
use kst_world::{Action, Failure, HostConnection, Task};
use tokio::sync::Mutex;

use crate::live::Lines;
use crate::redact::{Exposure, Scrubber};
use crate::step::{JobFailure, Sequence};
use crate::stop::{Interrupt, Stop};
use crate::{Event, Listener};

/// A task enforces its own timeout and can say more about it; the engine steps in only this much later.
const OVERTIME: Duration = Duration::from_secs(15);

/// Shared by the jobs of one host.
pub struct Executor {
    pub host: HostName,
    pub connection: Arc<HostConnection>,
    pub listener: Arc<dyn Listener>,
    pub scrubber: Arc<Scrubber>,
    pub interrupt: Interrupt,
    /// Two jobs may call for the same reaction, and must not write its record at the same time.
    pub reaction_records: Mutex<()>,
}

/// An action, with the number of its sequence and its place in that.
type Placed<'a> = (usize, usize, &'a Action);

/// How many actions succeeded, and why the next one did not.
type Progress = (usize, Option<Failure>);

impl Executor {
    /// Stops at the first failure. File operations that follow each other go as one request.
    pub async fn run(&self, sequences: &[Sequence]) -> Result<Option<JobFailure>, Stop> {
        let mut placed = Vec::new();
        for (number, sequence) in sequences.iter().enumerate() {
            let actions = sequence
                .actions
                .iter()
                .enumerate()
                .skip(sequence.resumes_at.unwrap_or(0));
            placed.extend(actions.map(|(place, action)| (number, place, action)));
        }
        let mut rest = placed.as_slice();
        while let Some(&(_, _, first)) = rest.first() {
            let (succeeded, failure) = match first {
                Action::File(_) => self.apply(sequences, rest).await?,
                Action::Task(task) => self.perform(sequences, task.as_ref(), rest).await?,
            };
            let nonsense = || Stop::Broken("the host's answer makes no sense".into());
            rest = rest.get(succeeded..).ok_or_else(nonsense)?;
            match (failure, rest.first()) {
                (Some(lost), _) if lost.is_link_lost() => return Err(lost.into()),
                (Some(failure), Some(&(sequence, action, _))) => {
                    return Ok(Some(JobFailure {
                        sequence,
                        action,
                        failure,
                    }));
                }
                (None, _) if succeeded > 0 => {}
                _ => return Err(nonsense()),
            }
        }
        Ok(None)
    }

    /// Applies the file operations that `actions` begin with.
    async fn apply(
        &self,
        sequences: &[Sequence],
        actions: &[Placed<'_>],
    ) -> Result<Progress, Stop> {
        let ops: Vec<Op> = actions
            .iter()
            .map_while(|(_, _, action)| action.as_file_op())
            .cloned()
            .collect();
        let count = ops.len();
        let records_reaction = |&(number, place, _): &Placed| {
            place == 0 && !sequences[number].undo_reactions.is_empty()
        };
        let _only_writer = if actions[..count].iter().any(records_reaction) {
            Some(self.reaction_records.lock().await)
        } else {
            None
        };
        Ok(
            match self
                .connection
                .host
                .apply(ops)
                .await
                .map_err(Failure::from)?
            {
                Ok(()) => (count, None),
                Err(stopped) => (stopped.index, Some(stopped.error.into())),
            },
        )
    }

    /// Performs `task`, which `actions` begin with, and as many of the tasks after it as it takes along.
    async fn perform(
        &self,
        sequences: &[Sequence],
        task: &dyn Task,
        actions: &[Placed<'_>],
    ) -> Result<Progress, Stop> {
        let members = &sequences[actions[0].0].members;
        let (host, resource, timeout) = (&self.host, &members[0].outcome.id, members[0].timeout);
        let is_open = |sequence: &Sequence| {
            sequence
                .members
                .iter()
                .all(|member| member.exposure == Exposure::Open)
        };
        let shows_output = is_open(&sequences[actions[0].0]);
        let mut following: Vec<&dyn Task> = Vec::new();
        for &(number, _, action) in &actions[1..] {
            let has_timeout = timeout.or(sequences[number].members[0].timeout).is_some();
            match action {
                Action::Task(task)
                    if !has_timeout && is_open(&sequences[number]) == shows_output =>
                {
                    following.push(task.as_ref())
                }
                _ => break,
            }
        }
        self.listener.on_event(Event::Working {
            host,
            resource,
            doing: "working",
        });
        let show = |line: &str| {
            if shows_output {
                self.listener.on_event(Event::Output {
                    host,
                    resource,
                    line,
                });
            }
        };
        let lines = Lines::new(&self.scrubber, &show);
        let feed = |channel: Channel, bytes: &[u8]| lines.feed(channel, bytes);
        let work = async {
            let work = task.perform_with(&following, &self.connection, &feed);
            let Some(timeout) = timeout else {
                return work.await;
            };
            let late = |_| {
                vec![Err(Failure::new(format!(
                    "it did not finish within {}",
                    duration::format(timeout)
                )))]
            };
            tokio::time::timeout(task.allowance(timeout) + OVERTIME, work)
                .await
                .unwrap_or_else(late)
        };
        let results = self.interrupt.unless_raised(work).await?;
        let succeeded = results.iter().take_while(|result| result.is_ok()).count();
        Ok((succeeded, results.into_iter().find_map(Result::err)))
    }
}
