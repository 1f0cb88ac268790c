//! Reading fields of resources as they are, without planning or changing anything.

use futures_util::StreamExt;
use kst_core::HostName;
use kst_core::value::Value;
use kst_world::{Failure, Halt, World};

use crate::decide::{Context, Lookups};
use crate::graph::NodeId;
use crate::redact::Scrubber;
use crate::state::{Question, Reply, RunState};
use crate::{Run, cross_host};

/// Fields of resources that are all on one host.
pub type Reading = (HostName, Vec<(NodeId, &'static str)>);

/// One value for each field that was asked for, or the reason why the whole host could not be read.
pub type Read = Result<Vec<Result<Value, Failure>>, Failure>;

impl Run {
    /// One answer for each reading, in order. The fields of one host share their round trips.
    pub async fn read(mut self, readings: Vec<Reading>) -> Vec<Read> {
        // With no target, nothing waits for its turn.
        self.targets.clear();
        let jobs = self.pace.jobs.get();
        let state = RunState::new(self);
        let read = |(host, fields): Reading| {
            let state = &state;
            async move {
                let read = read_host(state, &host, &fields).await;
                state.disconnect_if_unused(&host).await;
                read
            }
        };
        futures_util::stream::iter(Vec::from_iter(readings.into_iter().map(read)))
            .buffered(jobs)
            .collect()
            .await
    }
}

async fn read_host(state: &RunState, host: &HostName, fields: &[(NodeId, &'static str)]) -> Read {
    let connection = state.run.surroundings.connection(host).await?;
    if let Some(reason) = state.run.held_back.get(host) {
        return Err(Failure::new(reason));
    }
    let attempt = |world: &World, lookups: &Lookups| {
        let ask = |(node, name): &(NodeId, &str)| {
            Context::new(state, *node, world, lookups)
                .reply_to(&Question::Field(*node, (*name).into()))
        };
        let replies: Vec<_> = fields.iter().map(ask).collect();
        let is_open = replies
            .iter()
            .any(|reply| matches!(reply, Reply::Halted(Halt::Need)));
        (!is_open).then_some(replies)
    };
    let replies =
        cross_host::fetch_until(state, &connection, &mut World::of(&connection), attempt).await?;
    let declarations = state
        .graph()
        .hosts
        .get(host)
        .into_iter()
        .flat_map(|it| &it.catalog.declarations);
    let scrubber = Scrubber::of(declarations.map(AsRef::as_ref));
    let scrub = |failure: Failure| Failure {
        message: scrubber.scrub(&failure.message),
        ..failure
    };
    Ok(replies
        .into_iter()
        .map(|reply| value(reply).map_err(scrub))
        .collect())
}

fn value(reply: Reply) -> Result<Value, Failure> {
    match reply {
        Reply::Value { value, .. } => Ok(value),
        Reply::Halted(halt) => Err(halt.into_failure()),
        Reply::Withheld(reason) => Err(Failure::new(reason)),
        Reply::Copies(_) => Err(Halt::Need.into_failure()),
    }
}
