//! Evaluating the states for every host of the inventory, to learn what they declare in clusters.

use std::sync::Arc;

use kst_core::{Diagnostic, HostName};
use kst_engine::Leftovers;
use kst_eval::Evaluation;
use kst_resource::Kinds;
use kst_resource::cluster::Declarers;

use super::details::details_wanted;
use crate::cli::compile::{FactsByHost, States};
use crate::cli::connections::Connections;

/// Only a prune gathers the facts that could show more. A host that does not answer is taken as far as it is known.
pub async fn find(
    states: &States,
    facts: &Arc<FactsByHost>,
    connections: &Connections,
    aim: Leftovers,
) -> Declarers {
    let mut hosts: Vec<_> = states.fleet.members().keys().cloned().collect();
    let (mut found, mut facts) = (Declarers::default(), facts.clone());
    let mut asked: indexmap::IndexSet<HostName> = indexmap::IndexSet::new();
    while !hosts.is_empty() {
        let evaluated = tokio::task::block_in_place(|| {
            states.evaluate(&hosts, &facts, &Default::default(), |evaluation| {
                declarers(evaluation, &states.kinds)
            })
        });
        let (mut again, earlier) = (Vec::new(), asked.len());
        for (host, (declarers, wanted)) in hosts.into_iter().zip(evaluated) {
            let can_learn = wanted.iter().any(|source| {
                asked
                    .get_index_of(source)
                    .is_none_or(|place| place >= earlier)
            });
            if aim == Leftovers::Prune && declarers.is_vague() && can_learn {
                asked.extend(wanted);
                again.push(host);
            } else {
                found.merge(declarers);
            }
        }
        for (host, gathered) in connections
            .facts(
                asked.iter().skip(earlier).cloned().collect(),
                &details_wanted(states.program.sources()),
            )
            .await
        {
            Arc::make_mut(&mut facts).extend(gathered.ok().map(|(gathered, _)| (host, gathered)));
        }
        hosts = again;
    }
    found
}

/// With the hosts whose facts were missing.
fn declarers(
    Evaluation {
        catalog,
        diagnostics,
        facts_wanted,
        ..
    }: Evaluation,
    kinds: &Kinds,
) -> (Declarers, Vec<HostName>) {
    let mut declarers = Declarers::of(&catalog, kinds);
    declarers.faulty = diagnostics
        .iter()
        .any(Diagnostic::is_error)
        .then_some(catalog.host);
    (declarers, facts_wanted)
}
