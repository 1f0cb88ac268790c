//! What a project has created and no longer declares, and how to remove each such thing.

use std::collections::{BTreeSet, HashSet};

use kst_core::catalog::{Declaration, Ensure};
use kst_core::value::Value;
use kst_core::{AbsPath, ResourceId};
use kst_host::{FileKind, Op, Reach};
use kst_resource::{Change, ContentId, Decision, Kinds, Resource, WasDeclared};
use kst_world::{Failure, Halt, Index, Owner, PathClaim, Place, Presence, Role, View};

use super::format::Contents;
use super::holdings::all_of;
use super::{Held, OtherLedgers};
use crate::graph::{Node, NodeBuilder};

const CHANGED: &str = "it has changed since kst made it";
const MOVED: &str = "its path no longer leads to where kst made it";

#[derive(Clone)]
pub struct Leftover {
    /// Among what the ledger holds.
    pub(super) place: usize,
    pub(super) held: Held,
    /// Whether it is a path with nothing there.
    is_gone: bool,
    /// Why its kind must not be left to remove it.
    obstacle: Option<&'static str>,
    salt: String,
}

impl Leftover {
    /// A file of a certificate is reported as a file; all else as the resource that it was.
    pub fn id(&self) -> ResourceId {
        let Held {
            thing,
            by: (kind, name),
            removal,
            ..
        } = &self.held;
        match removal {
            Some(removal) => removal.id(),
            None if self.held.path().is_some() && name != thing => ResourceId::new(
                if ["dir", "link"].contains(&kind.as_str()) {
                    kind
                } else {
                    "file"
                },
                &**thing,
            ),
            None => ResourceId::new(&**kind, &**name),
        }
    }

    pub fn declared_by(&self) -> ResourceId {
        ResourceId::new(&*self.held.by.0, &*self.held.by.1)
    }

    /// Whether the ledger must go on knowing it although a prune has passed it over.
    pub fn is_guarded(&self) -> bool {
        self.held.stays.is_some() && self.held.path().is_some() && !self.is_gone
    }

    /// Why it is not pruned, if it is not.
    pub fn stays(&self) -> Option<&str> {
        if self.is_gone {
            None
        } else {
            self.held.stays.as_deref().or(self.obstacle)
        }
    }

    fn was_declared(&self) -> Option<WasDeclared> {
        let (stated, salt) = (self.held.stated.clone()?, self.salt.clone());
        Some(Box::new(move |attribute: &str, value: &Value| {
            stated.had(&salt, attribute, value)
        }))
    }

    /// The resource that removes it.
    pub fn node(&self, builder: &NodeBuilder) -> Result<Node, Failure> {
        match (&self.held.removal, self.held.path()) {
            (Some(removal), _) => {
                let mut declaration = builder.restate(removal)?;
                let resource = builder.build(&declaration)?;
                let resource = resource
                    .for_pruning(self.was_declared())
                    .unwrap_or(resource);
                declaration
                    .attributes
                    .extend(self.held.secret.then(|| builder.secret("value", "")));
                builder.node(declaration, resource)
            }
            (None, path) => {
                let path = path.ok_or_else(|| {
                    Failure::new(format!("the ledger cannot remove {}", self.id()))
                })?;
                let discard = Discard {
                    real: self.held.real.clone().unwrap_or(path),
                    written: self.held.written.clone(),
                };
                builder.node(
                    Declaration {
                        ensure: Ensure::Absent,
                        ..builder.bare(self.id())?
                    },
                    Box::new(discard),
                )
            }
        }
    }
}

/// A file, a link or an empty directory.
struct Discard {
    real: AbsPath,
    written: Vec<ContentId>,
}

impl Resource for Discard {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let (content, entry) = (ContentId::at(view, &self.real), view.entry(&self.real)?);
        let Some(stat) = entry.stat else {
            return Ok(decision);
        };
        let is_directory = stat.kind == FileKind::Directory;
        decision.passed_over = if entry.path != self.real {
            Some(MOVED)
        } else if self.written.is_empty() {
            (!is_directory).then_some("kst has no record of what it wrote there")
        } else {
            content?
                .is_none_or(|content| !self.written.contains(&content))
                .then_some(CHANGED)
        };
        if decision.passed_over.is_none() && view.aside().mounts()?.is_point(&self.real) {
            decision.passed_over = Some("something is mounted there");
        }
        if decision.passed_over.is_some() {
            return Ok(decision);
        }
        if is_directory && !view.walk(&self.real, Reach::Children)?.is_empty() {
            return Ok(Decision::spare_occupied_directory());
        }
        decision.change(Change::removed());
        decision.op(Op::Remove {
            path: self.real.clone(),
        });
        Ok(decision)
    }
}

fn is_claimed(claimed: &BTreeSet<String>, held: &Held) -> bool {
    claimed.contains(&held.thing)
        || held
            .part_of
            .iter()
            .any(|whole| claimed.contains(&all_of(whole)))
}

/// What the states do not name, latest first. `uncertain` holds the resources whose things cannot all be told.
pub(super) fn undeclared<'a>(
    contents: &'a Contents,
    uncertain: &HashSet<(String, String)>,
) -> impl Iterator<Item = (usize, &'a Held)> {
    let held = contents.held.iter().enumerate().rev();
    held.filter(|(_, held)| !is_claimed(&contents.claimed, held) && !uncertain.contains(&held.by))
}

/// Those of the `undeclared` that nobody claims by any path. `own` are the claims of the states, with their members.
pub(super) fn find(
    view: &View,
    kinds: &Kinds,
    contents: &Contents,
    undeclared: &[(usize, &Held)],
    own: &[PathClaim],
) -> Result<Vec<Leftover>, Halt> {
    let located: Vec<_> = undeclared
        .iter()
        .map(|(_, held)| held.locate(view))
        .collect();
    let others = view.observe(OtherLedgers::new(contents.project.as_deref(), kinds))?;
    let paths = own
        .iter()
        .chain(&others.paths)
        .filter(|claim| claim.presence != Presence::Absent);
    let claims = Claims {
        paths: view.resolve_claims(paths.cloned().collect())?,
        things: [&contents.claimed, &others.things],
    };
    let mut leftovers = Vec::new();
    for (&(place, held), now) in undeclared.iter().zip(located) {
        let now = now?;
        if claims.keep(held) {
            continue;
        }
        let mut leftover = Leftover {
            place,
            held: held.clone(),
            is_gone: false,
            obstacle: None,
            salt: contents.salt.clone(),
        };
        match (&held.real, &held.removal) {
            (Some(real), None) if held.real != now => leftover.held.thing = real.to_string(),
            (Some(_), Some(_)) if held.real != now => leftover.obstacle = Some(MOVED),
            _ => {}
        }
        leftovers.push(leftover);
    }
    let examined: Vec<_> = leftovers
        .iter()
        .map(|leftover| examine(view, &leftover.held))
        .collect();
    let mut changed = HashSet::new();
    for (leftover, examined) in leftovers.iter_mut().zip(examined) {
        match examined? {
            Examined::Gone => leftover.is_gone = true,
            Examined::Changed => {
                _ = changed.insert((leftover.held.by.clone(), leftover.held.thing.clone()))
            }
            Examined::AsMade => {}
        }
    }
    // A kind removes its resource's files along with it, and does not ask whether they have changed.
    for Leftover { held, obstacle, .. } in leftovers
        .iter_mut()
        .filter(|leftover| leftover.held.removal.is_some())
    {
        let mut files = held.part_of.iter().chain([&held.thing]);
        if files.any(|file| changed.contains(&(held.by.clone(), file.clone()))) {
            obstacle.get_or_insert(CHANGED);
        }
    }
    Ok(leftovers)
}

enum Examined {
    Gone,
    Changed,
    AsMade,
}

fn examine(view: &View, held: &Held) -> Result<Examined, Halt> {
    let Some(real) = held.path().and(held.real.as_ref()) else {
        return Ok(Examined::AsMade);
    };
    match (ContentId::at(view, real), view.entry(real)) {
        (Err(Halt::Need), _) | (_, Err(Halt::Need)) => Err(Halt::Need),
        (_, Ok(entry)) if entry.stat.is_none() => Ok(Examined::Gone),
        (Ok(Some(content)), _) if held.written.contains(&content) => Ok(Examined::AsMade),
        _ if held.written.is_empty() => Ok(Examined::AsMade),
        _ => Ok(Examined::Changed),
    }
}

/// Of the states and of all other projects.
struct Claims<'a> {
    paths: Index,
    things: [&'a BTreeSet<String>; 2],
}

impl Claims<'_> {
    fn name(&self, thing: &str) -> bool {
        self.things.iter().any(|things| things.contains(thing))
    }

    fn keep(&self, held: &Held) -> bool {
        if self.things.iter().any(|things| is_claimed(things, held)) {
            return true;
        }
        let Some(real) = &held.real else { return false };
        if held.path().is_some() {
            let counts = |place: Place| place.claim.owner != Owner::Ca || held.stays.is_none();
            return self
                .paths
                .at(real)
                .chain(self.paths.below(real))
                .any(counts);
        }
        // An edit stays if it is declared by another path to its file, or if that file is now declared whole.
        let (file, mut spellings) = (held.file(), BTreeSet::new());
        for Place {
            claim,
            is_on_the_way,
            ..
        } in self.paths.at(real)
        {
            if matches!(claim.role, Role::Member { .. }) {
                return true;
            } else if !is_on_the_way && Some(&claim.path) != file.as_ref() {
                spellings.insert(&claim.path);
            }
        }
        let own = file.map(|file| file.to_string()).unwrap_or_default();
        spellings.into_iter().any(|spelling| {
            let wholes = held
                .part_of
                .iter()
                .filter_map(|whole| whole.strip_suffix(&own));
            wholes
                .map(|whole| all_of(&format!("{whole}{spelling}")))
                .chain(held.respelt(spelling))
                .any(|it| self.name(&it))
        })
    }
}
