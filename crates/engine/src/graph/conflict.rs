//! Where two resources of a host would fight over one thing.

use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_core::{AbsPath, Diagnostic};
use kst_resource::{Claim, Link, Thing};

use super::Node;
use super::claims::{Claimant, Claims};

/// One side of a conflict.
#[derive(Clone, Copy)]
struct Party<'a> {
    node: &'a Node,
    link: &'a Link,
}

impl Party<'_> {
    fn stance(&self) -> (&Claim, Ensure) {
        (&self.link.claim, self.node.declaration.ensure)
    }
}

/// One error for each claim that is at odds with an earlier one, in source order.
pub(super) fn report(nodes: &[Node], claims: &Claims) -> impl Iterator<Item = Diagnostic> {
    let mut errors = Vec::new();
    for claimants in claims.by_thing().filter(|claimants| claimants.len() > 1) {
        // The first of each stance is enough to find any fight.
        let mut rivals: Vec<Party> = Vec::new();
        for &Claimant { position, link, .. } in claimants {
            let party = Party {
                node: &nodes[position],
                link: &nodes[position].links.things[link],
            };
            if party.node.declaration.when == Value::Bool(false) {
                continue;
            }
            if let Some(rival) = rivals.iter().find(|rival| fight(**rival, party)) {
                errors.push(((position, link), describe(*rival, party)));
            } else if rivals.iter().all(|rival| rival.stance() != party.stance()) {
                rivals.push(party);
            }
        }
    }
    errors.sort_by_key(|(place, _)| *place);
    errors.into_iter().map(|(_, error)| error)
}

pub(super) fn on_paths(one: (&Node, &AbsPath), other: (&Node, &AbsPath)) -> bool {
    fn party<'a>((node, path): (&'a Node, &AbsPath)) -> Option<Party<'a>> {
        let is_on_path = |link: &&Link| matches!(&link.thing, Thing::Path(own) if own == path);
        let link = node
            .links
            .things
            .iter()
            .filter(is_on_path)
            .find(|link| link.claim != Claim::Uses)?;
        (node.declaration.when != Value::Bool(false)).then_some(Party { node, link })
    }
    party(one)
        .zip(party(other))
        .is_some_and(|(one, other)| fight(one, other))
}

fn fight(first: Party, second: Party) -> bool {
    let ensure = (
        first.node.declaration.ensure,
        second.node.declaration.ensure,
    );
    match (&first.link.claim, &second.link.claim) {
        (Claim::Contributes, Claim::Contributes) | (Claim::Makes, _) | (_, Claim::Makes) => false,
        // What is being removed has no parts left to argue over.
        (Claim::Contributes, _) | (_, Claim::Contributes)
            if ensure == (Ensure::Absent, Ensure::Absent) =>
        {
            false
        }
        (Claim::Holds, Claim::Contributes) => ensure.0 == Ensure::Absent,
        (Claim::Contributes, Claim::Holds) => ensure.1 == Ensure::Absent,
        (Claim::Shares(one), Claim::Shares(other)) => one != other,
        _ => true,
    }
}

fn describe(first: Party, second: Party) -> Diagnostic {
    let (one, other, thing) = (first.node.id(), second.node.id(), &second.link.thing);
    let is_secret = [first, second]
        .iter()
        .any(|party| party.node.names_in_secret(thing));
    let thing = if is_secret {
        Value::HIDDEN.to_owned()
    } else {
        thing.to_string()
    };
    let (message, help) = if one == other {
        (
            format!("{one} names {thing} twice"),
            "give each attribute a path of its own",
        )
    } else if [first, second]
        .iter()
        .any(|party| party.link.claim == Claim::Contributes)
    {
        let help = "each run would undo the other's work: put the edit into the whole content, or manage only the \
                    permissions there";
        (format!("{one} and {other} both change {thing}"), help)
    } else {
        (
            format!("{one} and {other} both manage {thing}"),
            "keep one of them, or point one at something else",
        )
    };
    let error = Diagnostic::error(message)
        .label(second.node.span_of(second.link), "claimed again here")
        .label(first.node.span_of(first.link), "first claimed here");
    second.node.declaration.traced(error.help(help))
}
