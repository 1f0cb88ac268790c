//! What a project has created and no longer declares, and how to remove each such thing.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::future::try_join_all;

use super::format::Contents;
use super::holdings::all_of;
use super::{Folder, Held};
use crate::base::{AbsPath, ResourceId};
use crate::catalog::{Declaration, Ensure};
use crate::graph::{Node, Workshop};
use crate::host::{Answer, Entry, FileKind, Op, Probe, Reach};
use crate::resource::{Change, Decision, Resource, WasDeclared};
use crate::value::Value;
use crate::world::{Failure, Halt, Site, View};

#[derive(Clone)]
pub struct Leftover {
    /// Among what the ledger holds.
    pub(super) place: usize,
    held: Held,
    /// Whether it is a path with nothing there.
    is_gone: bool,
    salt: String,
}

impl Leftover {
    /// A file of a certificate is reported as a file; all else as the resource that it was.
    pub fn id(&self) -> ResourceId {
        let Held { thing, by: (kind, name), removal, .. } = &self.held;
        match removal {
            Some(removal) => removal.id(),
            None if self.held.path().is_some() && name != thing => ResourceId::new("file", &**thing),
            None => ResourceId::new(&**kind, &**name),
        }
    }

    /// Whether the ledger must go on knowing it although a prune has passed it over.
    pub fn is_guarded(&self) -> bool {
        self.held.stays.is_some() && self.held.path().is_some() && !self.is_gone
    }

    /// Why it is never pruned, if it is not.
    pub fn stays(&self) -> Option<&str> {
        self.held.stays.as_deref().filter(|_| !self.is_gone)
    }

    fn was_declared(&self) -> Option<WasDeclared> {
        let (stated, salt) = (self.held.stated.clone()?, self.salt.clone());
        Some(Box::new(move |attribute: &str, value: &Value| stated.had(&salt, attribute, value)))
    }

    /// The resource that removes it.
    pub fn node(&self, shop: &Workshop) -> Result<Node, Failure> {
        match (&self.held.removal, self.held.path()) {
            (Some(removal), _) => {
                let mut declaration = shop.restate(removal)?;
                let resource = shop.build(&declaration)?;
                let resource = resource.for_pruning(self.was_declared()).unwrap_or(resource);
                declaration.attributes.extend(self.held.secret.then(|| shop.secret("value", "")));
                shop.node(declaration, resource)
            }
            (None, path) => {
                let path = path.ok_or_else(|| Failure::new(format!("the ledger cannot remove {}", self.id())))?;
                shop.node(Declaration { ensure: Ensure::Absent, ..shop.bare(self.id()) }, Box::new(Discard(path)))
            }
        }
    }
}

/// A file, a link or an empty directory.
struct Discard(AbsPath);

impl Resource for Discard {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let Some(stat) = view.entry(&self.0)?.stat else { return Ok(decision) };
        if stat.kind == FileKind::Directory && !view.walk(&self.0, Reach::Children)?.is_empty() {
            return Ok(Decision::spare_occupied_directory());
        }
        decision.change(Change::removed());
        decision.op(Op::Remove { path: self.0.clone() });
        Ok(decision)
    }
}

/// Latest first. `uncertain` holds the declared resources whose things cannot all be told.
pub(super) async fn find(
    site: &Site,
    own: &Folder,
    contents: &Contents,
    uncertain: HashSet<(String, String)>,
) -> Result<Vec<Leftover>, Failure> {
    let is_claimed = |claimed: &BTreeSet<String>, held: &Held| {
        claimed.contains(&held.thing) || held.part_of.iter().any(|whole| claimed.contains(&all_of(whole)))
    };
    let undeclared = contents.held.iter().enumerate().rev();
    let mut undeclared: Vec<_> =
        undeclared.filter(|(_, held)| !is_claimed(&contents.claimed, held) && !uncertain.contains(&held.by)).collect();
    if undeclared.is_empty() {
        return Ok(Vec::new());
    }
    let (mut claimed, mut guarded) = claims_of_others(site, own).await?;
    claimed.extend(contents.claimed.iter().cloned());
    guarded.extend(guarded_paths(contents));
    undeclared.retain(|(_, held)| !is_claimed(&claimed, held));

    // One file may go by several paths.
    let claimed_paths: Vec<_> = claimed.iter().filter_map(|claim| AbsPath::new(claim).ok()).collect();
    let own_paths = undeclared.iter().filter_map(|(_, held)| held.path());
    let found = look_up(site, claimed_paths.iter().chain(&guarded).cloned().chain(own_paths).collect()).await?;
    let real = |paths: &[AbsPath]| -> BTreeSet<AbsPath> {
        let entries = paths.iter().filter_map(|path| found.get(path)).flatten();
        entries.map(|entry| entry.path.clone()).chain(paths.iter().cloned()).collect()
    };
    let (claimed, guarded) = (real(&claimed_paths), real(&guarded));
    let leftover = |(place, held): (usize, &Held)| {
        let entry = held.path().and_then(|path| found.get(&path)?.first());
        let holds_any = |paths: &BTreeSet<AbsPath>, path: &AbsPath| {
            paths.contains(path) || paths.range::<[u8], _>(path.descendants().bounds()).next().is_some()
        };
        let is_needed = entry.is_some_and(|Entry { path, .. }| {
            holds_any(&claimed, path) || held.stays.is_none() && holds_any(&guarded, path)
        });
        let is_gone = entry.is_some_and(|entry| entry.stat.is_none());
        (!is_needed).then(|| Leftover { place, held: held.clone(), is_gone, salt: contents.salt.clone() })
    };
    Ok(undeclared.into_iter().filter_map(leftover).collect())
}

fn guarded_paths(contents: &Contents) -> impl Iterator<Item = AbsPath> {
    contents.held.iter().filter(|held| held.stays.is_some()).filter_map(Held::path)
}

/// What the host's other projects claim, and the files of the CAs that they have had.
async fn claims_of_others(site: &Site, own: &Folder) -> Result<(BTreeSet<String>, Vec<AbsPath>), Failure> {
    let listing = site.list(&own.0.join(".."), Reach::Children).await?;
    let folders = listing.into_iter().filter(|listed| listed.stat.kind == FileKind::Directory);
    let others: Vec<_> = folders.map(|listed| Folder(listed.path)).filter(|folder| folder != own).collect();
    let (mut claimed, mut guarded) = (BTreeSet::new(), Vec::new());
    for (contents, intents) in try_join_all(others.iter().map(|folder| folder.read(site))).await? {
        let contents = contents.unwrap_or_default();
        guarded.extend(guarded_paths(&contents));
        claimed.extend(contents.claimed);
        claimed.extend(intents.into_iter().flat_map(|(_, intent)| intent.made).map(|held| held.thing));
    }
    Ok((claimed, guarded))
}

/// For each path that can be looked at, its entry and those that its links lead to.
async fn look_up(site: &Site, paths: BTreeSet<AbsPath>) -> Result<HashMap<AbsPath, Vec<Entry>>, Failure> {
    let answers = site.host.probe(paths.iter().cloned().map(Probe::Stat).collect()).await?;
    let entries = |(path, answer)| if let Ok(Answer::Entries(entries)) = answer { Some((path, entries)) } else { None };
    Ok(paths.into_iter().zip(answers).filter_map(entries).collect())
}
