//! All that a run does with one host, from connecting to disconnecting.

use std::sync::Arc;
use std::time::Duration;

use kst_core::HostName;
use kst_world::{Failure, HostConnection, World};

use crate::graph::Choice;
use crate::host_slots::Ticket;
use crate::journal::Recorder;
use crate::ledger::Ledger;
use crate::observer::Observer;
use crate::records::HostRecords;
use crate::results::HostResults;
use crate::state::RunState;
use crate::stop::Stop;
use crate::{
    Afterwards, Event, HostOutcome, HostStatus, Mode, OnFailure, driver, non_targets, prune,
    rollback,
};

/// How long writes that are under way may take to finish after an interrupt, so that the report can be sure of them.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Always,
    UnlessTooManyFailed,
}

/// Hosts start in the order of these calls.
pub fn run(
    state: Arc<RunState>,
    name: HostName,
    start: Start,
) -> impl Future<Output = HostOutcome> + Send {
    let ticket = state.slots.queue();
    outcome(state, name, start, ticket)
}

async fn outcome(
    state: Arc<RunState>,
    name: HostName,
    start: Start,
    ticket: Ticket,
) -> HostOutcome {
    let mut results = HostResults::new(&state, &name);
    let grace = async {
        state.interrupt.raised().await;
        tokio::time::sleep(GRACE).await;
    };
    let ended = tokio::select! {
        ended = connect_and_run(&state, &mut results, start, ticket) => ended,
        () = grace => Err(Stop::Interrupted),
    };
    let mut outcome = results.finish(ended.err());
    state.turns.finish_host();
    if outcome.status == HostStatus::Unchanged && outcome.is_postponed() {
        outcome.status = HostStatus::Skipped("`at_once` gave it no turn".into());
    }
    outcome
        .warnings
        .extend(non_targets::dropped_run_before(&state, &outcome).await);
    state.run.listener.on_event(Event::Finished(&outcome));
    state.disconnect_if_unused(&name).await;
    state.slots.release(&name);
    outcome
}

async fn connect_and_run<'a>(
    state: &'a RunState,
    results: &mut HostResults<'a>,
    start: Start,
    ticket: Ticket,
) -> Result<(), Stop> {
    let (name, surroundings) = (results.name, &state.run.surroundings);
    if let Some(reason) = state.run.held_back.get(name) {
        return Err(Stop::NotStarted(reason.clone()));
    }
    state
        .interrupt
        .unless_raised(state.slots.take(name, ticket))
        .await?;
    if start == Start::UnlessTooManyFailed && state.too_many_failed() {
        return Err(Stop::NotStarted(
            "too many hosts failed before its turn".into(),
        ));
    }
    let connection = state
        .interrupt
        .unless_raised(surroundings.connection(name))
        .await?;
    let connection = connection.map_err(|failure| Stop::Unreachable(failure.message))?;
    // Only now, so that no progress is drawn over a question from ssh.
    let resources = results
        .part
        .order
        .iter()
        .filter(|node| state.run.selection.of(**node) != Choice::Omit)
        .count();
    state.run.listener.on_event(Event::Started {
        host: name,
        resources,
    });
    match state.run.safety.rollback {
        Some(asked) => {
            lock(state, name).await?;
            rollback::on_request(state, &connection, results, asked).await
        }
        None => run_states(state, &connection, results).await,
    }
}

async fn lock(state: &RunState, host: &HostName) -> Result<(), Failure> {
    if state.run.mode == Mode::Plan && state.run.afterwards == Afterwards::Disconnect {
        return Ok(());
    }
    state.run.surroundings.lock(host).await
}

/// Plans or converges what the states declare, and then deals with what they no longer do.
async fn run_states<'a>(
    state: &'a RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'a>,
) -> Result<(), Stop> {
    let (name, part, safety) = (results.name, results.part, &state.run.safety);
    let (project, converges) = (
        part.catalog.project.as_deref(),
        state.run.mode == Mode::Converge,
    );
    let turn_records = async {
        if !converges {
            return Ok(());
        }
        let declarations: Vec<_> = part
            .order
            .iter()
            .map(|node| &*state.graph()[*node].declaration)
            .collect();
        state.turns.load(connection, name, &declarations).await
    };
    let mut observer = Observer::new(state, part, connection.clone(), World::of(connection));
    // A host takes the lock before it looks at anything that is asked after it, so these can share a round trip.
    let opening = async {
        tokio::try_join!(biased; lock(state, name), Ledger::open(connection, project), turn_records, observer.prefetch_all())
    };
    let ((), ledger, (), ()) = state.interrupt.unless_raised(opening).await??;
    let mut records = HostRecords {
        ledger: Some(ledger),
        ..HostRecords::default()
    };
    if converges && let Some(origin) = &safety.history {
        records.journal = Some(Recorder::new(
            origin.clone(),
            project,
            safety.confirm_within,
        ));
    }
    let ended = match driver::drive(observer, results, &mut records).await {
        Ok(world) => prune::update_ledger(state, connection, world, results, &mut records).await,
        Err(stop) => Err(stop),
    };
    results.run = records
        .journal
        .as_ref()
        .and_then(Recorder::place)
        .map(|place| place.id);
    ended?;
    match records.journal {
        Some(journal) => close_journal(state, connection, results, journal).await,
        None => Ok(()),
    }
}

/// Closes the run's record, and then sees to it that the run either stands or is taken back.
async fn close_journal(
    state: &RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'_>,
    mut journal: Recorder,
) -> Result<(), Stop> {
    let (safety, failed) = (&state.run.safety, results.failed());
    let has_failed = !failed.is_empty();
    results.warn_if_unwritten("the journal", journal.close(connection, failed).await)?;
    results.run = journal.place().map(|place| place.id);
    let Some(place) = journal.place() else {
        return Ok(());
    };
    let is_undone = has_failed
        && safety.on_failure == OnFailure::RollBack
        && rollback::after_failure(state, connection, results, place).await?;
    match safety.confirm_within {
        Some(_) if is_undone => Ok(journal.confirm(connection).await?),
        Some(patience) => rollback::confirm(state, results, &journal, patience).await,
        None => Ok(()),
    }
}
