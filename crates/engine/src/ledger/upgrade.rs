//! Early ledgers say neither where a path led nor what kst wrote there. The journal mostly does.

use std::collections::HashMap;

use futures_util::future::join_all;
use kst_world::{Failure, HostConnection};

use super::Held;
use crate::journal::{RecordedRun, RunDirectory};

/// What the journal does not tell is filled in from the host, as far as the states still declare it.
pub(super) async fn fill_from_journal(
    connection: &HostConnection,
    held: impl Iterator<Item = &mut Held>,
) -> Result<(), Failure> {
    let mut early: HashMap<_, Vec<_>> = HashMap::new();
    for held in held.filter(|held| held.real.is_none() && held.file().is_some()) {
        early.entry(held.by.clone()).or_default().push(held);
    }
    if early.is_empty() {
        return Ok(());
    }
    let places = RunDirectory::all(connection).await?;
    let runs = join_all(places.iter().map(|place| place.read(connection))).await;
    // A damaged run is as good as one that has been discarded.
    for RecordedRun { entries, .. } in runs.into_iter().filter_map(|run| run.ok()?) {
        for entry in &entries {
            for resource in &entry.resources {
                for held in early
                    .get_mut(&(resource.kind.clone(), resource.name.clone()))
                    .into_iter()
                    .flatten()
                {
                    let Some(file) = held.file() else { continue };
                    let own = entry
                        .paths
                        .iter()
                        .rfind(|it| it.path.as_path().file_name() == file.as_path().file_name());
                    let Some(change) = own else { continue };
                    if change.creates() || held.path().is_none() {
                        held.real = Some(change.path.clone());
                    }
                    if held.path().is_some()
                        && held.real.as_ref().is_none_or(|real| *real == change.path)
                    {
                        held.note_written(change.content_left());
                    }
                }
            }
        }
    }
    Ok(())
}
