//! Adopting the things that are named.

use indexmap::IndexMap;
use kst_core::{HostName, SourceMap};
use kst_world::{Failure, HostConnection, NoNeighbours, View, World};

use super::{Draft, Options, Request, answers, survey, trial};

/// The drafts for all requests, or every reason why there are none.
pub async fn adopt(
    connection: &HostConnection,
    host: &HostName,
    requests: &[Request],
    options: &Options,
    sources: &SourceMap,
) -> Result<Vec<Draft>, Vec<Failure>> {
    let mut world = World::of(connection);
    let draft = |view: &View, request: &Request| request.draft(view, host, options);
    let drafted = world
        .answer_each(connection, &NoNeighbours, requests, draft)
        .await;
    // Several certificates may each bring the same CA.
    let mut by_id = IndexMap::new();
    for draft in answers::all_or_failures(drafted)?.into_iter().flatten() {
        let first = by_id
            .entry(draft.id.clone())
            .or_insert_with(|| draft.clone());
        if first.attributes != draft.attributes {
            let message = format!(
                "two things would both be called {}; adopt each by itself, and rename one",
                draft.id
            );
            return Err(vec![Failure::new(message)]);
        }
    }
    let mut drafts: Vec<_> = by_id.into_values().collect();
    trial::check(&mut world, connection, host, &mut drafts, sources).await?;
    for request in requests {
        let Request::Surveyed(kind, name) = request else {
            continue;
        };
        let found = survey::drafts(connection, kind, name)
            .await
            .map_err(|failure| vec![failure])?;
        if found.is_empty() {
            return Err(vec![Failure::new(format!(
                "there is no `{kind}` to adopt for {name:?}"
            ))]);
        }
        drafts.extend(found);
    }
    Ok(drafts)
}
