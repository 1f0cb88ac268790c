//! Where Ansible takes a group variable from another layer than kst does.
//!
//! kst goes through the groups, and through the sources of each. Ansible goes through the sources, and through the
//! groups of each.

use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::Diagnostic;
use kst_data::{Entry, Node};

/// Where a group's variables stand, in Ansible's order. The number counts the `group_vars` directories, lowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Inventory,
    FileOfAll(usize),
    File(usize),
}

/// A warning for each variable on which the two differ. `layers` are in kst's order, lowest first.
pub fn differences(layers: &[(Source, Node)]) -> Vec<(Arc<str>, Diagnostic)> {
    let mut winners: IndexMap<&Arc<str>, [(Source, &Entry); 2]> = IndexMap::new();
    for (source, layer) in layers {
        for (name, entry) in layer.entries().into_iter().flatten() {
            let [ours, theirs] = winners.entry(name).or_insert([(*source, entry); 2]);
            *ours = (*source, entry);
            if *source >= theirs.0 {
                *theirs = *ours;
            }
        }
    }
    let differing = winners
        .into_iter()
        .filter(|(_, [ours, theirs])| ours.1.node.value != theirs.1.node.value);
    differing
        .map(|(name, [ours, theirs])| (name.clone(), warning(name, ours, theirs.1)))
        .collect()
}

fn warning(name: &str, (source, ours): (Source, &Entry), theirs: &Entry) -> Diagnostic {
    let (reason, fix) = match source {
        Source::Inventory => (
            "it is in group_vars",
            "move the first into its group's group_vars",
        ),
        _ => (
            "its group_vars directory is read later",
            "keep both in one group_vars directory",
        ),
    };
    Diagnostic::warning(format!(
        "Ansible would give `{name}` another value than kst does"
    ))
    .label(ours.key, "kst takes this one, whose group comes later")
    .label(
        theirs.key,
        format!("Ansible takes this one, because {reason}"),
    )
    .help(format!("{fix}, or remove the one that is not meant"))
}
