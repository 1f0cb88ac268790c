//! Asking for a turn before a change, and keeping the host's record true.

use std::sync::Arc;

use kst_core::{HostName, ResourceRef};
use kst_host::Op;
use kst_resource::Turn;
use kst_world::HostConnection;

use super::declared::Declared;
use super::queue::HeldTurn;
use super::record::TurnRecord;
use super::request::{Answer, Request};
use crate::Event;
use crate::graph::NodeId;
use crate::state::RunState;
use crate::step::Step;
use crate::stop::Stop;

pub enum Permission<'a> {
    /// With none for a resource that has no record.
    Granted(Option<Box<TrackedChange<'a>>>),
    Refused {
        reason: String,
        /// A rollback or a prune has no edges, and what follows a stop in it takes the service's files away.
        ends_run: bool,
    },
}

/// A change that is under way, to a resource with `at_once` or `ready`.
pub struct TrackedChange<'a> {
    request: Request<'a>,
    turn: Option<HeldTurn>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeEnd {
    Converged,
    /// It failed, and the host is as it was before.
    Withdrawn,
    Failed,
}

impl TrackedChange<'_> {
    /// Whether the resource was out of service already.
    pub fn is_repair(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.is_repair)
    }

    /// Puts its end on record, and lets the next host have its turn.
    pub async fn finish(self: Box<Self>, end: ChangeEnd) -> Result<(), Stop> {
        let Self { mut request, turn } = *self;
        let record = match end {
            ChangeEnd::Failed => request.record.with_unfinished(true),
            _ => converged(&request.declared, &request.record, request.is_ready_made),
        };
        request.store(record).await?;
        if let (Some(turn), ChangeEnd::Converged) = (turn, end) {
            turn.succeed(request.is_ready_made && request.declared.stops());
        }
        Ok(())
    }
}

/// Waits until it is this host's turn to change `node`, by `step` unless it is a rolling turn.
pub async fn ask<'a>(
    state: &'a RunState,
    connection: &Arc<HostConnection>,
    node: NodeId,
    step: Option<&Step>,
) -> Result<Permission<'a>, Stop> {
    let Some((declared, stored)) = tracked(state, node) else {
        return Ok(Permission::Granted(None));
    };
    let host = &state.graph()[node].host;
    let members = step.iter().flat_map(|step| &step.members);
    let mut changes = members.flat_map(|member| &member.outcome.changes);
    let creates = changes.any(|change| change.attribute == "ensure" && change.to == "present");
    let mut record = stored.clone();
    add_peers(state, node, &declared, &mut record);
    wait(Request {
        state,
        connection: connection.clone(),
        host,
        declared,
        is_ready_made: state.graph().hosts[host].is_ready_made,
        is_exempt: step.is_some_and(|step| step.turn == Turn::Exempt),
        ignores_down: state.run.pace.ignore_down || creates,
        stored,
        record,
    })
    .await
}

/// The same for a rolling turn that a rollback takes again, as the host has it on record.
pub async fn ask_again<'a>(
    state: &'a RunState,
    connection: &Arc<HostConnection>,
    host: &'a HostName,
    mut declared: Declared,
) -> Result<Permission<'a>, Stop> {
    let stored = TurnRecord::fetch_one(connection, &declared.id).await?;
    declared.at_once = stored.at_once.or(Some(1));
    wait(Request {
        state,
        connection: connection.clone(),
        host,
        declared,
        is_ready_made: true,
        is_exempt: false,
        ignores_down: state.run.pace.ignore_down,
        record: stored.clone(),
        stored,
    })
    .await
}

async fn wait(mut request: Request<'_>) -> Result<Permission<'_>, Stop> {
    let (state, host) = (request.state, request.host);
    let answer = if request.declared.at_once.is_some() && !request.is_exempt {
        let resource = &request.declared.id;
        tracing::info!(%host, "{resource} waits for its turn");
        state.run.listener.on_event(Event::Working {
            host,
            resource,
            doing: "waiting for its turn",
        });
        state.without_slot(host, request.wait()).await??
    } else {
        state.interrupt.unless_raised(request.wait()).await??
    };
    match answer {
        Answer::Go(turn) => Ok(Permission::Granted(Some(Box::new(TrackedChange {
            request,
            turn,
        })))),
        Answer::Refused(reason) => {
            request
                .store(TurnRecord {
                    unfinished: request.stored.unfinished,
                    ..request.record.clone()
                })
                .await?;
            Ok(Permission::Refused {
                reason,
                ends_run: request.is_ready_made && request.declared.stops(),
            })
        }
    }
}

/// For a resource that needs no turn: what brings its record up to date, if anything has to.
pub fn record_update(state: &RunState, connection: &HostConnection, node: NodeId) -> Option<Op> {
    let (declared, stored) = tracked(state, node)?;
    let graph = state.graph();
    let mut record = converged(
        &declared,
        &stored,
        graph.hosts[&graph[node].host].is_ready_made,
    );
    if record == stored {
        return None;
    }
    add_peers(state, node, &declared, &mut record);
    Some(record.write(connection, &declared.id))
}

/// None for a resource that neither takes turns nor has `ready`, and never did.
fn tracked(state: &RunState, node: NodeId) -> Option<(Declared, TurnRecord)> {
    let subject = &state.graph()[node];
    if !Declared::is_tracked(&subject.declaration) {
        return None;
    }
    let record = state.turns.record(&subject.host, subject.id())?;
    let declared = Declared::new(
        &state.declaration(node),
        &state.graph().hosts[&subject.host].catalog,
    );
    let takes_turns = declared.at_once.or(record.at_once).is_some();
    (takes_turns || declared.ready.is_some() || record.ready.is_some())
        .then_some((declared, record))
}

/// The record once the resource is as declared.
fn converged(declared: &Declared, record: &TurnRecord, is_ready_made: bool) -> TurnRecord {
    let mut record = record.converged(declared);
    // What a rollback stops is still missed by its peers.
    if !is_ready_made {
        record.running = declared.running.or(record.running);
    }
    record
}

fn add_peers(state: &RunState, node: NodeId, declared: &Declared, record: &mut TurnRecord) {
    if declared.at_once.is_none() {
        return;
    }
    let graph = state.graph();
    for host in state
        .run
        .targets
        .iter()
        .filter(|host| **host != graph[node].host)
    {
        let peer = graph.find(&ResourceRef {
            id: declared.id.clone(),
            host: host.clone(),
        });
        if peer.is_some_and(|peer| graph[peer].declaration.at_once.is_some()) {
            record.peers.insert(host.to_string());
        }
    }
}
