//! What a run leaves undone because a host is not among its targets.

use indexmap::IndexSet;
use kst_core::{HostName, ResourceId};

use super::state::RunState;
use super::{HostOutcome, Status};
use crate::graph::Choice;

/// A warning for each `run_before` between this host and one that is no target, and so has no effect.
pub async fn dropped_run_before(state: &RunState, outcome: &HostOutcome) -> Vec<String> {
    let (graph, host) = (state.graph(), &outcome.name);
    let mut warnings = Vec::new();
    for &node in graph.hosts[host]
        .order
        .iter()
        .filter(|node| state.run.selection.of(**node) == Choice::Run)
    {
        let watched = graph.runs_before(node).map(|watched| &graph[watched].host);
        let non_targets: IndexSet<&HostName> =
            watched.filter(|other| !state.is_target(other)).collect();
        let hosts = match (non_targets.first(), non_targets.len()) {
            (None, _) => continue,
            (Some(only), 1) => format!("{only}, which is not a target"),
            (Some(first), count) => {
                format!("{first} and {} more hosts that are not targets", count - 1)
            }
        };
        warnings.push(format!(
            "the `run_before` of {} is dropped for {hosts}",
            graph[node].id()
        ));
    }

    let changed = outcome
        .resources
        .iter()
        .filter(|it| it.status == Status::Changed || it.has_failed());
    let changed: IndexSet<&ResourceId> = changed.map(|it| &it.id).collect();
    if changed.is_empty() {
        return warnings;
    }
    for (runner, watched) in state.run.surroundings.runners_before(host).await {
        let members = graph.expand(&watched).unwrap_or_default();
        if !state.is_target(&runner.host)
            && members
                .iter()
                .any(|member| changed.contains(graph[*member].id()))
        {
            warnings.push(format!(
                "{} changes without {runner}, which is to `run_before` it: add {} to the targets",
                watched.id, runner.host
            ));
        }
    }
    warnings
}
