//! The digest that ties `converge --expect` to a reviewed plan.

use kst_engine::{HostOutcome, Status};
use kst_host::Digest;
use serde_json::json;

/// Covers every path that will change, and what the plan shows but for reasons, which may tell the time. It says nothing
/// of a secret's value.
pub fn plan_digest(hosts: &[HostOutcome]) -> String {
    let mut hosts: Vec<_> = hosts.iter().collect();
    hosts.sort_by_key(|host| &host.name);
    let hosts = hosts.into_iter().map(|host| {
        let notable = host
            .resources
            .iter()
            .filter(|outcome| outcome.status != Status::Unchanged || outcome.doubt.is_some());
        let resources = notable.map(|outcome| {
            let changes: Vec<_> = outcome
                .changes
                .iter()
                .map(|change| json!([change.attribute, change.from, change.to, change.diff]))
                .collect();
            json!([
                outcome.id.to_string(),
                super::json::status_word(&outcome.status),
                outcome.doubt.is_none(),
                changes,
                outcome.digest.map(|digest| digest.to_string())
            ])
        });
        json!([
            host.name.as_str(),
            super::json::host_status(&host.status).0,
            resources.collect::<Vec<_>>()
        ])
    });
    format!(
        "{:.24}",
        Digest::of(hosts.collect::<serde_json::Value>().to_string()).to_string()
    )
}
