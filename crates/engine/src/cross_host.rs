//! Answering one host's questions about the resources of another.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use kst_core::ResourceRef;
use kst_resource::Resource;
use kst_world::{Copied, Failure, Halt, HostConnection, World};

use crate::decide::{Context, Lookups};
use crate::graph::NodeId;
use crate::state::{Question, Reply, RunState};

/// As [`World::fetch_until`], for an attempt that may also ask other hosts. It gives none while it lacks something.
pub async fn fetch_until<T>(
    state: &RunState,
    connection: &HostConnection,
    world: &mut World,
    mut attempt: impl FnMut(&World, &Lookups) -> Option<T>,
) -> Result<T, Failure> {
    let attempt = |world: &World| {
        let lookups = Lookups::default();
        if let Some(result) = attempt(world, &lookups) {
            return ControlFlow::Break(Ok(result));
        }
        if lookups.is_empty() {
            let message =
                "it needs a value from a resource on another host that converges after it";
            return ControlFlow::Break(Err(Failure::new(message)));
        }
        let (needs, questions) = lookups.into_parts();
        ControlFlow::Continue((needs, Some(answer(state, questions))))
    };
    world.fetch_until(connection, attempt).await?
}

fn answer(state: &RunState, questions: Vec<Question>) -> BoxFuture<'_, ()> {
    let one = async |question: Question| {
        state
            .reply(&question)
            .get_or_init(|| find_out(state, question))
            .await;
    };
    join_all(questions.into_iter().map(one)).map(drop).boxed()
}

async fn find_out(state: &RunState, question: Question) -> Reply {
    let node = match &question {
        Question::Copies(original, field) => {
            return Reply::Copies(read_copies(state, *original, field).await);
        }
        Question::Field(node, _) | Question::WouldChange(node) | Question::IsThere(node) => *node,
    };
    let host = &state.graph()[node].host;
    match ask_host(state, node, &question).await {
        Ok(Reply::Halted(Halt::Failed(failure))) if !state.is_target(host) => {
            let resource = state.graph()[node].reference();
            Reply::Halted(Halt::failed(format!(
                "{resource} is needed, but {}; run `kst converge {host}` first",
                failure.message
            )))
        }
        // The other host's trouble must not read as this host's lost link.
        Ok(Reply::Halted(Halt::Failed(failure))) => {
            Reply::Halted(Halt::failed(format!("on {host}: {}", failure.message)))
        }
        Ok(reply) => reply,
        Err(failure) => Reply::Halted(Halt::failed(format!(
            "cannot read {}: {}",
            state.graph()[node].reference(),
            failure.message
        ))),
    }
}

async fn ask_host(state: &RunState, node: NodeId, question: &Question) -> Result<Reply, Failure> {
    let host = &state.graph()[node].host;
    let connection = state.run.surroundings.connection(host).await?;
    // A copy, since two hosts may be asking each other.
    let mut world = state
        .snapshot(host)
        .map_or_else(|| World::of(&connection), Arc::unwrap_or_clone);
    fetch_until(
        state,
        &connection,
        &mut world,
        |world, lookups| match Context::new(state, node, world, lookups).reply_to(question) {
            Reply::Halted(Halt::Need) => None,
            reply => Some(reply),
        },
    )
    .await
}

async fn read_copies(state: &RunState, original: NodeId, field: &str) -> Vec<Copied> {
    let surroundings = &state.run.surroundings;
    let read = async |(copy, resource): (ResourceRef, Arc<dyn Resource>)| {
        let value = match surroundings.connection(&copy.host).await {
            Ok(connection) => {
                World::of(&connection)
                    .answer(&connection, |view| resource.field(field, view))
                    .await
            }
            Err(failure) => Err(failure),
        };
        (copy, value.map_err(|failure| Failure::new(failure.message)))
    };
    let copies = surroundings
        .copies_of(&state.graph()[original].reference())
        .await;
    join_all(copies.into_iter().map(read)).await
}
