//! Taking a run back on one host: on request, after a failure, or by the host itself unless a login confirms.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kst_core::{HostName, duration};
use kst_host::Reach;
use kst_resource::{ROTATIONS, Undo, VALIDATE};
use kst_world::{Failure, Halt, HostConnection, View, World};
use tokio::time::{Instant, sleep, timeout_at};

use super::follow_up::FollowUp;
use super::records::HostRecords;
use super::results::HostResults;
use super::rolling::RetakenTurns;
use super::state::RunState;
use super::stop::Stop;
use super::{Mode, Outcome, Rollback, Status};
use crate::graph::NodeId;
use crate::journal::{LaterChanges, RecordedRun, Recorder, RunDirectory, Undoing};

const BETWEEN_LOGINS: Duration = Duration::from_secs(1);

/// For `kst rollback`. The host may not have been part of that run.
pub async fn on_request(
    state: &RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'_>,
    asked: Rollback,
) -> Result<(), Stop> {
    let place = RunDirectory::all(connection)
        .await?
        .into_iter()
        .rfind(|place| place.id == asked.run);
    let Some(place) = place else { return Ok(()) };
    let Some(run) = place.read(connection).await? else {
        return Ok(());
    };
    if run.ending.is_undone() && asked.later == LaterChanges::Refuse {
        results
            .warnings
            .push(format!("run {} has been undone already", asked.run));
        return Ok(());
    }
    if run.begin.command == "rotate-ca" {
        return Err(Stop::Broken(
            World::of(connection)
                .answer(connection, refusal_of_rotation)
                .await?,
        ));
    }
    let mut outcomes = Vec::new();
    let undone = undo(
        state,
        connection,
        results,
        (&run, asked.later, Extent::Whole),
        &mut outcomes,
    )
    .await;
    if undone.is_ok()
        && outcomes
            .iter()
            .all(|it| matches!(it.status, Status::Skipped(_) | Status::Unchanged))
    {
        results
            .warnings
            .push(undid_nothing(connection, results.name, &place).await?);
    }
    results.more = outcomes;
    undone
}

async fn undid_nothing(
    connection: &HostConnection,
    host: &HostName,
    undone: &RunDirectory,
) -> Result<String, Failure> {
    let said = format!("rolling back run {} undoes nothing", undone.id);
    let places = RunDirectory::all(connection).await?;
    for place in places
        .iter()
        .rev()
        .skip_while(|place| place.id != undone.id)
        .skip(1)
    {
        if place
            .read(connection)
            .await?
            .is_some_and(|run| run.begin.undoes.is_none() && !run.ending.is_undone())
        {
            return Ok(format!(
                "{said}; the run before it is {id}: `kst rollback {host} {id}`",
                id = place.id
            ));
        }
    }
    Ok(format!("{said}, and no earlier run is left to undo"))
}

/// Takes back the run that has just failed. Returns whether all went back that can.
pub async fn after_failure(
    state: &RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'_>,
    place: &RunDirectory,
) -> Result<bool, Stop> {
    let Some(run) = place.read(connection).await? else {
        return Ok(false);
    };
    let mut outcomes = Vec::new();
    // What differs by now was changed by the run's own commands and services.
    let undone = undo(
        state,
        connection,
        results,
        (&run, LaterChanges::Overwrite, Extent::Whole),
        &mut outcomes,
    )
    .await;
    let is_whole = !outcomes.iter().any(Outcome::has_failed);
    results.rollback = Some(outcomes);
    undone.map(|()| is_whole)
}

/// Puts back the files of the services whose `validate` has refused them. The rest of the run stands.
pub async fn after_refusal(
    state: &RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'_>,
    place: &RunDirectory,
) -> Result<(), Stop> {
    let (graph, refusal) = (state.graph(), format!("`{VALIDATE}`"));
    let has_refused = |node: &NodeId| {
        let status = results.outcome(*node).map(|outcome| &outcome.status);
        matches!(status, Some(Status::Failed { message, .. }) if message.starts_with(&refusal))
    };
    let services = Vec::from_iter(results.part.order.iter().copied().filter(has_refused));
    let sources = services
        .iter()
        .flat_map(|service| graph.triggers(*service))
        .map(|trigger| &graph[trigger.source]);
    let sources: HashSet<_> = sources
        .filter(|source| source.host == *results.name)
        .map(|source| source.id())
        .collect();
    if sources.is_empty() {
        return Ok(());
    }
    let Some(mut run) = place.read(connection).await? else {
        return Ok(());
    };
    run.entries.retain(|entry| {
        !entry.paths.is_empty() && entry.resources.iter().any(|it| sources.contains(&it.id()))
    });
    // The services that refused still run with the old files. Others may have taken the new ones.
    let has_taken_them = |name: &str| {
        services
            .iter()
            .all(|service| *graph[*service].id().name != *name)
    };
    for entry in &mut run.entries {
        entry.undo.retain(
            |undo| matches!(undo, Undo::Resume { resource, .. } if has_taken_them(&resource.name)),
        );
    }
    if run.entries.is_empty() {
        return Ok(());
    }
    let mut outcomes = Vec::new();
    let undone = undo(
        state,
        connection,
        results,
        (&run, LaterChanges::Overwrite, Extent::Part),
        &mut outcomes,
    )
    .await;
    results.rollback = Some(outcomes);
    undone
}

/// How much of a run its entries are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Whole,
    Part,
}

async fn undo(
    state: &RunState,
    connection: &Arc<HostConnection>,
    results: &mut HostResults<'_>,
    (run, later, extent): (&RecordedRun, LaterChanges, Extent),
    outcomes: &mut Vec<Outcome>,
) -> Result<(), Stop> {
    let (undoing, project) = (
        Undoing::of(run.entries.iter()),
        run.begin.project.as_deref(),
    );
    let mut follow_up = FollowUp::new(
        state,
        connection,
        results.name,
        project,
        format!("run {}", run.place.id),
    );
    follow_up.undoes = Some(run);
    let nodes = || undoing.nodes(&follow_up.builder, &run.place, later);
    let converges = state.run.mode == Mode::Converge;
    if converges && later == LaterChanges::Refuse {
        let foreseen = follow_up.preview(nodes()?, World::of(connection)).await?;
        outcomes.extend(foreseen.into_iter().filter(Outcome::has_failed));
        if !outcomes.is_empty() {
            results
                .warnings
                .push("nothing was rolled back; with `--force`, all that can be is".into());
            return Ok(());
        }
    }
    let origin = if converges {
        state.run.safety.history.clone()
    } else {
        None
    };
    let journal = origin.map(|origin| Recorder::undoing(origin, project, run.place.id));
    let mut records = HostRecords {
        journal,
        ..HostRecords::default()
    };
    let (nodes, scrubber) = (nodes()?, results.scrubber.clone());
    let mut turns = RetakenTurns::new(state, results.name, connection, scrubber, run.place.id);
    // A turn that a failure has left open must end, even if nothing can go back.
    let needs_turns =
        extent == Extent::Whole && (!nodes.is_empty() || state.run.safety.rollback.is_none());
    if !needs_turns || turns.begin(follow_up.builder.span).await? {
        follow_up
            .run(nodes, World::of(connection), &mut records, outcomes)
            .await?;
    }
    turns.end(outcomes).await?;
    let failed: Vec<_> = outcomes
        .iter()
        .filter(|it| it.has_failed())
        .map(|outcome| outcome.id.to_string())
        .collect();
    let lasting = undoing.lasting.into_iter();
    outcomes.extend(lasting.map(|(id, reason)| {
        Outcome::new(id, Status::Skipped(format!("cannot be undone: {reason}")))
    }));
    // The run still counts as undone: another try could bring no more back.
    for (id, reason) in undoing.lost {
        let (message, place) = (
            format!("cannot be undone: {reason}"),
            format!("run {}", run.place.id),
        );
        outcomes.push(Outcome::new(
            id,
            Status::Failed {
                message,
                output: String::new(),
                place,
            },
        ));
    }
    let Some(mut journal) = records.journal else {
        return Ok(());
    };
    let is_whole = failed.is_empty() && extent == Extent::Whole;
    results.warn_if_unwritten("the journal", journal.close(connection, failed).await)?;
    results.run = results.run.or(journal.place().map(|place| place.id));
    if is_whole {
        let mut marks = vec![run.place.mark_undone(journal.id())];
        if let Some(redone) = run.begin.undoes {
            marks.extend(
                RunDirectory::all(connection)
                    .await?
                    .iter()
                    .filter(|place| place.id == redone)
                    .map(RunDirectory::mark_redone),
            );
        }
        results.warn_if_unwritten("the journal", connection.apply(marks).await)?;
    }
    Ok(())
}

/// Logs in afresh, and through that login calls the host's watchdog off.
pub async fn confirm(
    state: &RunState,
    results: &HostResults<'_>,
    journal: &Recorder,
    patience: Duration,
) -> Result<(), Stop> {
    let (deadline, surroundings) = (Instant::now() + patience, &state.run.surroundings);
    let mut obstacle = Failure::new("the host does not answer");
    let login = async {
        loop {
            match surroundings.fresh_connection(results.name).await {
                Ok(fresh) => return fresh,
                Err(failure) => obstacle = failure,
            }
            sleep(BETWEEN_LOGINS).await;
        }
    };
    // This run still has the lock, so the watchdog cannot act while a login that was in time confirms.
    if let Ok(fresh) = state
        .interrupt
        .unless_raised(timeout_at(deadline, login))
        .await?
    {
        let confirmed = journal.confirm(&fresh).await;
        fresh.host.close().await;
        let Err(failure) = confirmed else {
            return Ok(());
        };
        obstacle = failure;
    }
    surroundings.release(results.name).await;
    Err(Stop::Broken(format!(
        "no fresh login within {} ({}), so the host undoes the run by itself",
        duration::format(patience),
        obstacle.message
    )))
}

/// Why a run of `kst certs rotate-ca` is not rolled back, and what there is to do on this host.
fn refusal_of_rotation(view: &View) -> Result<String, Halt> {
    let advice = if view
        .walk(&view.state_dir().join(ROTATIONS), Reach::Children)?
        .is_empty()
    {
        "no CA on this host has an unfinished one, and `kst history` lists the other runs"
    } else {
        "it is not finished yet, and `kst certs rotate-ca` finishes it"
    };
    Ok(format!(
        "a CA's rotation only goes forward and cannot be rolled back; {advice}"
    ))
}
