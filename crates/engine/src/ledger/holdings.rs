//! What the resources of a host hold and claim, in the ledger's terms.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;
use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_host::Op;
use kst_resource::{Claim, ContentId, Decision, Prunable, Removal, Thing, has_secret_names};
use kst_world::{AtLink, Halt, Owner, PathClaim, Presence, Role, View};

use super::Held;
use super::format::{Intent, PathUse};
use crate::graph::{Graph, HostGraph, Node, NodeId};

/// How many of the contents that kst has written to a path it remembers.
const MOST_WRITTEN: usize = 8;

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
        real: None,
        written: Vec::new(),
    }
}

/// Those that its kind names, in their order, and then the other paths that it manages.
pub(super) fn holdings(node: &Node) -> impl Iterator<Item = (&Thing, Held)> {
    let named = node.links.holdings.iter().map(
        |Prunable {
             thing,
             part_of,
             removal,
         }| {
            let held = Held {
                part_of: part_of.iter().map(Thing::to_string).collect(),
                ..held(node, thing)
            };
            let held = match removal {
                Removal::By(removal) => Held {
                    removal: Some(removal.clone()),
                    ..held
                },
                Removal::Refused(reason) => Held {
                    stays: Some((*reason).into()),
                    ..held
                },
            };
            (thing, held)
        },
    );
    let managed = node
        .links
        .things
        .iter()
        .filter(|link| matches!(link.claim, Claim::Owns | Claim::Shares(_) | Claim::Holds));
    let paths = managed.map(|link| &link.thing).filter(|thing| {
        matches!(thing, Thing::Path(_))
            && node
                .links
                .holdings
                .iter()
                .all(|named| named.thing != **thing)
    });
    // A later run would print them as leftovers, and would no longer know the secret.
    let is_public = !has_secret_names(&node.declaration);
    named
        .chain(paths.map(|thing| (thing, held(node, thing))))
        .filter(move |_| is_public)
}

#[derive(Clone)]
pub enum Made {
    Created(Box<Held>),
    /// New content for a real path, which the project may or may not have created.
    Rewritten(AbsPath, ContentId),
}

impl Extend<Made> for Intent {
    fn extend<I: IntoIterator<Item = Made>>(&mut self, made: I) {
        for made in made {
            match made {
                Made::Created(held) => self.made.push(*held),
                Made::Rewritten(path, content) => self.rewritten.push((path, content)),
            }
        }
    }
}

/// What a decision brings into being or writes anew, of all that its resource holds.
pub fn made_by(view: &View, node: &Node, decision: &Decision) -> Result<Vec<Made>, Halt> {
    let mut made = Vec::new();
    if node.declaration.ensure == Ensure::Absent {
        return Ok(made);
    }
    let says_created = decision
        .changes
        .iter()
        .any(|change| change.attribute == "ensure" && change.from == "absent".into());
    let ops: Vec<_> = decision
        .actions
        .iter()
        .map(|action| action.file_ops())
        .collect();
    for (place, (thing, mut held)) in holdings(node).enumerate() {
        let is_created = match (thing, &decision.made) {
            (Thing::Path(path), _) => {
                let mut own = ops
                    .iter()
                    .flat_map(|ops| ops.iter())
                    .filter(|op| op.path() == Some(path));
                let Some(op) = own.rfind(|op| {
                    matches!(
                        op,
                        Op::Write { .. } | Op::MakeDir { .. } | Op::Symlink { .. }
                    )
                }) else {
                    continue;
                };
                let (entry, content) = (view.entry(path)?, ContentId::left_by(op));
                if entry.stat.is_some() {
                    made.extend(content.map(|content| Made::Rewritten(entry.path, content)));
                    continue;
                }
                held.note_written(content);
                true
            }
            (Thing::Named(..), Some(places)) => places.contains(&place),
            (Thing::Named(..), None) => says_created,
        };
        if is_created {
            held.real = held.locate(view)?;
            made.push(Made::Created(Box::new(held)));
        }
    }
    Ok(made)
}

/// How the project uses each of its paths, where it does not simply manage it.
pub(super) fn uses(paths: &[PathClaim]) -> BTreeMap<String, PathUse> {
    let mut uses = BTreeMap::new();
    for claim in paths
        .iter()
        .filter(|claim| claim.presence != Presence::Absent)
    {
        let own = match (&claim.role, &claim.at_link) {
            (Role::Used, _) => Some(PathUse::Read),
            (Role::Prefix, _) => Some(PathUse::Prefix),
            (Role::Data, _) => Some(PathUse::Data),
            (_, AtLink::Follow) => (claim.presence == Presence::Kept).then_some(PathUse::Kept),
            _ => Some(PathUse::Link),
        };
        let known = uses.entry(claim.path.to_string()).or_insert(own);
        if matches!(known, Some(PathUse::Read | PathUse::Data)) && own != Some(PathUse::Read)
            || own.is_none()
        {
            *known = own;
        }
    }
    uses.into_iter()
        .filter_map(|(path, own)| Some((path, own?)))
        .collect()
}

pub(super) fn claims(graph: &Graph, host: &HostGraph, paths: &[PathClaim]) -> BTreeSet<String> {
    let kept = paths
        .iter()
        .filter(|claim| claim.presence != Presence::Absent);
    let mut claims: BTreeSet<_> = kept.map(|claim| claim.path.to_string()).collect();
    for Node {
        declaration, links, ..
    } in host.order.iter().map(|node| &graph[*node])
    {
        // What is being removed keeps nothing in place but what its removal needs.
        let keeps = declaration.ensure == Ensure::Present || declaration.when != Value::Bool(true);
        for link in links
            .things
            .iter()
            .filter(|link| keeps || link.claim == Claim::Uses)
        {
            let thing = link.thing.to_string();
            claims.extend((link.claim == Claim::Owns).then(|| all_of(&thing)));
            claims.insert(thing);
        }
        if keeps {
            claims.extend(
                links
                    .holdings
                    .iter()
                    .map(|holding| holding.thing.to_string()),
            );
        }
    }
    claims
}

/// The resources that may hold more than their links tell: some attribute is secret, or known only later.
pub(super) fn uncertain(graph: &Graph, host: &HostGraph) -> HashSet<(String, String)> {
    let nodes = host.order.iter().map(|node| &graph[*node]);
    nodes
        .filter(|node| !node.awaited.is_empty() || node.declaration.holds_secret())
        .map(kind_and_name)
        .collect()
}

impl Held {
    pub(super) fn path(&self) -> Option<AbsPath> {
        AbsPath::new(&self.thing).ok()
    }

    /// Its path, or for an edit that of its file.
    pub(super) fn file(&self) -> Option<AbsPath> {
        self.path()
            .or_else(|| AbsPath::new(self.removal.as_ref()?.attributes.get("path")?.as_str()?).ok())
    }

    /// Where [`Self::file`] leads now. An edit goes through a symlink at its path; a path stands for the link itself.
    pub(super) fn locate(&self, view: &View) -> Result<Option<AbsPath>, Halt> {
        let Some(file) = self.file() else {
            return Ok(None);
        };
        let entry = if self.path().is_some() {
            view.entry(&file)
        } else {
            view.resolve(&file).map(|it| it.target)
        };
        match entry {
            Err(Halt::Need) => Err(Halt::Need),
            entry => Ok(Some(entry.map_or(file, |entry| entry.path))),
        }
    }

    pub(super) fn note_written(&mut self, content: Option<ContentId>) {
        self.written
            .retain(|earlier| Some(earlier) != content.as_ref());
        self.written.extend(content);
        self.written
            .drain(..self.written.len().saturating_sub(MOST_WRITTEN));
    }

    pub(super) fn ca_file(&self) -> Option<PathClaim> {
        self.stays.as_ref()?;
        let path = self.path()?;
        Some(PathClaim::new(
            self.real.clone().unwrap_or(path),
            Owner::Ca,
            Role::Part,
        ))
    }

    /// Its name if its file is spelt in another way.
    pub(super) fn respelt(&self, file: &AbsPath) -> Option<String> {
        Some(format!(
            "{}{file}",
            self.thing.strip_suffix(&self.file()?.to_string())?
        ))
    }

    /// A file is known by where it is. Two other things of one name, such as a label in two clusters, differ in what
    /// removes them.
    fn identity(&self) -> (String, String) {
        let mut selector = BTreeMap::new();
        if self.path().is_none()
            && let Some(removal) = &self.removal
        {
            // A package may be named by its resource or by an attribute.
            let attributes = removal.attributes.iter();
            selector.extend(
                attributes.filter(|(name, _)| !["package", "path"].contains(&name.as_str())),
            );
        }
        let thing = self
            .real
            .as_ref()
            .and_then(|real| self.respelt(real))
            .unwrap_or_else(|| self.thing.clone());
        (thing, serde_json::to_string(&selector).unwrap_or_default())
    }
}

/// What is held after a run: what the states only rely on, what they declare in their order, and the rest.
pub(super) fn carry_over(
    view: &View,
    (graph, host): (&Graph, &HostGraph),
    claimed: &BTreeSet<String>,
    met: impl Fn(NodeId) -> bool,
    known: impl Iterator<Item = Held>,
) -> Result<Vec<Held>, Halt> {
    let mut known: Vec<_> = known.collect();
    let mut own: Vec<_> = Vec::new();
    for &node in &host.order {
        let first = own.len();
        own.extend(holdings(&graph[node]).map(|(_, held)| (node, held)));
        // A service rests on its file.
        own[first..].sort_by_key(|(_, held)| held.removal.is_some());
    }
    // Of all that the states hold, only a CA's files can be new to the ledger here.
    let is_empty = known.is_empty();
    own.retain(|(_, held)| !is_empty || held.stays.is_some());
    let unplaced = known
        .iter_mut()
        .filter(|held| held.real.is_none())
        .chain(own.iter_mut().map(|(_, held)| held));
    let located: Vec<_> = unplaced
        .map(|held| held.locate(view).map(|real| held.real = real))
        .collect();
    located.into_iter().collect::<Result<(), _>>()?;

    let mut known: IndexMap<_, _> = known
        .into_iter()
        .map(|held| (held.identity(), Some(held)))
        .collect();
    let (mut declared, mut is_complete) = (IndexMap::new(), true);
    for (node, mut now) in own {
        let (identity, is_present) = (
            now.identity(),
            graph[node].declaration.ensure == Ensure::Present,
        );
        let then = known
            .get_mut(&identity)
            .and_then(Option::take)
            .or_else(|| declared.get(&identity).cloned());
        // A CA is on record even if it was only adopted, so that no tree takes it along.
        let is_kept_safe = is_present && now.stays.is_some() && now.path().is_some();
        let held = match then {
            _ if !is_present && met(node) => continue,
            Some(then) if then.stays.is_some() && then.path().is_some() => then,
            Some(then) => {
                now.written = then.written;
                if now.written.is_empty() && met(node) && decides_content(&graph[node], &now) {
                    match now
                        .real
                        .as_ref()
                        .map_or(Ok(None), |real| ContentId::at(view, real))
                    {
                        Err(Halt::Need) => is_complete = false,
                        content => now.note_written(content.unwrap_or_default()),
                    }
                }
                now
            }
            None if is_kept_safe => now,
            None => continue,
        };
        declared.insert(identity, held);
    }
    if !is_complete {
        return Err(Halt::Need);
    }
    let (needed, rest): (Vec<_>, Vec<_>) = known
        .into_values()
        .flatten()
        .partition(|held| claimed.contains(&held.thing));
    Ok(needed
        .into_iter()
        .chain(declared.into_values())
        .chain(rest)
        .collect())
}

/// Whether what is at the path is what the resource would write, once it is met.
fn decides_content(node: &Node, held: &Held) -> bool {
    let Some(path) = held.path().map(Thing::Path) else {
        return false;
    };
    node.links
        .things
        .iter()
        .any(|link| link.thing == path && matches!(link.claim, Claim::Owns | Claim::Shares(_)))
}
