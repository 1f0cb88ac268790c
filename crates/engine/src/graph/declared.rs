//! The edges that users wrote, and what they name that is not there.

use foldhash::HashSet;
use kst_core::catalog::{Applicability, Declaration, DeclaredEdge, Ensure, Relation};
use kst_core::{Diagnostic, nearest};
use kst_resource::Attributes;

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
                let (first, then, relation) = match (edge.relation, graph[other].is_waiting()) {
                    // What is declared later converges later anyway.
                    (Relation::Before, true) => continue,
                    (Relation::RunBefore, true) => (other, node, Relation::Requires),
                    (Relation::Reference | Relation::Requires | Relation::Follows, _) => {
                        (other, node, edge.relation)
                    }
                    (Relation::Before | Relation::RunBefore, _) => (node, other, edge.relation),
                };
                let (from, to, edge) =
                    graph.oriented(first, then, Origin::Declared(relation), edge.span);
                graph.edges.add_edge(from, to, edge);
            }
        }
        add_triggers(graph, node);
        diagnostics.extend(missing_fields(graph, node));
    }
    add_possible_subscribers(graph);
}

/// The fields that a resource reads of others that do not have them, such as `stdout` of a probe of a path.
fn missing_fields(graph: &Graph, node: NodeId) -> impl Iterator<Item = Diagnostic> {
    graph[node].fields_read().filter_map(move |read| {
        let other = &graph[graph.find(&read.resource)?].declaration;
        let field = other
            .schema
            .field_named(&read.field)
            .filter(|field| !other.has_field(field))?;
        let own = other
            .schema
            .fields
            .iter()
            .filter(|field| other.has_field(field));
        let reader = &graph[node].declaration;
        let error = Diagnostic::error(format!("{} has no field `{}`", other.id, field.name))
            .label(reader.span, "read here")
            .label(
                other.span,
                format!("this has no `{}`", field.needs.join("` or `")),
            )
            .help(format!(
                "its fields are {}",
                Vec::from_iter(own.map(|field| field.name)).join(", ")
            ));
        Some(reader.traced(error))
    })
}

/// What the references in an attribute stand for.
fn sources(graph: &Graph, declaration: &Declaration, attribute: &str) -> Vec<NodeId> {
    let mut sources = Vec::new();
    if let Some(given) = declaration.attribute(attribute) {
        given.value.any(&mut |value| {
            sources.extend(
                value
                    .as_reference()
                    .and_then(|it| graph.expand(it))
                    .into_iter()
                    .flatten(),
            );
            false
        });
    }
    sources
}

/// A reaction must be on record before its cause, which may come before the probe that declares the subscriber.
fn add_possible_subscribers(graph: &mut Graph) {
    let mut found = Vec::new();
    for (name, host) in &graph.hosts {
        for declaration in host
            .catalog
            .declarations
            .iter()
            .filter(|it| it.applicability == Applicability::Possible)
        {
            for attribute in graph
                .kinds
                .links(&Attributes::new(declaration, name))
                .triggers
            {
                let near = sources(graph, declaration, attribute)
                    .into_iter()
                    .filter(|source| graph[*source].host == *name);
                found.extend(near.map(|source| (source, (declaration.id.clone(), attribute))));
            }
        }
    }
    for (source, subscriber) in found {
        graph
            .possible_subscribers
            .entry(source)
            .or_default()
            .push(subscriber);
    }
}

fn add_triggers(graph: &mut Graph, subscriber: NodeId) {
    let mut triggers = Vec::new();
    let is_present = |node: NodeId| graph[node].declaration.ensure == Ensure::Present;
    for &attribute in &graph[subscriber].links.triggers {
        // A removal can follow a change, but not another removal, which comes after it.
        let follows_changes = attribute == "run_on" && graph[subscriber].has_common_run_on();
        for source in sources(graph, &graph[subscriber].declaration, attribute) {
            if source != subscriber
                && (is_present(subscriber) || follows_changes && is_present(source))
            {
                triggers.push(Trigger {
                    source,
                    subscriber,
                    attribute,
                });
            }
        }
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
