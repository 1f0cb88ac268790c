//! From a run's entries to the steps that take it back.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{AbsPath, ResourceId};
use kst_resource::{Attributes, Footprint, StoredDeclaration, Undo, UndoCommand};

use super::format::{Entry, PathChange, Shape, Showing, Snapshot, UNSEEN};
use crate::graph::{Graph, NodeId};

/// The fields are in the order in which a rollback acts.
#[derive(Default)]
pub struct Undoing {
    /// Those that are to go are removed after the marks.
    pub(super) objects: Vec<ObjectUndo>,
    pub(super) marks: Vec<MarkUndo>,
    pub(super) inverses: Vec<InverseCommand>,
    pub(super) stops: Vec<StoredDeclaration>,
    /// What is to go, deepest first; then what is to come back, parents first.
    pub(super) paths: Vec<Restoration>,
    pub(super) commands: Vec<UndoCommand>,
    pub(super) resumptions: Vec<Resumption>,
    /// What stays as the run left it, each with the reason.
    pub lasting: Vec<(ResourceId, String)>,
    /// The same for files, which a rollback is expected to bring back.
    pub lost: Vec<(ResourceId, String)>,
}

pub(super) struct ObjectUndo {
    pub resource: StoredDeclaration,
    pub left: StoredDeclaration,
    pub secret: bool,
}

pub(super) struct MarkUndo {
    pub resource: StoredDeclaration,
    pub left: Option<String>,
    pub secret: bool,
    pub secret_names: bool,
}

pub(super) struct InverseCommand {
    pub command: UndoCommand,
    pub secret_names: bool,
}

#[derive(Clone)]
pub(super) struct Restoration {
    pub path: AbsPath,
    pub before: Snapshot,
    saved: bool,
    /// All that the run can have left there, wherever it stopped.
    pub left: Vec<Snapshot>,
    pub exposure: Showing,
    /// A number that stands for a path which is secret.
    pub alias: Option<usize>,
    /// Of a key, its certificate or public half, and the other way round.
    pub partner: Option<AbsPath>,
}

pub(super) struct Resumption {
    pub resource: StoredDeclaration,
    /// For `restart_on` and `reload_on`, the paths to react to.
    pub triggers: BTreeMap<String, BTreeSet<AbsPath>>,
}

impl Undoing {
    pub fn of<'a>(entries: impl Iterator<Item = &'a Entry> + Clone) -> Self {
        let mut undoing = Self::default();
        undoing.fold_paths(entries.clone());
        let restored: BTreeSet<_> = undoing
            .paths
            .iter()
            .map(|restoration| restoration.path.clone())
            .collect();
        let (mut commands, mut resumptions) = (IndexMap::new(), IndexMap::new());
        let mut objects = IndexMap::new();
        for entry @ &Entry { secret_names, .. } in entries {
            for undo in entry.undo.iter().cloned() {
                match undo {
                    Undo::Object {
                        resource: None,
                        left,
                        ..
                    } => {
                        undoing
                            .lasting
                            .push((left.id(), "what is in it would go with it".into()));
                    }
                    Undo::Object {
                        resource: Some(resource),
                        left,
                        secret,
                    } => {
                        let undo = ObjectUndo {
                            resource,
                            left: left.clone(),
                            secret,
                        };
                        objects.entry(left.id()).or_insert(undo).left = left.clone();
                    }
                    Undo::Mark {
                        resource,
                        left,
                        secret,
                    } => undoing.marks.push(MarkUndo {
                        resource,
                        left,
                        secret,
                        secret_names,
                    }),
                    Undo::Revert(command) => undoing.inverses.push(InverseCommand {
                        command,
                        secret_names,
                    }),
                    Undo::Lasting { resource, reason } => {
                        undoing.lasting.push((resource.id(), reason))
                    }
                    Undo::Stop { resource } => undoing.stops.push(resource),
                    Undo::Command(command) => {
                        _ = commands.entry(command.purpose.clone()).or_insert(command)
                    }
                    Undo::Resume { resource, trigger } => {
                        // Its own entry comes after those that it reacts to, and gives it its place in the order.
                        let earlier = resumptions.shift_remove(&resource.name);
                        let mut resumption = Resumption::joining(earlier, resource);
                        let sources =
                            Some(sources(entry, &restored)).filter(|sources| !sources.is_empty());
                        if let Some((trigger, sources)) = trigger.zip(sources) {
                            resumption
                                .triggers
                                .entry(trigger)
                                .or_default()
                                .extend(sources);
                        }
                        resumptions.insert(resumption.resource.name.clone(), resumption);
                    }
                }
            }
            if let Some(reason) = &entry.lasting {
                let list = if reason == UNSEEN {
                    &mut undoing.lost
                } else {
                    &mut undoing.lasting
                };
                list.extend(
                    entry
                        .resources
                        .iter()
                        .map(|resource| (resource.id(), reason.clone())),
                );
            }
        }
        let mut told = HashSet::new();
        undoing
            .lasting
            .retain(|lasting| told.insert(lasting.clone()));
        undoing.objects = objects.into_values().rev().collect();
        undoing.marks.reverse();
        undoing.inverses.reverse();
        undoing.stops.reverse();
        undoing.commands = commands.into_values().rev().collect();
        undoing.resumptions = resumptions
            .into_values()
            .filter(Resumption::has_work)
            .collect();
        undoing
    }

    fn fold_paths<'a>(&mut self, entries: impl Iterator<Item = &'a Entry>) {
        let (mut paths, mut aliases) = (BTreeMap::new(), 1..);
        for entry in entries {
            for (place, change) in entry.paths.iter().enumerate() {
                let restoration = paths
                    .entry(&change.path)
                    .or_insert_with(|| Restoration::starting(change));
                restoration.add(change, entry.exposure);
                let partner = if change.joins_next {
                    entry.paths.get(place + 1)
                } else {
                    entry.paths[..place]
                        .last()
                        .filter(|earlier| earlier.joins_next)
                };
                restoration.partner = partner
                    .map(|partner| partner.path.clone())
                    .or(restoration.partner.take());
                if entry.secret_names && restoration.alias.is_none() {
                    restoration.alias = aliases.next();
                }
            }
        }
        let mut returning = Vec::new();
        for restoration in paths.into_values().filter(Restoration::has_work) {
            match &restoration.before.shape {
                Shape::Nothing => self.paths.push(restoration),
                Shape::Special if restoration.loses_content() => {
                    self.lost.push((
                        restoration.id(),
                        "it was a device, a socket or a pipe".into(),
                    ));
                }
                Shape::File { .. } if restoration.loses_content() && !restoration.saved => {
                    let reason = "its old content was too large to keep, or unreadable";
                    self.lost.push((restoration.id(), reason.into()));
                }
                _ => returning.push(restoration),
            }
        }
        self.paths.reverse();
        self.paths.extend(returning);
    }
}

/// The paths whose return is a reason to react to this entry.
fn sources(entry: &Entry, restored: &BTreeSet<AbsPath>) -> BTreeSet<AbsPath> {
    // It only passed on that a file which another resource writes had changed.
    let only_relayed = entry.lasting.is_none()
        && entry
            .undo
            .iter()
            .all(|undo| matches!(undo, Undo::Resume { .. }));
    match entry.paths.as_slice() {
        [] if only_relayed => restored.clone(),
        own => own
            .iter()
            .map(|change| &change.path)
            .filter(|path| restored.contains(*path))
            .cloned()
            .collect(),
    }
}

impl Restoration {
    fn starting(change: &PathChange) -> Self {
        let PathChange {
            path,
            before,
            saved,
            ..
        } = change.clone();
        Self {
            path,
            before,
            saved,
            left: Vec::new(),
            exposure: Showing::Diffs,
            alias: None,
            partner: None,
        }
    }

    fn add(&mut self, change: &PathChange, exposure: Showing) {
        // So far only its permissions changed, for which its content was not looked at.
        let unread = Shape::File { sha256: None };
        if change.before.content().is_some() && self.before.shape == unread && !self.loses_content()
        {
            self.saved = change.saved;
            for snapshot in self.left.iter_mut().chain([&mut self.before]) {
                snapshot.shape = change.before.shape.clone();
            }
        }
        let shape = match self.left.last() {
            Some(earlier) if change.before.shape == unread && change.after.shape == unread => {
                earlier.shape.clone()
            }
            _ => change.after.shape.clone(),
        };
        self.left.push(Snapshot {
            shape,
            ..change.after.clone()
        });
        self.exposure = self.exposure.max(exposure);
    }

    fn has_work(&self) -> bool {
        self.left.iter().any(|left| !self.before.describes(left))
    }

    pub fn loses_content(&self) -> bool {
        self.left.iter().any(|left| left.shape != self.before.shape)
    }

    pub fn id(&self) -> ResourceId {
        let mut shapes = [&self.before]
            .into_iter()
            .chain(&self.left)
            .map(|snapshot| &snapshot.shape);
        let kind = match shapes.find(|shape| **shape != Shape::Nothing) {
            Some(Shape::Directory) => "dir",
            Some(Shape::Link { .. }) => "link",
            _ => "file",
        };
        let name = self.alias.map_or_else(
            || self.path.to_string(),
            |alias| format!("{} {alias}", Value::HIDDEN),
        );
        ResourceId::new(kind, name)
    }
}

impl Resumption {
    /// What the earlier says goes: it is nearer to how things were.
    fn joining(earlier: Option<Self>, mut resource: StoredDeclaration) -> Self {
        let Some(earlier) = earlier else {
            return Self {
                resource,
                triggers: BTreeMap::new(),
            };
        };
        resource.attributes.extend(earlier.resource.attributes);
        Self {
            resource,
            triggers: earlier.triggers,
        }
    }

    fn has_work(&self) -> bool {
        !self.triggers.is_empty()
            || self
                .resource
                .attributes
                .keys()
                .any(|attribute| attribute != "scope")
    }
}

/// The services of the same host that react to a change of `source`, and so must react to its undoing.
pub fn reactions(graph: &Graph, source: NodeId) -> Vec<Undo> {
    let mut undo = Vec::new();
    for trigger in graph
        .subscribers(source)
        .iter()
        .filter(|it| graph[it.subscriber].host == graph[source].host)
    {
        let subscriber = &graph[trigger.subscriber];
        if &*subscriber.id().kind == "service" {
            let named = StoredDeclaration::removal(
                &Attributes::new(&subscriber.declaration, &subscriber.host),
                &["scope"],
            );
            let resource = named.map(|named| StoredDeclaration {
                absent: false,
                ..named
            });
            undo.extend(resource.map(|resource| Undo::Resume {
                resource,
                trigger: Some(trigger.attribute.into()),
            }));
        } else if subscriber.kind.footprint == Footprint::Bounded {
            undo.extend(reactions(graph, trigger.subscriber));
        }
    }
    undo
}
