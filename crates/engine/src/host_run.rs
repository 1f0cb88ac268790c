//! All that a run does with one host, from connecting to disconnecting.

use std::sync::Arc;
use std::time::Duration;

use kst_core::HostName;
use kst_world::{Failure, HostConnection, Owners, World};

use crate::graph::Choice;
use crate::host_slots::Ticket;
use crate::journal::Recorder;
use crate::ledger::Ledger;
use crate::observer::Observer;
use crate::records::HostRecords;
use crate::results::{EarlierResults, HostResults};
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

/// What a host takes from one round into the next.
pub struct Paused {
    results: EarlierResults,
    progress: Progress,
}

struct Progress {
    world: World,
    records: HostRecords,
}

pub enum End {
    Paused(Box<Paused>),
    Finished(HostOutcome),
}

/// One round. Hosts start in the order of these calls.
pub fn run(
    state: Arc<RunState>,
    name: HostName,
    start: Start,
    paused: Option<Box<Paused>>,
) -> impl Future<Output = (HostName, End)> + Send {
    let ticket = state.slots.queue();
    async move { (name.clone(), end(state, name, start, ticket, paused).await) }
}

async fn end(
    state: Arc<RunState>,
    name: HostName,
    start: Start,
    ticket: Ticket,
    paused: Option<Box<Paused>>,
) -> End {
    let mut results = HostResults::new(&state, &name);
    let progress = paused.map(|paused| {
        results.resume(paused.results);
        paused.progress
    });
    let start = if results.has_changes() {
        Start::Always
    } else {
        start
    };
    let grace = async {
        state.interrupt.raised().await;
        tokio::time::sleep(GRACE).await;
    };
    let ended = tokio::select! {
        ended = connect_and_run(&state, &mut results, start, ticket, progress) => ended,
        () = grace => Err(Stop::Interrupted),
    };
    if let Ok(Some(progress)) = ended {
        state.turns.finish_host();
        state.slots.release(&name);
        return End::Paused(Box::new(Paused {
            results: results.pause(),
            progress,
        }));
    }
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
    End::Finished(outcome)
}

async fn connect_and_run<'a>(
    state: &'a RunState,
    results: &mut HostResults<'a>,
    start: Start,
    ticket: Ticket,
    progress: Option<Progress>,
) -> Result<Option<Progress>, Stop> {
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
    if progress.is_none() {
        state.run.listener.on_event(Event::Started {
            host: name,
            resources,
        });
    }
    match state.run.safety.rollback {
        Some(asked) => {
            lock(state, name).await?;
            rollback::on_request(state, &connection, results, asked).await?;
            Ok(None)
        }
        None => run_states(state, &connection, results, progress).await,
    }
}

async fn lock(state: &RunState, host: &HostName) -> Result<(), Failure> {
    if state.run.mode == Mode::Plan && state.run.afterwards == Afterwards::Disconnect {
        return Ok(());
    }
    state.run.surroundings.lock(host).await
}

/// Plans or converges what the states declare, and then deals with what they no longer do. Before the last round,
/// it gives what the next one goes on from.
async fn run_states<'a>(
    state: &'a RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'a>,
    progress: Option<Progress>,
) -> Result<Option<Progress>, Stop> {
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
    let is_first_round = progress.is_none();
    let (mut world, mut records) = match progress {
        Some(Progress { world, records }) => (world, records),
        None => (World::of(connection), HostRecords::default()),
    };
    // They were worked out from the resources that were declared then.
    world.owners = Owners::default();
    let mut observer = Observer::new(state, part, connection.clone(), world);
    let ledger = async {
        match records.ledger.take() {
            Some(ledger) => Ok(ledger.renumbered(part)),
            None => Ledger::open(connection, project).await,
        }
    };
    // A host takes the lock before it looks at anything that is asked after it, so these can share a round trip.
    let opening = async {
        tokio::try_join!(biased; lock(state, name), ledger, turn_records, observer.prefetch_all(is_first_round))
    };
    let ((), ledger, (), ()) = state.interrupt.unless_raised(opening).await??;
    records.ledger = Some(ledger);
    if converges
        && records.journal.is_none()
        && let Some(origin) = &safety.history
    {
        records.journal = Some(Recorder::new(
            origin.clone(),
            project,
            safety.confirm_within,
        ));
    }
    let ended = match driver::drive(observer, results, &mut records).await {
        Ok(world) if !state.is_last_round(name) => Ok(Some(world)),
        Ok(world) => prune::update_ledger(state, connection, world, results, &mut records)
            .await
            .map(|()| None),
        Err(stop) => Err(stop),
    };
    results.run = records
        .journal
        .as_ref()
        .and_then(Recorder::place)
        .map(|place| place.id);
    if let Some(world) = ended? {
        return Ok(Some(Progress { world, records }));
    }
    if let Some(journal) = records.journal {
        close_journal(state, connection, results, journal).await?;
    }
    Ok(None)
}

/// Closes the run's record, and then sees to it that the run either stands or is taken back.
async fn close_journal(
    state: &RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'_>,
    mut journal: Recorder,
) -> Result<(), Stop> {
    let (safety, mut failed) = (&state.run.safety, results.failed());
    failed.extend(
        state
            .round
            .refusals
            .get(results.name)
            .map(|_| "the states".into()),
    );
    let has_failed = !failed.is_empty();
    results.warn_if_unwritten("the journal", journal.close(connection, failed).await)?;
    results.run = journal.place().map(|place| place.id);
    let Some(place) = journal.place() else {
        return Ok(());
    };
    let is_undone = has_failed
        && safety.on_failure == OnFailure::RollBack
        && rollback::after_failure(state, connection, results, place).await?;
    if has_failed && safety.on_failure == OnFailure::Keep {
        rollback::after_refusal(state, connection, results, place).await?;
    }
    match safety.confirm_within {
        Some(_) if is_undone => Ok(journal.confirm(connection).await?),
        Some(patience) => rollback::confirm(state, results, &journal, patience).await,
        None => Ok(()),
    }
}
