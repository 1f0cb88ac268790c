//! The end of a host's walk as the ledger sees it: leftovers are mentioned or removed, and the ledger is written.

use std::sync::Arc;

use super::board::{Board, Ending};
use super::books::Books;
use super::sequel::Sequel;
use super::tally::{Stop, Tally};
use super::{Leftovers, Mode, Outcome, Status};
use crate::ledger::{Leftover, Thoroughness};
use crate::resource::Cause;
use crate::world::{Site, World};

pub(super) async fn balance(
    board: &Board,
    site: &Arc<Site>,
    world: World,
    tally: &mut Tally<'_>,
    books: &mut Books,
) -> Result<(), Stop> {
    let Some(ledger) = books.ledger.take() else { return Ok(()) };
    let is_asked = board.run.safety.leftovers == Leftovers::Prune;
    let thoroughness = if is_asked { Thoroughness::ReadAll } else { Thoroughness::TrustSummary };
    let met = |node| matches!(board.progress(node).ending(), Some(Ending::Met { .. }));
    let Some(mut balance) = ledger.balance(site, (board.graph(), tally.part), met, thoroughness).await? else {
        return Ok(());
    };
    let leftovers = std::mem::take(&mut balance.leftovers);
    let (staying, going): (Vec<_>, Vec<_>) = leftovers.iter().partition(|leftover| leftover.stays().is_some());
    // What takes a leftover's place may be among what is not there yet.
    let is_whole =
        tally.part.order.iter().all(|node| !matches!(board.progress(*node).ending(), Some(Ending::Unmet(..))));
    let prunes = is_asked && is_whole;
    if is_asked && !is_whole && !going.is_empty() {
        tally.warnings.push("nothing is pruned until all that is declared has converged".into());
    }

    let mut gone = Vec::new();
    if !going.is_empty() {
        let sequel = Sequel::new(board, site, tally.name, tally.part.catalog.project.as_deref(), "a leftover".into());
        let nodes = going.iter().map(|leftover| leftover.node(&sequel.shop)).collect::<Result<_, _>>()?;
        let outcomes = if prunes {
            sequel.run(nodes, world, books, &mut tally.more).await?;
            std::mem::take(&mut tally.more)
        } else {
            sequel.preview(nodes, world).await?
        };
        for (leftover, outcome) in going.into_iter().zip(outcomes) {
            match &outcome.status {
                Status::Unchanged => gone.push(leftover),
                Status::Changed | Status::Skipped(_) if prunes => gone.push(leftover),
                Status::Skipped(_) => {}
                Status::Changed | Status::Failed { .. } => tally.leftovers.push(leftover.id()),
            }
            tally
                .more
                .extend(Some(outcome).filter(|outcome| prunes && outcome.status != Status::Unchanged).map(explained));
        }
    }
    for leftover in staying.into_iter().filter(|_| prunes) {
        tally.more.push(passed_over(leftover));
        gone.extend((!leftover.is_guarded()).then_some(leftover));
    }
    if board.run.mode == Mode::Converge {
        let ops = balance.write(&gone, tally.leftovers.len());
        if !ops.is_empty() {
            tally.note_unwritten("the ledger", site.apply(ops).await)?;
        }
    }
    Ok(())
}

fn explained(mut outcome: Outcome) -> Outcome {
    for change in &mut outcome.changes {
        change.reason.get_or_insert_with(|| "no longer declared".into());
        change.cause = Some(Cause::States);
    }
    outcome
}

fn passed_over(leftover: &Leftover) -> Outcome {
    let reason = format!("it is not pruned: {}; declare it absent", leftover.stays().unwrap_or_default());
    Outcome::new(leftover.id(), Status::Skipped(reason))
}
