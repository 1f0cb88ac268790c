//! Splitting the targets of a rolling run.

use std::collections::BTreeSet;
use std::str::FromStr;

use indexmap::IndexSet;
use kst_core::{Diagnostic, HostName};

use crate::graph::Graph;

/// A number of hosts, or a part of all targets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Hosts(usize),
    Percent(u8),
}

impl Share {
    /// Rounded down.
    pub fn of(self, targets: usize) -> usize {
        match self {
            Self::Hosts(hosts) => hosts,
            Self::Percent(percent) => targets * usize::from(percent) / 100,
        }
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|percent| *percent <= 100)
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Hosts),
        };
        share.ok_or("give a number of hosts, such as 5, or a percentage, such as 25%")
    }
}

/// Hosts that others depend on go first; otherwise the order is kept.
pub fn arrange(
    graph: &Graph,
    targets: &[HostName],
    size: Option<Share>,
) -> Result<Vec<Vec<HostName>>, Diagnostic> {
    let Some(size) = size.map(|share| share.of(targets.len()).max(1)) else {
        return Ok(vec![targets.to_vec()]);
    };
    let targets: IndexSet<_> = targets.iter().collect();
    let crossings = || {
        let edges = graph
            .nodes()
            .flat_map(|from| graph.later(from).map(move |(to, edge)| (from, to, edge)));
        edges
            .filter(|(from, to, _)| graph[*from].host != graph[*to].host)
            .filter_map(|step @ (from, to, _)| {
                Some((
                    targets.get_index_of(&graph[from].host)?,
                    targets.get_index_of(&graph[to].host)?,
                    step,
                ))
            })
    };
    let order = dependencies_first(
        targets.len(),
        crossings().map(|(first, then, _)| (first, then)).collect(),
    );
    let batch_of = |host: usize| order.get_index_of(&host).map(|place| place / size);
    if let Some((_, _, (from, to, edge))) =
        crossings().find(|(first, then, _)| batch_of(*first) > batch_of(*then))
    {
        let (first, then) = (graph[from].reference(), graph[to].reference());
        let error = Diagnostic::error(format!(
            "{} would wait for {}, which is in a later batch",
            then.host, first.host
        ));
        return Err(error.label(edge.span, edge.describe(&first.to_string(), &then.to_string())).help(
            "these hosts depend on each other: use a `--batch` that holds them all, or `at_once` in the states",
        ));
    }
    let order: Vec<_> = order
        .into_iter()
        .map(|host| targets[host].clone())
        .collect();
    Ok(order.chunks(size).map(<[_]>::to_vec).collect())
}

fn dependencies_first(hosts: usize, edges: BTreeSet<(usize, usize)>) -> IndexSet<usize> {
    let mut waiting = vec![0; hosts];
    edges.iter().for_each(|(_, then)| waiting[*then] += 1);
    let mut ready: BTreeSet<_> = (0..hosts).filter(|host| waiting[*host] == 0).collect();
    let (mut order, mut rest) = (IndexSet::new(), 0..hosts);
    // Hosts that depend on each other never become ready; they follow in their given order.
    while let Some(host) = ready
        .pop_first()
        .or_else(|| rest.find(|host| !order.contains(host)))
    {
        if order.insert(host) {
            for &(_, then) in edges.range((host, 0)..(host + 1, 0)) {
                waiting[then] -= 1;
                ready.extend((waiting[then] == 0).then_some(then));
            }
        }
    }
    order
}
