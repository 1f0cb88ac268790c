//! All that a run does with one host, from connecting to letting go.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use kst_core::HostName;
use kst_world::HostConnection;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::unconstrained;

use super::board::{Board, new_world};
use super::books::Books;
use super::tally::{Stop, Tally};
use super::walk::Walk;
use super::{
    Afterwards, Event, HostOutcome, HostStatus, Mode, OnFailure, outsiders, prune, rollback,
};
use crate::graph::Choice;
use crate::journal::Recorder;
use crate::ledger::Ledger;

/// How long writes that are under way may take to finish after an interrupt, so that the report can be sure of them.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Always,
    UnlessTooManyFailed,
}

/// Queues for a job at once, so that hosts start in the order of these calls and not in that of their threads.
pub(super) fn host(
    board: Arc<Board>,
    name: HostName,
    start: Start,
) -> impl Future<Output = HostOutcome> + Send {
    let mut queued = unconstrained(board.jobs.clone().acquire_owned())
        .map(Result::ok)
        .boxed();
    if let Some(job) = (&mut queued).now_or_never() {
        queued = std::future::ready(job).boxed();
    }
    outcome(board, name, start, queued)
}

type QueuedJob = BoxFuture<'static, Option<OwnedSemaphorePermit>>;

async fn outcome(
    board: Arc<Board>,
    name: HostName,
    start: Start,
    queued: QueuedJob,
) -> HostOutcome {
    let mut tally = Tally::new(&board, &name);
    let mut job = None;
    let ended = tokio::select! {
        ended = visit(&board, &mut tally, &mut job, start, queued) => ended,
        () = async { board.interrupted().await; tokio::time::sleep(GRACE).await } => Err(Stop::Interrupted),
    };
    let mut outcome = tally.wind_up(ended.err());
    board.turns.finish_host();
    if outcome.status == HostStatus::Unchanged && outcome.is_postponed() {
        outcome.status = HostStatus::Skipped("`at_once` gave it no turn".into());
    }
    outcome
        .warnings
        .extend(outsiders::dropped_run_before(&board, &outcome).await);
    board.run.listener.hear(Event::Finished(&outcome));
    board.let_go(&name).await;
    outcome
}

async fn visit<'a>(
    board: &'a Board,
    tally: &mut Tally<'a>,
    job: &mut Option<OwnedSemaphorePermit>,
    start: Start,
    queued: QueuedJob,
) -> Result<(), Stop> {
    let (name, surroundings, safety) = (tally.name, &board.run.surroundings, &board.run.safety);
    if let Some(reason) = board.run.held_back.get(name) {
        return Err(Stop::NotStarted(reason.clone()));
    }
    *job = board.unless_interrupted(queued).await?;
    if start == Start::UnlessTooManyFailed && board.too_many_failed() {
        return Err(Stop::NotStarted(
            "too many hosts failed before its turn".into(),
        ));
    }
    let connection = board
        .unless_interrupted(surroundings.connection(name))
        .await?
        .map_err(|failure| Stop::Unreachable(failure.message))?;
    // Only now, so that no progress is drawn over a question from ssh.
    let resources = tally
        .part
        .order
        .iter()
        .filter(|node| board.run.selection.of(**node) != Choice::Omit)
        .count();
    board.run.listener.hear(Event::Started {
        host: name,
        resources,
    });
    let locks = board.run.mode == Mode::Converge || board.run.afterwards == Afterwards::HoldLock;
    let lock = async {
        if locks {
            surroundings.lock(name).await
        } else {
            Ok(())
        }
    };
    if let Some(asked) = safety.rollback {
        lock.await?;
        return rollback::on_request(board, &connection, tally, asked).await;
    }

    let project = tally.part.catalog.project.as_deref();
    let origin = safety
        .history
        .clone()
        .filter(|_| board.run.mode == Mode::Converge);
    let journal = origin.map(|origin| Recorder::new(origin, project, safety.confirm_within));
    let order = &tally.part.order;
    let turn_records = async {
        if board.run.mode == Mode::Plan {
            return Ok(());
        }
        let declarations: Vec<_> = order
            .iter()
            .map(|node| &*board.graph()[*node].declaration)
            .collect();
        board.turns.load(&connection, name, &declarations).await
    };
    let mut books = Books {
        journal,
        ..Books::default()
    };
    let mut walk = Walk::new(
        board,
        connection.clone(),
        new_world(&connection),
        tally,
        job,
        &mut books,
    );
    // A host takes the lock before it looks at anything that is asked after it, so these can share a round trip.
    let opening = async {
        tokio::try_join!(biased; lock, Ledger::open(&connection, project), turn_records, walk.look_ahead())
    };
    let ((), ledger, (), ()) = board.unless_interrupted(opening).await??;
    walk.books.ledger = Some(ledger);
    let walked = match walk.go().await {
        Ok(world) => prune::balance(board, &connection, world, tally, &mut books).await,
        Err(stop) => Err(stop),
    };
    tally.run = books
        .journal
        .as_ref()
        .and_then(Recorder::place)
        .map(|place| place.id);
    walked?;
    match books.journal {
        Some(journal) => conclude(board, &connection, tally, journal).await,
        None => Ok(()),
    }
}

/// Closes the run's record, and then sees to it that the run either stands or is taken back.
async fn conclude(
    board: &Board,
    connection: &Arc<HostConnection>,
    tally: &mut Tally<'_>,
    mut journal: Recorder,
) -> Result<(), Stop> {
    let (safety, failed) = (&board.run.safety, tally.failed());
    let has_failed = !failed.is_empty();
    tally.note_unwritten("the journal", journal.close(connection, failed).await)?;
    tally.run = journal.place().map(|place| place.id);
    let Some(place) = journal.place() else {
        return Ok(());
    };
    let is_undone = has_failed
        && safety.on_failure == OnFailure::RollBack
        && rollback::after_failure(board, connection, tally, place).await?;
    match safety.confirm_within {
        Some(_) if is_undone => Ok(journal.confirm(connection).await?),
        Some(patience) => rollback::confirm(board, tally, &journal, patience).await,
        None => Ok(()),
    }
}
