//! Keeping a host's journal and ledger in step with its changes.

use kst_world::{Failure, HostConnection};
use serde_json::Value as Json;

use super::impact::{has_opaque_task, ops_outside};
use super::secrecy::Exposure;
use super::step::{Member, Sequence};
use super::{ShownChange, Status};
use crate::graph::Graph;
use crate::journal::{
    self, ChangedResource, Deed, Entry, NotedChange, Recorder, RoomForecast, Showing,
};
use crate::ledger::{Ledger, Made};

/// A longer value is cut short in the journal.
const LONGEST_NOTED: usize = 200;

#[derive(Default)]
pub(super) struct Books {
    /// None in a plan, and where the user wants no history.
    pub journal: Option<Recorder>,
    /// None for resources that the states do not declare.
    pub ledger: Option<Ledger>,
    pub room: RoomForecast,
}

impl Books {
    /// Writes down what the sequences are about to do. They must not run unless this succeeds.
    pub async fn before(
        &mut self,
        connection: &HostConnection,
        graph: &Graph,
        sequences: &[Sequence],
    ) -> Result<(), Failure> {
        let intent = self
            .ledger
            .as_mut()
            .map(|ledger| ledger.intend(made(sequences).collect()));
        let intent = async {
            match intent.filter(|ops| !ops.is_empty()) {
                Some(ops) => connection.apply(ops).await,
                None => Ok(()),
            }
        };
        let Some(journal) = &mut self.journal else {
            // Whoever does without a history may be making room on a full disk.
            return intent.await.or_else(|failure| {
                if failure.is_link_lost() {
                    Err(failure)
                } else {
                    Ok(())
                }
            });
        };
        let deeds: Vec<_> = changing(sequences)
            .map(|sequence| deed(connection, graph, sequence))
            .collect();
        if deeds.is_empty() {
            return Ok(());
        }
        let (intended, recorded) = tokio::join!(intent, journal.before(connection, deeds));
        if intended.is_err() && recorded.is_ok() {
            _ = journal.after(connection, 0).await;
        }
        intended.and(recorded).map_err(|failure| match failure.is_link_lost() {
            true => failure,
            false => {
                let message = format!(
                    "not changed, because the change could not be put on record: {}; `--no-history` does without",
                    failure.message
                );
                Failure { message, ..failure }
            }
        })
    }

    /// `begun` are the sequences that may have changed something, and `effective` those that surely did.
    pub async fn after(
        &mut self,
        connection: &HostConnection,
        begun: &[Sequence],
        effective: &[Sequence],
    ) {
        self.ledger
            .iter_mut()
            .for_each(|ledger| ledger.has_made(made(effective)));
        if let Some(journal) = &mut self.journal {
            // Without this amendment the journal only says more than happened, which a rollback sees for itself.
            _ = journal.after(connection, changing(begun).count()).await;
        }
    }
}

fn made(sequences: &[Sequence]) -> impl Iterator<Item = Made> {
    sequences
        .iter()
        .flat_map(|sequence| &sequence.members)
        .flat_map(|member| member.made.iter().cloned())
}

pub(super) fn changing(sequences: &[Sequence]) -> impl Iterator<Item = &Sequence> {
    sequences.iter().filter(|sequence| sequence.changes())
}

fn deed(connection: &HostConnection, graph: &Graph, sequence: &Sequence) -> Deed {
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
        return Deed {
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
    Deed { entry, ops }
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
