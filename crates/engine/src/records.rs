//! Keeping a host's journal and ledger in step with its changes.

use kst_world::{Failure, HostConnection};
use serde_json::Value as Json;

use crate::decide::{has_opaque_task, ops_outside};
use crate::graph::Graph;
use crate::journal::{
    self, ChangedResource, Entry, NotedChange, OpenEntries, PlannedEntry, QuotaForecast, Recorder,
    Showing,
};
use crate::ledger::{Ledger, Made};
use crate::redact::Exposure;
use crate::step::{Member, Sequence};
use crate::{ShownChange, Status};

/// A longer value is cut short in the journal.
const LONGEST_NOTED: usize = 200;

#[derive(Default)]
pub struct HostRecords {
    /// None in a plan, and where the user wants no history.
    pub journal: Option<Recorder>,
    /// None for resources that the states do not declare.
    pub ledger: Option<Ledger>,
    pub quota: QuotaForecast,
}

impl HostRecords {
    /// Writes down what some jobs are about to do, all in one batch. They must not run unless this succeeds.
    /// Gives the entries of each job, or none at all if there is nothing in the journal.
    pub async fn before(
        &mut self,
        connection: &HostConnection,
        graph: &Graph,
        jobs: &[&[Sequence]],
    ) -> Result<Vec<OpenEntries>, Failure> {
        let mut planned = Vec::new();
        let mut ranges = Vec::new();
        for job in jobs {
            let first = planned.len();
            if self.journal.is_some() {
                planned.extend(
                    changing(job).map(|sequence| planned_entry(connection, graph, sequence)),
                );
            }
            ranges.push(first..planned.len());
        }
        let intent = match &mut self.ledger {
            Some(ledger) => ledger.intend(jobs.iter().flat_map(|job| made(job)).collect()),
            None => Vec::new(),
        };
        let intent = async {
            if intent.is_empty() {
                Ok(())
            } else {
                connection.apply(intent).await
            }
        };
        let (Some(journal), count @ 1..) = (&mut self.journal, planned.len()) else {
            // Whoever does without a history may be making room on a full disk.
            return match intent.await {
                Err(lost) if lost.is_link_lost() => Err(lost),
                _ => Ok(Vec::new()),
            };
        };
        let failure = match tokio::join!(intent, journal.before(connection, planned)) {
            (Ok(()), Ok(batch)) => {
                return Ok(ranges
                    .into_iter()
                    .map(|entries| OpenEntries { batch, entries })
                    .collect());
            }
            (Err(failure), Ok(batch)) => {
                _ = journal
                    .after(
                        connection,
                        OpenEntries {
                            batch,
                            entries: 0..count,
                        },
                        0,
                    )
                    .await;
                failure
            }
            (Err(failure), Err(_)) | (Ok(()), Err(failure)) => failure,
        };
        if failure.is_link_lost() {
            return Err(failure);
        }
        let message = format!(
            "not changed, because the change could not be put on record: {}; `--no-history` does without",
            failure.message
        );
        Err(Failure { message, ..failure })
    }

    /// `begun` are the sequences of a job that may have changed something, and `effective` those that surely did.
    pub async fn after(
        &mut self,
        connection: &HostConnection,
        entries: Option<OpenEntries>,
        begun: &[Sequence],
        effective: &[Sequence],
    ) {
        if let Some(ledger) = &mut self.ledger {
            ledger.has_made(made(effective));
        }
        if let (Some(journal), Some(entries)) = (&mut self.journal, entries) {
            // Without this amendment the journal only says more than happened, which a rollback sees for itself.
            _ = journal
                .after(connection, entries, changing(begun).count())
                .await;
        }
    }
}

fn made(sequences: &[Sequence]) -> impl Iterator<Item = Made> {
    sequences
        .iter()
        .flat_map(|sequence| &sequence.members)
        .flat_map(|member| member.made.iter().cloned())
}

pub fn changing(sequences: &[Sequence]) -> impl Iterator<Item = &Sequence> {
    sequences.iter().filter(|sequence| sequence.needs_record())
}

fn planned_entry<'a>(
    connection: &HostConnection,
    graph: &Graph,
    sequence: &'a Sequence,
) -> PlannedEntry<'a> {
    let members: Vec<_> = sequence
        .members
        .iter()
        .filter(|member| member.outcome.status == Status::Changed)
        .collect();
    let resources = members
        .iter()
        .map(|member| changed_resource(member))
        .collect();
    let exposure = members
        .iter()
        .map(|member| showing(member))
        .max()
        .unwrap_or_default();
    let secret_names = members.iter().any(|member| member.secret_names);
    let mut entry = Entry {
        resources,
        exposure,
        secret_names,
        ..Entry::default()
    };
    if let Some(reason) = members.iter().find_map(|member| member.irrevocable) {
        return PlannedEntry {
            entry: Entry {
                lasting: Some(reason.into()),
                ..entry
            },
            ops: Vec::new(),
        };
    }
    let ops = ops_outside(&connection.state_dir, &sequence.actions);
    entry.undo = members
        .iter()
        .flat_map(|member| member.undo.iter().cloned())
        .collect();
    if entry.undo.is_empty() && has_opaque_task(&connection.state_dir, &sequence.actions) {
        let reason = if ops.is_empty() {
            "kst has no way back for it"
        } else {
            "only its files can go back"
        };
        entry.lasting = Some(reason.into());
    }
    entry.undo.extend(
        members
            .iter()
            .flat_map(|member| journal::reactions(graph, member.node)),
    );
    PlannedEntry { entry, ops }
}

fn showing(member: &Member) -> Showing {
    match member.exposure {
        Exposure::Guarded => Showing::Secret,
        Exposure::Open
            if member
                .outcome
                .changes
                .iter()
                .any(|change| change.diff.is_some()) =>
        {
            Showing::Diffs
        }
        Exposure::Open => Showing::Digests,
    }
}

fn changed_resource(member: &Member) -> ChangedResource {
    let brief = |value: &Json| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        match text
            .char_indices()
            .nth(LONGEST_NOTED)
            .and_then(|(end, _)| text.get(..end))
        {
            Some(start) => format!("{start}…").into(),
            None => value.clone(),
        }
    };
    let noted = |change: &ShownChange| NotedChange {
        attribute: change.attribute.clone(),
        from: brief(&change.from),
        to: brief(&change.to),
        cause: change.cause.map(|cause| cause.word().into()),
    };
    let (id, changes) = (
        &member.outcome.id,
        member.outcome.changes.iter().map(noted).collect(),
    );
    ChangedResource {
        kind: id.kind.to_string(),
        name: id.name.to_string(),
        changes,
    }
}
