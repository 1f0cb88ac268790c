//! What `--confirm-within` says before it starts: the changes that no host could take back by itself.

use indexmap::IndexMap;
use kst_core::first_few;
use kst_engine::{HostOutcome, Outcome, Status};
use kst_resource::{Footprint, Kinds};

use super::text::MOST_NAMED_HOSTS;

/// Empty if a plan has no such change.
pub fn irreversible_changes(plan: &[HostOutcome], kinds: &Kinds) -> String {
    let mut hosts: IndexMap<_, Vec<_>> = IndexMap::new();
    for host in plan {
        for outcome in host
            .resources
            .iter()
            .filter(|outcome| may_be_irreversible(outcome, kinds))
        {
            hosts
                .entry(&outcome.id)
                .or_default()
                .push(host.name.as_str());
        }
    }
    let mut text = String::new();
    if !hosts.is_empty() {
        text += "warning: `--confirm-within` cannot undo these, so a host that one of them locks stays locked:\n";
    }
    for (id, names) in hosts {
        text += &format!(
            "  {} on {}\n",
            id.to_string().escape_debug(),
            first_few(&names, MOST_NAMED_HOSTS)
        );
    }
    text
}

/// Where the plan is unsure, a command, a package or a kind that is defined in the language counts.
fn may_be_irreversible(outcome: &Outcome, kinds: &Kinds) -> bool {
    let is_unbounded = kinds
        .get(&outcome.id.kind)
        .is_none_or(|kind| kind.footprint == Footprint::Unbounded);
    outcome.status == Status::Changed && outcome.is_irreversible
        || outcome.doubt.is_some() && is_unbounded
}
