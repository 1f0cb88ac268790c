//! From what a host has to `.kst` that declares it. Changes nothing on the host.
//!
//! Each of the [`kinds`] turns observations into [`Draft`]s. The [`trial`] has the real kinds decide about those, so
//! that what a plan would change is said beforehand. [`text`] writes them out, and [`copies`] saves the files that are
//! no short text. Whatever [`sensitive`] recognises stays on the host.

mod answers;
pub mod copies;
mod draft;
mod kinds;
mod options;
mod sensitive;
pub mod text;
mod trial;

use indexmap::IndexMap;

pub use draft::Draft;
pub use kinds::Request;
pub use options::{Kind, Options};

use kst_core::{HostName, SourceMap};
use kst_world::{Failure, HostConnection, NoNeighbours, View, World};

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
    Ok(drafts)
}
