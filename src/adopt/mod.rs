//! From what a host has to `.kst` that declares it. Changes nothing on the host.
//!
//! Each of the [`kinds`] turns observations into [`Draft`]s. The [`trial`] has the real kinds decide about those, so
//! that what a plan would change is said beforehand. [`text`] writes them out, and [`copies`] saves the files that are
//! no short text. Whatever [`sensitive`] recognises stays on the host.

pub mod copies;
mod draft;
mod inquiry;
mod kinds;
mod sensitive;
pub mod text;
mod trial;

use indexmap::IndexMap;

pub use draft::Draft;
pub use kinds::{Options, Sort, Wish};

use inquiry::Inquiry;
use kst_core::{HostName, SourceMap};
use kst_world::{Failure, HostConnection};

/// The drafts for all wishes, or every reason why there are none.
pub async fn adopt(
    connection: &HostConnection,
    host: &HostName,
    wishes: &[Wish],
    options: &Options,
    sources: &SourceMap,
) -> Result<Vec<Draft>, Vec<Failure>> {
    let mut inquiry = Inquiry::new(connection);
    let drafted = inquiry
        .settle(&trial::Peers::default(), wishes, |view, wish| {
            wish.draft(view, host, options)
        })
        .await?;
    // Several certificates may each bring the same CA.
    let mut by_id = IndexMap::new();
    for draft in drafted.into_iter().flatten() {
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
    trial::hold(&mut inquiry, host, &mut drafts, sources).await?;
    Ok(drafts)
}
