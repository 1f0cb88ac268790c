//! The edges that users wrote, and what they name that is not there.

use foldhash::HashSet;
use kst_core::catalog::{DeclaredEdge, Ensure, Relation};
use kst_core::{Diagnostic, nearest};

use super::{Graph, NodeId, Origin, Trigger};

/// Looking for a near name reads every name; past this many mistakes it is not worth the time.
const MOST_SUGGESTIONS: usize = 100;

pub(super) fn add(graph: &mut Graph, diagnostics: &mut Vec<Diagnostic>) {
    let mut missing = 0;
    for node in graph.nodes() {
        let declaration = graph[node].declaration.clone();
        let mut seen = HashSet::default();
        for edge in declaration
            .edges
            .iter()
            .filter(|edge| seen.insert((edge.relation, &edge.other)))
        {
            let Some(others) = graph.expand(&edge.other) else {
                if graph
                    .hosts
                    .get(&edge.other.host)
                    .is_some_and(|host| !host.catalog.incomplete)
                {
                    missing += 1;
                    let help = (missing <= MOST_SUGGESTIONS)
                        .then(|| suggestion(graph, edge))
                        .flatten();
                    diagnostics.push(not_declared(graph, node, edge, help));
                }
                continue;
            };
            // A state's resources may name the state: that cannot mean themselves.
            let whole_state = graph.find(&edge.other).is_none();
            for other in others
                .into_iter()
                .filter(|other| !(whole_state && *other == node))
            {
                let (first, then) = match edge.relation {
                    Relation::Reference | Relation::Requires => (other, node),
                    Relation::Before | Relation::RunBefore => (node, other),
                };
                let (from, to, edge) =
                    graph.oriented(first, then, Origin::Declared(edge.relation), edge.span);
                graph.edges.add_edge(from, to, edge);
            }
        }
        if declaration.ensure == Ensure::Present {
            add_triggers(graph, node);
        }
    }
}

fn add_triggers(graph: &mut Graph, subscriber: NodeId) {
    let mut triggers = Vec::new();
    for &attribute in &graph[subscriber].links.triggers {
        let Some(given) = graph[subscriber].declaration.attribute(attribute) else {
            continue;
        };
        given.value.any(&mut |value| {
            let sources = value
                .as_reference()
                .and_then(|reference| graph.expand(reference))
                .unwrap_or_default();
            triggers.extend(
                sources
                    .into_iter()
                    .filter(|source| *source != subscriber)
                    .map(|source| Trigger {
                        source,
                        subscriber,
                        attribute,
                    }),
            );
            false
        });
    }
    for trigger in triggers {
        graph
            .by_source
            .entry(trigger.source)
            .or_default()
            .push(trigger);
        graph
            .by_subscriber
            .entry(subscriber)
            .or_default()
            .push(trigger);
    }
}

fn not_declared(
    graph: &Graph,
    node: NodeId,
    edge: &DeclaredEdge,
    help: Option<String>,
) -> Diagnostic {
    let (id, host) = (&edge.other.id, &edge.other.host);
    let place = if *host == graph[node].host {
        String::new()
    } else {
        format!(" on {host}")
    };
    let help = help.unwrap_or_else(|| {
        format!(
            "declare `{} {:?} {{ … }}`{place}, or remove the reference",
            id.kind, id.name
        )
    });
    let error = Diagnostic::error(format!("{id} is not declared{place}"))
        .label(edge.span, "referred to here");
    graph[node].declaration.traced(error.help(help))
}

fn suggestion(graph: &Graph, edge: &DeclaredEdge) -> Option<String> {
    let (id, host) = (&edge.other.id, graph.hosts.get(&edge.other.host)?);
    let declared = || {
        host.catalog
            .declarations
            .iter()
            .map(|declaration| &declaration.id)
            .chain(host.catalog.instances.keys())
    };
    let elsewhere = graph
        .hosts
        .iter()
        .find(|(_, other)| other.positions.contains_key(id));
    if let Some((other, _)) = elsewhere {
        return Some(format!(
            "it is declared on {other}: write `{}[{:?}] at \"{other}\"`",
            id.kind, id.name
        ));
    }
    let (kind, name) = match declared().find(|other| other.name == id.name) {
        Some(other) => (&other.kind, &*id.name),
        None => (
            &id.kind,
            nearest(
                &id.name,
                declared()
                    .filter(|other| other.kind == id.kind)
                    .map(|other| &*other.name),
            )?,
        ),
    };
    Some(format!("did you mean `{kind}[{name:?}]`?"))
}
