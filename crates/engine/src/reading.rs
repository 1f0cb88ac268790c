//! Reading fields of resources as they are, without planning or changing anything.

use futures_util::StreamExt;
use kst_core::HostName;
use kst_core::value::Value;
use kst_world::{Failure, Halt};

use super::Run;
use super::board::{Board, Question, Reply, new_world};
use super::inquiry::{Inquiry, Wants};
use super::secrecy::Scrubber;
use crate::graph::NodeId;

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
        let board = Board::new(self);
        let read = |(host, fields): Reading| {
            let board = &board;
            async move {
                let read = board.read_host(&host, &fields).await;
                board.let_go(&host).await;
                read
            }
        };
        futures_util::stream::iter(readings)
            .map(read)
            .buffered(jobs)
            .collect()
            .await
    }
}

impl Board {
    async fn read_host(&self, host: &HostName, fields: &[(NodeId, &'static str)]) -> Read {
        let connection = self.run.surroundings.connection(host).await?;
        if let Some(reason) = self.run.held_back.get(host) {
            return Err(Failure::new(reason));
        }
        let mut world = new_world(&connection);
        loop {
            let wants = Wants::default();
            let ask = |(node, name): &(NodeId, &str)| {
                Inquiry::new(self, *node, &world, &wants)
                    .reply_to(&Question::Field(*node, (*name).into()))
            };
            let replies: Vec<_> = fields.iter().map(ask).collect();
            if !replies
                .iter()
                .any(|reply| matches!(reply, Reply::Halted(Halt::Need)))
            {
                let declarations = self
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
                return Ok(replies
                    .into_iter()
                    .map(|reply| value(reply).map_err(scrub))
                    .collect());
            }
            wants.check()?;
            let (needs, questions) = wants.into_parts();
            world.observe(needs, &connection).await?;
            self.answer(questions).await;
        }
    }
}

fn value(reply: Reply) -> Result<Value, Failure> {
    match reply {
        Reply::Value { value, .. } => Ok(value),
        Reply::Halted(Halt::Failed(failure)) => Err(failure),
        Reply::Halted(Halt::Unknown(reason) | Halt::Waiting(reason)) | Reply::Withheld(reason) => {
            Err(Failure::new(reason))
        }
        Reply::Halted(Halt::Need) | Reply::Copies(_) => {
            Err(Failure::new("it cannot be read before it has converged"))
        }
    }
}
