//! The steps of a rollback as nodes, so that the engine plans, verifies and records them like any others.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::catalog::{Attribute, DeclaredEdge, Ensure, Relation};
use kst_core::value::Value;
use kst_core::{AbsPath, ResourceId, ResourceRef};
use kst_resource::{Claim, Resource};
use kst_world::Failure;

use super::format::{Shape, Showing};
use super::restore::{LaterChanges, Rerun, RestoreMark, RestoreObject, RestorePair, RestorePath};
use super::undoing::{InverseCommand, MarkUndo, ObjectUndo, Restoration, Resumption};
use super::{RunDirectory, Undoing};
use crate::graph::{Node, NodeBuilder};

const TRIGGERS: [&str; 2] = ["restart_on", "reload_on"];

impl Undoing {
    pub fn nodes(
        &self,
        builder: &NodeBuilder,
        place: &RunDirectory,
        later: LaterChanges,
    ) -> Result<Vec<Node>, Failure> {
        let ids = self
            .paths
            .iter()
            .map(|restoration| (&restoration.path, restoration.id()))
            .collect();
        let marks = self
            .marks
            .iter()
            .map(|mark| mark_node(builder, mark, later));
        let stops = self.stops.iter().map(|stop| builder.restated(stop));
        let paired: HashMap<_, _> = self
            .paths
            .iter()
            .filter_map(|it| Some((it.partner.as_ref()?, it)))
            .collect();
        let paths = self
            .paths
            .iter()
            .map(|it| path_node(builder, (it, paired.get(&it.path).copied()), place, later));
        let inverses = self
            .inverses
            .iter()
            .map(|inverse| inverse_node(builder, inverse));
        let commands = self.commands.iter().map(|command| {
            builder.node(
                builder.bare(ResourceId::new("exec", &*command.purpose))?,
                Box::new(Rerun(command.clone())),
            )
        });
        let services = self
            .resumptions
            .iter()
            .map(|resumption| service_node(builder, resumption, &ids));
        let objects = |absent: bool| {
            let chosen = self
                .objects
                .iter()
                .filter(move |it| it.resource.absent == absent);
            chosen.map(|object| object_node(builder, object, later))
        };
        objects(false)
            .chain(marks)
            .chain(objects(true))
            .chain(inverses)
            .chain(stops)
            .chain(paths)
            .chain(commands)
            .chain(services)
            .collect()
    }
}

fn object_node(
    builder: &NodeBuilder,
    undo: &ObjectUndo,
    later: LaterChanges,
) -> Result<Node, Failure> {
    let restate = |stored| {
        let mut declaration = builder.restate(stored)?;
        for attribute in &mut declaration.attributes {
            if undo.secret && matches!(attribute.name, "manifest" | "arguments") {
                attribute.value = attribute.value.clone().into_secret();
            }
        }
        Ok::<_, Failure>(declaration)
    };
    let declaration = restate(&undo.resource)?;
    let object = RestoreObject {
        before: builder.build(&declaration)?,
        left: builder.build(&restate(&undo.left)?)?,
        later,
    };
    builder.node(declaration, Box::new(object))
}

fn mark_node(builder: &NodeBuilder, undo: &MarkUndo, later: LaterChanges) -> Result<Node, Failure> {
    let mut declaration = builder.restate(&undo.resource)?;
    if undo.secret && declaration.attribute("value").is_none() {
        declaration.attributes.push(builder.secret("value", ""));
    }
    if undo.secret_names {
        declaration
            .attributes
            .push(builder.secret("key", &undo.resource.name));
        declaration.id.name = Value::HIDDEN.into();
    }
    for attribute in &mut declaration.attributes {
        let is_secret = if attribute.name == "value" {
            undo.secret
        } else {
            undo.secret_names
        };
        if is_secret {
            attribute.value = attribute.value.clone().into_secret();
        }
    }
    let mark = RestoreMark {
        mark: builder.build(&declaration)?,
        left: undo.left.clone(),
        later,
    };
    builder.node(declaration, Box::new(mark))
}

fn inverse_node(
    builder: &NodeBuilder,
    InverseCommand {
        command,
        secret_names,
    }: &InverseCommand,
) -> Result<Node, Failure> {
    let mut declaration = builder.bare(ResourceId::new(
        "exec",
        if *secret_names {
            Value::HIDDEN
        } else {
            &command.purpose
        },
    ))?;
    declaration
        .attributes
        .extend(secret_names.then(|| builder.secret("command", "")));
    builder.node(declaration, Box::new(Rerun(command.clone())))
}

fn path_node(
    builder: &NodeBuilder,
    (restoration, partner): (&Restoration, Option<&Restoration>),
    place: &RunDirectory,
    later: LaterChanges,
) -> Result<Node, Failure> {
    let mut declaration = builder.bare(restoration.id())?;
    if restoration.before.shape == Shape::Nothing {
        declaration.ensure = Ensure::Absent;
    }
    let is_secret =
        restoration.exposure == Showing::Secret && restoration.before.content().is_some();
    declaration
        .attributes
        .extend(is_secret.then(|| builder.secret("content", "")));
    declaration.attributes.extend(
        restoration
            .alias
            .map(|_| builder.secret("path", &restoration.path.to_string())),
    );
    let restore = |restoration: &Restoration| RestorePath {
        restoration: restoration.clone(),
        place: place.clone(),
        later,
    };
    let resource: Box<dyn Resource> = match partner {
        Some(partner) => Box::new(RestorePair {
            own: restore(restoration),
            partner: restore(partner),
        }),
        None => Box::new(restore(restoration)),
    };
    let mut node = builder.node(declaration, resource)?;
    // With this link the engine notes that the file holds a secret again.
    node.links
        .by_name(Claim::Holds, is_secret.then(|| restoration.path.clone()));
    Ok(node)
}

fn service_node(
    builder: &NodeBuilder,
    undo: &Resumption,
    ids: &HashMap<&AbsPath, ResourceId>,
) -> Result<Node, Failure> {
    let (mut declaration, span) = (builder.restate(&undo.resource)?, builder.span);
    let triggers: Vec<_> = TRIGGERS
        .into_iter()
        .filter_map(|name| Some((name, undo.triggers.get(name)?)))
        .collect();
    for (name, paths) in &triggers {
        let sources = paths.iter().filter_map(|path| ids.get(path));
        let sources: Vec<_> = sources
            .map(|id| ResourceRef {
                id: id.clone(),
                host: builder.host.clone(),
            })
            .collect();
        let value = sources
            .iter()
            .map(|source| Value::Ref(Arc::new(source.clone())))
            .collect();
        declaration.attributes.push(Attribute { name, value, span });
        declaration
            .edges
            .extend(sources.into_iter().map(|other| DeclaredEdge {
                relation: Relation::Reference,
                other,
                span,
            }));
    }
    let resource = builder.build(&declaration)?;
    let mut node = builder.node(declaration, resource)?;
    triggers
        .into_iter()
        .for_each(|(name, _)| node.links.reacts_to(name));
    Ok(node)
}
