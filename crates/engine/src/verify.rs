//! Checking that a change did what it was to do. A resource that still differs fails, rather than changing on every run.

use kst_resource::Change;
use kst_world::Failure;

use crate::decide::Verdict;
use crate::observer::Stage;
use crate::planner::Planner;
use crate::step::Member;
use crate::stop::Stop;

/// Gives each of these resources, whose actions have all succeeded, its outcome.
pub async fn verify(planner: &mut Planner<'_, '_>, members: Vec<Member>) -> Result<(), Stop> {
    let changed: Vec<_> = members
        .iter()
        .filter(|member| member.verify)
        .map(|member| member.node)
        .collect();
    let mut unverified = changed.as_slice();
    for member in members {
        let mut failure = None;
        if member.verify {
            unverified = &unverified[1..];
            let verdict = planner
                .observer
                .verdict(member.node, Stage::After(unverified))
                .await?;
            failure = match planner
                .await_obstacle(member.node, Stage::After(&[]), verdict)
                .await?
            {
                Verdict::Decided(proposal) => proposal.decision.changes.first().map(still_differs),
                other => Some(other.into_failure()),
            };
        }
        match failure {
            Some(failure) => {
                planner
                    .results
                    .fail(member.node, member.outcome, &failure, member.exposure)
            }
            None => planner.results.converged(member.node, member.outcome),
        }
    }
    Ok(())
}

pub fn still_differs(change: &Change) -> Failure {
    let reason = change
        .reason
        .as_ref()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    Failure::new(format!(
        "`{}` still differs after the change{reason}; something else may be managing it",
        change.attribute
    ))
}
