//! Evaluating hosts again once their probes have answered.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::HostName;
use kst_core::catalog::Answers;
use kst_engine::graph::Graph;

use crate::cli::compile::{AnswersByHost, FactsByHost, States};

/// As [`kst_engine::Surroundings::evaluate_again`].
pub fn evaluate_again(
    states: &States,
    facts: &Arc<FactsByHost>,
    graph: &Graph,
    hosts: &[HostName],
    answers: Answers,
) -> (Graph, HashMap<HostName, String>) {
    let all: Vec<_> = graph.hosts.keys().cloned().collect();
    let mut known: AnswersByHost = graph
        .hosts
        .iter()
        .map(|(name, host)| (name.clone(), host.catalog.answers.clone()))
        .collect();
    let (answers, mut refused) = (Arc::new(answers), HashMap::new());
    for host in hosts {
        // A graph may start with answers from before this run.
        let earlier = &graph.hosts[host].catalog.answers;
        let has_all = earlier.keys().all(|field| answers.contains_key(field));
        let joined = || {
            Arc::new(
                earlier
                    .iter()
                    .chain(&*answers)
                    .map(|(field, value)| (field.clone(), value.clone()))
                    .collect(),
            )
        };
        known.insert(
            host.clone(),
            if has_all { answers.clone() } else { joined() },
        );
    }
    loop {
        let compiled = states.compile(&all, facts, &known);
        let open = || hosts.iter().filter(|host| !refused.contains_key(*host));
        let own_mistake = |host: &HostName| match (
            compiled.mistakes.get(host),
            compiled.lacking.get(host),
        ) {
            (Some(error), _) => Some(states.program.sources().describe(error)),
            (None, Some(wanted)) => Some(format!(
                "a probe cannot choose whose facts are read; read those of {} outside its block",
                wanted.first()?
            )),
            (None, None) => None,
        };
        let mut faulty: Vec<_> = open()
            .filter_map(|host| Some((host.clone(), own_mistake(host)?)))
            .collect();
        // A mistake of the graph, such as a cycle, belongs to no single host.
        if let Some(error) = compiled
            .diagnostics
            .iter()
            .find(|it| it.is_error() && faulty.is_empty())
        {
            faulty.extend(
                open().map(|host| (host.clone(), states.program.sources().describe(error))),
            );
        }
        if faulty.is_empty() {
            return (compiled.graph, refused);
        }
        for (host, reason) in faulty {
            known.insert(host.clone(), graph.hosts[&host].catalog.answers.clone());
            refused.insert(host, reason);
        }
    }
}
