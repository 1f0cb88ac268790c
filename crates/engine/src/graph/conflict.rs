//! Where two resources of a host manage one thing in ways that conflict.

use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_core::{AbsPath, Diagnostic};
use kst_resource::{Claim, Link, Thing};

use super::Node;
use super::claims::{Claimant, Claims};

/// One side of a conflict.
#[derive(Clone, Copy)]
struct Side<'a> {
    node: &'a Node,
    link: &'a Link,
}

impl Side<'_> {
    fn claim(&self) -> (&Claim, Ensure) {
        (&self.link.claim, self.node.declaration.ensure)
    }
}

/// One error for each claim that is at odds with an earlier one, in source order.
pub(super) fn report(nodes: &[Node], claims: &Claims) -> impl Iterator<Item = Diagnostic> {
    let mut errors = Vec::new();
    for claimants in claims.by_thing().filter(|claimants| claimants.len() > 1) {
        // The first of each sort of claim is enough to find any conflict.
        let mut earlier_sides: Vec<Side> = Vec::new();
        for &Claimant { position, link, .. } in claimants {
            let side = Side {
                node: &nodes[position],
                link: &nodes[position].links.things[link],
            };
            if side.node.declaration.when == Value::Bool(false) {
                continue;
            }
            if let Some(earlier) = earlier_sides
                .iter()
                .find(|earlier| conflicts(**earlier, side))
            {
                errors.push(((position, link), describe(*earlier, side)));
            } else if earlier_sides
                .iter()
                .all(|earlier| earlier.claim() != side.claim())
            {
                earlier_sides.push(side);
            }
        }
    }
    errors.sort_by_key(|(place, _)| *place);
    errors.into_iter().map(|(_, error)| error)
}

impl Node {
    /// Whether the two would be refused if they spelt their paths alike.
    pub fn would_conflict(&self, own: &AbsPath, other: &Self, theirs: &AbsPath) -> bool {
        match (self.side_on(own), other.side_on(theirs)) {
            (Some(one), Some(other)) => conflicts(one, other),
            _ => false,
        }
    }

    fn side_on(&self, path: &AbsPath) -> Option<Side<'_>> {
        if self.declaration.when == Value::Bool(false) {
            return None;
        }
        let link = self.links.things.iter().find(|link| {
            link.claim != Claim::Uses && matches!(&link.thing, Thing::Path(own) if own == path)
        })?;
        Some(Side { node: self, link })
    }
}

fn conflicts(first: Side, second: Side) -> bool {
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

fn describe(first: Side, second: Side) -> Diagnostic {
    let (one, other, thing) = (first.node.id(), second.node.id(), &second.link.thing);
    let is_secret = [first, second]
        .iter()
        .any(|side| side.node.names_in_secret(thing));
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
        .any(|side| side.link.claim == Claim::Contributes)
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
