//! Which resources of a host manage which things, and where two of them would fight.

use std::collections::{BTreeMap, HashMap};

use super::Node;
use crate::base::{AbsPath, Diagnostic, Span};
use crate::catalog::Ensure;
use crate::resource::{Claim, Link, Thing};
use crate::value::Value;
use crate::world::Management;

#[derive(Debug, Clone, Copy)]
pub(super) struct Claimant {
    /// Of the resource, in source order.
    pub position: usize,
    /// Of the link, among the resource's.
    pub link: usize,
    /// Whether it leaves the content of the thing open to others.
    partial: bool,
    /// Whether it brings the thing into being.
    wants: bool,
}

#[derive(Default)]
pub(super) struct Claims {
    paths: BTreeMap<AbsPath, Vec<Claimant>>,
    named: HashMap<Thing, Vec<Claimant>>,
}

pub(super) fn span(node: &Node, link: &Link) -> Span {
    let attribute = link.attribute.and_then(|name| node.declaration.attribute(name));
    attribute.map_or(node.declaration.span, |attribute| attribute.span)
}

impl Claims {
    pub fn gather(nodes: &[Node], diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut claims = Self::default();
        // For each thing, its first claim and its first claim to be more than a contributor: enough to find any fight.
        let mut rivals: HashMap<&Thing, Vec<(&Node, &Link)>> = HashMap::new();
        for (position, node) in nodes.iter().enumerate() {
            for (index, link) in node.links.things.iter().enumerate().filter(|(_, link)| link.claim != Claim::Uses) {
                let claimants = match &link.thing {
                    Thing::Path(path) => claims.paths.entry(path.clone()).or_default(),
                    named => claims.named.entry(named.clone()).or_default(),
                };
                let present = node.declaration.ensure == Ensure::Present;
                let partial =
                    matches!(link.claim, Claim::Contributes | Claim::Makes) || link.claim == Claim::Holds && present;
                let wants = present && link.claim != Claim::Makes && node.declaration.when != Value::Bool(false);
                claimants.push(Claimant { position, link: index, partial, wants });
                if node.declaration.when == Value::Bool(false) {
                    continue;
                }
                let rivals = rivals.entry(&link.thing).or_default();
                match rivals.iter().find(|rival| fight(**rival, (node, link))) {
                    Some(rival) => diagnostics.push(conflict(*rival, (node, link))),
                    None if rivals.iter().all(|(other, rival)| {
                        rival.claim != link.claim || other.declaration.ensure != node.declaration.ensure
                    }) =>
                    {
                        rivals.push((node, link))
                    }
                    None => {}
                }
            }
        }
        claims
    }

    pub fn on(&self, thing: &Thing) -> &[Claimant] {
        match thing {
            Thing::Path(path) => self.on_path(path),
            named => self.named.get(named).map_or(&[], Vec::as_slice),
        }
    }

    pub fn on_path(&self, path: &AbsPath) -> &[Claimant] {
        self.paths.get(path).map_or(&[], Vec::as_slice)
    }

    /// Those of the nearest managed directory above a path, with that directory.
    pub fn above(&self, path: &AbsPath) -> Option<(&AbsPath, &Vec<Claimant>)> {
        path.ancestor_keys().find_map(|directory| self.paths.get_key_value(directory))
    }

    pub fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        let below = self.paths.range::<[u8], _>(directory.descendants().bounds());
        below
            .filter(|(_, claimants)| claimants.iter().any(|claimant| claimant.wants))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn management(&self, path: &AbsPath, asker: usize) -> Management {
        let by_another = |claimants: &[Claimant]| claimants.iter().any(|claimant| claimant.position != asker);
        if self.on_path(path).iter().any(|claimant| claimant.position != asker && !claimant.partial) {
            Management::Itself
        } else if by_another(self.on_path(path)) {
            Management::Partly
        } else if self.paths.range::<[u8], _>(path.descendants().bounds()).any(|(_, claimants)| by_another(claimants)) {
            Management::Below
        } else {
            Management::None
        }
    }
}

fn fight((first, first_link): (&Node, &Link), (second, second_link): (&Node, &Link)) -> bool {
    let ensure = (first.declaration.ensure, second.declaration.ensure);
    match (&first_link.claim, &second_link.claim) {
        (Claim::Contributes, Claim::Contributes) | (Claim::Makes, _) | (_, Claim::Makes) => false,
        // What is being removed has no parts left to argue over.
        (Claim::Contributes, _) | (_, Claim::Contributes) if ensure == (Ensure::Absent, Ensure::Absent) => false,
        (Claim::Holds, Claim::Contributes) => ensure.0 == Ensure::Absent,
        (Claim::Contributes, Claim::Holds) => ensure.1 == Ensure::Absent,
        (Claim::Shares(one), Claim::Shares(other)) => one != other,
        _ => true,
    }
}

fn conflict((first, first_link): (&Node, &Link), (second, second_link): (&Node, &Link)) -> Diagnostic {
    let thing = &second_link.thing;
    let edits = first_link.claim == Claim::Contributes || second_link.claim == Claim::Contributes;
    let (message, help) = if std::ptr::eq(first, second) {
        (format!("{} names {thing} twice", first.id()), "give each attribute a path of its own")
    } else if edits {
        let help = "each run would undo the other's work: put the edit into the whole content, or manage only the permissions there";
        (format!("{} and {} both change {thing}", first.id(), second.id()), help)
    } else {
        (
            format!("{} and {} both manage {thing}", first.id(), second.id()),
            "keep one of them, or point one at something else",
        )
    };
    let error = Diagnostic::error(message).label(span(second, second_link), "claimed again here");
    second.declaration.traced(error.label(span(first, first_link), "first claimed here").help(help))
}
