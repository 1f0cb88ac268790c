//! The rules that resources have made through frontends, which keep no owners.

use kst_core::AbsPath;
use kst_host::Reach;
use kst_system::firewall::{Frontend, Opening};
use kst_world::{Halt, Record, View};
use serde::{Deserialize, Serialize};

const RECORDS: &str = "firewall";

/// Those of one resource. The ones that it no longer declares are closed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Made {
    pub rules: Vec<(Frontend, Opening)>,
}

pub fn record(view: &View, name: &str) -> Record<Made> {
    Record::new(view.state_dir(), RECORDS, name)
}

/// The rules in every record but one.
pub fn made_by_others(
    view: &View,
    own: Option<&AbsPath>,
) -> Result<Vec<(Frontend, Opening)>, Halt> {
    let listing = view.walk(&view.state_dir().join(RECORDS), Reach::Children)?;
    let others = listing
        .iter()
        .filter(|listed| Some(&listed.path) != own && listed.path.as_bytes().ends_with(b".json"));
    let records: Vec<_> = others
        .map(|listed| Record::<Made>::at(listed.path.clone()).read(view))
        .collect();
    let records = records.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(records
        .into_iter()
        .flatten()
        .flat_map(|made| made.rules)
        .collect())
}
