//! The end of a host's run as the ledger sees it: leftovers are mentioned or removed, and the ledger is written.

use std::sync::Arc;

use kst_resource::Cause;
use kst_world::{Failure, Halt, HostConnection, Owners, PathClaim, World};

use super::clusters;
use crate::decide::Context;
use crate::follow_up::FollowUp;
use crate::graph::{Choice, HostGraph};
use crate::ledger::Leftover;
use crate::records::HostRecords;
use crate::results::HostResults;
use crate::state::{Ending, RunState};
use crate::stop::Stop;
use crate::{Leftovers, Mode, Outcome, Status, cross_host};

pub async fn update_ledger(
    state: &RunState,
    connection: &Arc<HostConnection>,
    mut world: World,
    results: &mut HostResults<'_>,
    records: &mut HostRecords,
) -> Result<(), Stop> {
    let Some(mut ledger) = records.ledger.take() else {
        return Ok(());
    };
    let is_asked = state.run.safety.leftovers == Leftovers::Prune;
    let converged = |node| state.progress(node).has_converged();
    let states = (state.graph(), results.part);
    // A leftover that had to stay may be free to go by now, which the summary does not tell.
    if ledger.is_up_to_date(connection, states, converged).await? && !is_asked {
        return Ok(());
    }
    let mut paths = gather(state, connection, &mut world, results.part, |context| {
        context.own_claims()
    })
    .await?;
    if state.run.mode == Mode::Converge {
        paths.extend(
            gather(state, connection, &mut world, results.part, |context| {
                context.unrecorded_members()
            })
            .await?,
        );
    }
    let mut update = ledger
        .update((connection, &mut world), states, converged, &paths)
        .await?;
    if update.may_have_leftovers() {
        paths.extend(
            gather(state, connection, &mut world, results.part, |context| {
                context.members()
            })
            .await?,
        );
        update
            .find_leftovers(connection, &mut world, &paths)
            .await?;
        (world.owners, world.inherited_claims) = (Owners::default(), paths.into());
    }
    let earlier = state.round.spared.get(results.name).into_iter().flatten();
    let undecided = Vec::from_iter(earlier.chain([&results.part.catalog.undecided]));
    let is_spared = |leftover: &mut Leftover| {
        let is_named = [leftover.id(), leftover.declared_by()]
            .iter()
            .any(|id| state.run.selection.covers_leftover(id));
        is_asked && !is_named
            || undecided
                .iter()
                .any(|it| it.waiting_for(&leftover.declared_by()).is_some())
    };
    let spared = update.leftovers.extract_if(.., is_spared).count();
    let clusters = clusters::Review {
        state,
        connection,
        world: &mut world,
        results,
        update: &mut update,
    }
    .run()
    .await?;
    let leftovers = std::mem::take(&mut update.leftovers);
    let (staying, going): (Vec<_>, Vec<_>) = leftovers
        .iter()
        .partition(|leftover| leftover.stays().is_some());
    // What takes a leftover's place may be among what is not there yet.
    let is_whole = results.part.order.iter().all(|node| {
        state.run.selection.of(*node) == Choice::Omit
            || !matches!(
                state.progress(*node).ending(),
                Some(Ending::NotConverged(..) | Ending::Tolerated)
            )
    });
    let is_whole = is_whole && !state.round.refusals.contains_key(results.name);
    let prunes = is_asked && is_whole;
    if is_asked && !is_whole && !going.is_empty() {
        results
            .warnings
            .push("nothing is pruned until all that is declared has converged".into());
    }

    let mut gone = Vec::new();
    if !going.is_empty() {
        let follow_up = FollowUp::new(
            state,
            connection,
            results.name,
            results.part.catalog.project.as_deref(),
            "a leftover".into(),
        );
        let nodes = going
            .iter()
            .map(|leftover| leftover.node(&follow_up.builder))
            .collect::<Result<_, _>>()?;
        let outcomes = if prunes {
            follow_up
                .run(nodes, world, records, &mut results.more)
                .await?;
            std::mem::take(&mut results.more)
        } else {
            follow_up.preview(nodes, world).await?
        };
        for (leftover, outcome) in going.into_iter().zip(outcomes) {
            match &outcome.status {
                Status::Unchanged => gone.push(leftover),
                Status::Changed | Status::Skipped(_) if prunes => gone.push(leftover),
                Status::Skipped(_) => {}
                Status::Changed | Status::Failed { .. } => results.leftovers.push(leftover.id()),
            }
            results.more.extend(
                Some(outcome)
                    .filter(|outcome| prunes && outcome.status != Status::Unchanged)
                    .map(explained),
            );
        }
    }
    if prunes {
        for leftover in staying {
            results.more.push(passed_over(leftover));
            gone.extend((!leftover.is_guarded()).then_some(leftover));
        }
    }
    if state.run.mode == Mode::Converge {
        gone.extend(&clusters.handed_over);
        let pending = clusters.record(state, connection, results, &gone).await?;
        let ops = update.write(&gone, pending + spared + results.leftovers.len());
        if !ops.is_empty() {
            results.warn_if_unwritten("the ledger", connection.apply(ops).await)?;
        }
    }
    Ok(())
}

async fn gather(
    state: &RunState,
    connection: &HostConnection,
    world: &mut World,
    host: &HostGraph,
    ask: fn(&Context) -> Result<Vec<PathClaim>, Halt>,
) -> Result<Vec<PathClaim>, Failure> {
    let Some(&first) = host.order.first() else {
        return Ok(Vec::new());
    };
    cross_host::fetch_until(state, connection, world, |world, lookups| {
        Context::new(state, first, world, lookups).of_all(ask).ok()
    })
    .await
}

fn explained(mut outcome: Outcome) -> Outcome {
    for change in &mut outcome.changes {
        change
            .reason
            .get_or_insert_with(|| "no longer declared".into());
        change.cause = Some(Cause::States);
    }
    outcome
}

fn passed_over(leftover: &Leftover) -> Outcome {
    let reason = format!(
        "it is not pruned: {}; declare it absent",
        leftover.stays().unwrap_or_default()
    );
    Outcome::new(leftover.id(), Status::Skipped(reason))
}
