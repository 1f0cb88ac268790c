//! The end of a host's walk as the ledger sees it: leftovers are mentioned or removed, and the ledger is written.

mod clusters;
mod rivals;

use std::sync::Arc;

use kst_resource::Cause;
use kst_world::{Failure, Halt, HostConnection, Owners, PathClaim, World};

use super::board::{Board, Ending};
use super::books::Books;
use super::follow_up::FollowUp;
use super::inquiry::{Inquiry, Wants};
use super::tally::{Stop, Tally};
use super::{Leftovers, Mode, Outcome, Status};
use crate::graph::HostGraph;
use crate::ledger::Leftover;

pub(super) async fn balance(
    board: &Board,
    connection: &Arc<HostConnection>,
    mut world: World,
    tally: &mut Tally<'_>,
    books: &mut Books,
) -> Result<(), Stop> {
    let Some(mut ledger) = books.ledger.take() else {
        return Ok(());
    };
    let is_asked = board.run.safety.leftovers == Leftovers::Prune;
    let met = |node| matches!(board.progress(node).ending(), Some(Ending::Met { .. }));
    let states = (board.graph(), tally.part);
    // A leftover that had to stay may be free to go by now, which the summary does not tell.
    if ledger.is_settled(connection, states, met).await? && !is_asked {
        return Ok(());
    }
    let mut paths = gather(board, connection, &mut world, tally.part, |inquiry| {
        inquiry.own_claims()
    })
    .await?;
    if board.run.mode == Mode::Converge {
        paths.extend(
            gather(board, connection, &mut world, tally.part, |inquiry| {
                inquiry.unrecorded_members()
            })
            .await?,
        );
    }
    let mut balance = ledger
        .balance((connection, &mut world), states, met, &paths)
        .await?;
    if balance.may_have_leftovers() {
        paths.extend(
            gather(board, connection, &mut world, tally.part, |inquiry| {
                inquiry.members()
            })
            .await?,
        );
        balance
            .find_leftovers(connection, &mut world, &paths)
            .await?;
        (world.owners, world.inherited_claims) = (Owners::default(), paths.into());
    }
    let clusters = clusters::Review {
        board,
        connection,
        world: &mut world,
        tally,
        balance: &mut balance,
    }
    .run()
    .await?;
    let leftovers = std::mem::take(&mut balance.leftovers);
    let (staying, going): (Vec<_>, Vec<_>) = leftovers
        .iter()
        .partition(|leftover| leftover.stays().is_some());
    // What takes a leftover's place may be among what is not there yet.
    let is_whole = tally
        .part
        .order
        .iter()
        .all(|node| !matches!(board.progress(*node).ending(), Some(Ending::Unmet(..))));
    let prunes = is_asked && is_whole;
    if is_asked && !is_whole && !going.is_empty() {
        tally
            .warnings
            .push("nothing is pruned until all that is declared has converged".into());
    }

    let mut gone = Vec::new();
    if !going.is_empty() {
        let follow_up = FollowUp::new(
            board,
            connection,
            tally.name,
            tally.part.catalog.project.as_deref(),
            "a leftover".into(),
        );
        let nodes = going
            .iter()
            .map(|leftover| leftover.node(&follow_up.builder))
            .collect::<Result<_, _>>()?;
        let outcomes = if prunes {
            follow_up.run(nodes, world, books, &mut tally.more).await?;
            std::mem::take(&mut tally.more)
        } else {
            follow_up.preview(nodes, world).await?
        };
        for (leftover, outcome) in going.into_iter().zip(outcomes) {
            match &outcome.status {
                Status::Unchanged => gone.push(leftover),
                Status::Changed | Status::Skipped(_) if prunes => gone.push(leftover),
                Status::Skipped(_) => {}
                Status::Changed | Status::Failed { .. } => tally.leftovers.push(leftover.id()),
            }
            tally.more.extend(
                Some(outcome)
                    .filter(|outcome| prunes && outcome.status != Status::Unchanged)
                    .map(explained),
            );
        }
    }
    for leftover in staying.into_iter().filter(|_| prunes) {
        tally.more.push(passed_over(leftover));
        gone.extend((!leftover.is_guarded()).then_some(leftover));
    }
    if board.run.mode == Mode::Converge {
        gone.extend(&clusters.handed_over);
        let pending = clusters.record(board, connection, tally, &gone).await?;
        let ops = balance.write(&gone, pending + tally.leftovers.len());
        if !ops.is_empty() {
            tally.note_unwritten("the ledger", connection.apply(ops).await)?;
        }
    }
    Ok(())
}

async fn gather(
    board: &Board,
    connection: &HostConnection,
    world: &mut World,
    host: &HostGraph,
    ask: fn(&Inquiry) -> Result<Vec<PathClaim>, Halt>,
) -> Result<Vec<PathClaim>, Failure> {
    let Some(&first) = host.order.first() else {
        return Ok(Vec::new());
    };
    loop {
        let (needs, questions) = {
            let wants = Wants::default();
            if let Ok(claims) = Inquiry::new(board, first, world, &wants).of_all(ask) {
                return Ok(claims);
            }
            wants.check()?;
            wants.into_parts()
        };
        world.observe(needs, connection).await?;
        board.answer(questions).await;
    }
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
