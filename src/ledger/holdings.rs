//! What the resources of a host hold and claim, in the ledger's terms.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;

use super::Held;
use crate::base::AbsPath;
use crate::catalog::Ensure;
use crate::graph::{Graph, HostGraph, Node, NodeId};
use crate::host::Op;
use crate::resource::{Claim, Decision, Holding, Removal, Thing, has_secret_names};
use crate::value::Value;
use crate::world::{Halt, View};

/// The claim of one who decides everything about a thing, and so about each of its parts.
pub(super) fn all_of(thing: &str) -> String {
    format!("all of {thing}")
}

/// As in [`Held::by`].
fn kind_and_name(node: &Node) -> (String, String) {
    (node.id().kind.to_string(), node.id().name.to_string())
}

fn held(node: &Node, thing: &Thing) -> Held {
    Held {
        thing: thing.to_string(),
        by: kind_and_name(node),
        part_of: Vec::new(),
        removal: None,
        stays: None,
        secret: node.declaration.holds_secret(),
        stated: None,
    }
}

/// Those that its kind names, in their order, and then the other paths that it manages.
fn holdings(node: &Node) -> impl Iterator<Item = (&Thing, Held)> {
    let named = node.links.holdings.iter().map(|Holding { thing, part_of, removal }| {
        let held = Held { part_of: part_of.iter().map(Thing::to_string).collect(), ..held(node, thing) };
        let held = match removal {
            Removal::By(removal) => Held { removal: Some(removal.clone()), ..held },
            Removal::Refused(reason) => Held { stays: Some((*reason).into()), ..held },
        };
        (thing, held)
    });
    let managed =
        node.links.things.iter().filter(|link| matches!(link.claim, Claim::Owns | Claim::Shares(_) | Claim::Holds));
    let paths = managed.map(|link| &link.thing).filter(|thing| {
        matches!(thing, Thing::Path(_)) && node.links.holdings.iter().all(|named| named.thing != **thing)
    });
    // A later run would print them as leftovers, and would no longer know the secret.
    let is_public = !has_secret_names(&node.declaration);
    named.chain(paths.map(|thing| (thing, held(node, thing)))).filter(move |_| is_public)
}

/// What a decision brings into being, of all that its resource holds.
pub fn made_by(view: &View, node: &Node, decision: &Decision) -> Result<Vec<Held>, Halt> {
    let says_created =
        decision.changes.iter().any(|change| change.attribute == "ensure" && change.from == "absent".into());
    let creates = |path: &AbsPath| {
        let creating = |op: &Op| op.path() == Some(path) && !matches!(op, Op::Remove { .. } | Op::RemoveTree { .. });
        decision.actions.iter().any(|action| action.file_ops().iter().any(creating))
    };
    let mut made = Vec::new();
    for (place, (thing, held)) in holdings(node).enumerate().filter(|_| node.declaration.ensure == Ensure::Present) {
        let is_made = match (thing, &decision.made) {
            (Thing::Path(path), _) => creates(path) && view.entry(path)?.stat.is_none(),
            (Thing::Named(..), Some(places)) => places.contains(&place),
            (Thing::Named(..), None) => says_created,
        };
        made.extend(is_made.then_some(held));
    }
    Ok(made)
}

pub(super) fn claims(graph: &Graph, host: &HostGraph) -> BTreeSet<String> {
    let mut claims = BTreeSet::new();
    for Node { declaration, links, .. } in host.order.iter().map(|node| &graph[*node]) {
        // What is being removed keeps nothing in place but what its removal needs.
        let keeps = declaration.ensure == Ensure::Present || declaration.when != Value::Bool(true);
        for link in links.things.iter().filter(|link| keeps || link.claim == Claim::Uses) {
            let thing = link.thing.to_string();
            claims.extend((link.claim == Claim::Owns).then(|| all_of(&thing)));
            claims.insert(thing);
        }
        claims.extend(links.holdings.iter().filter(|_| keeps).map(|holding| holding.thing.to_string()));
    }
    claims
}

/// The resources that may hold more than their links tell: some attribute is secret, or known only later.
pub(super) fn uncertain(graph: &Graph, host: &HostGraph) -> HashSet<(String, String)> {
    let nodes = host.order.iter().map(|node| &graph[*node]);
    nodes.filter(|node| !node.awaited.is_empty() || node.declaration.holds_secret()).map(kind_and_name).collect()
}

impl Held {
    pub(super) fn path(&self) -> Option<AbsPath> {
        AbsPath::new(&self.thing).ok()
    }

    /// Two things of one name, such as a label in two clusters, differ in what removes them.
    fn identity(&self) -> (String, String) {
        let way = self.removal.as_ref().filter(|_| self.path().is_none()).map(|removal| &removal.attributes);
        // A package may be named by its resource or by this attribute.
        let way: BTreeMap<_, _> = way.into_iter().flatten().filter(|(name, _)| *name != "package").collect();
        (self.thing.clone(), serde_json::to_string(&way).unwrap_or_default())
    }
}

/// What is held after a run: what the states only rely on, what they declare in their order, and the rest.
pub(super) fn carry_over(
    (graph, host): (&Graph, &HostGraph),
    claimed: &BTreeSet<String>,
    met: impl Fn(NodeId) -> bool,
    known: impl Iterator<Item = Held>,
) -> Vec<Held> {
    let mut known: IndexMap<_, _> = known.map(|held| (held.identity(), Some(held))).collect();
    let mut declared = IndexMap::new();
    for &node in &host.order {
        let is_present = graph[node].declaration.ensure == Ensure::Present;
        let mut own: Vec<_> = holdings(&graph[node]).map(|(_, held)| held).collect();
        // A service rests on its file.
        own.sort_by_key(|held| held.removal.is_some());
        for now in own {
            let identity = now.identity();
            let then = known.get_mut(&identity).and_then(Option::take).or_else(|| declared.get(&identity).cloned());
            // A CA is on record even if it was only adopted, so that no tree takes it along.
            let is_kept_safe = is_present && now.stays.is_some() && now.path().is_some();
            let held = match then {
                _ if !is_present && met(node) => None,
                Some(then) if then.stays.is_some() && then.path().is_some() => Some(then),
                then => (then.is_some() || is_kept_safe).then_some(now),
            };
            declared.extend(held.map(|held| (identity, held)));
        }
    }
    let (needed, rest): (Vec<_>, Vec<_>) =
        known.into_values().flatten().partition(|held| claimed.contains(&held.thing));
    needed.into_iter().chain(declared.into_values()).chain(rest).collect()
}
