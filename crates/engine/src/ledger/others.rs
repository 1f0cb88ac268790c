//! What the ledgers of a host say to a project about everything that is not its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use kst_core::AbsPath;
use kst_host::{FileKind, Op, Reach};
use kst_resource::{Kinds, Placed};
use kst_world::{
    AtLink, Failure, Fetched, HostConnection, Observation, Owner, PathClaim, Presence, Record,
    Role, Touched,
};

use super::Held;
use super::folder::Folder;
use super::format::{Contents, PathUse};
use super::holdings::all_of;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OtherLedgers {
    /// The project that asks.
    project: Option<Arc<str>>,
    /// The kinds that keep a record of their members.
    tree_kinds: Vec<&'static str>,
}

impl OtherLedgers {
    pub fn new(project: Option<&str>, kinds: &Kinds) -> Self {
        let schemas = kinds
            .schemas()
            .values()
            .filter(|schema| schema.records_members);
        Self {
            project: project.map(Arc::from),
            tree_kinds: schemas.map(|schema| schema.kind).collect(),
        }
    }
}

#[derive(Default)]
pub struct OtherClaims {
    /// All that other projects manage or rely on, as their ledgers spell it.
    pub(super) things: BTreeSet<String>,
    /// The paths among that, and the files of every CA that any project has had, the one that asks included.
    pub paths: Vec<PathClaim>,
}

impl Observation for OtherLedgers {
    type Output = OtherClaims;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<OtherClaims> {
        let mut answers = Vec::new();
        for question in batch {
            let own = Folder::of(connection, question.project.as_deref());
            answers.push(read(connection, &own, &question.tree_kinds).await);
        }
        Ok(answers)
    }

    /// Whoever has the lock is the only one to write a ledger.
    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

async fn read(
    connection: &HostConnection,
    own: &Folder,
    tree_kinds: &[&'static str],
) -> Result<OtherClaims, Failure> {
    let listing = connection.list(&own.0.join(".."), Reach::Children).await?;
    let directories = listing
        .into_iter()
        .filter(|listed| listed.stat.kind == FileKind::Directory);
    let folders: Vec<_> = directories.map(|listed| Folder(listed.path)).collect();
    let ledgers = try_join_all(folders.iter().map(|folder| folder.read(connection))).await?;
    let (mut claims, mut trees) = (OtherClaims::default(), Vec::new());
    for (folder, (contents, intents)) in folders.iter().zip(ledgers) {
        let mut contents = contents.unwrap_or_default();
        let intended: Vec<_> = intents
            .into_iter()
            .flat_map(|(_, intent)| intent.made)
            .collect();
        claims.paths.extend(
            contents
                .held
                .iter()
                .chain(&intended)
                .filter_map(Held::ca_file),
        );
        if folder != own {
            contents
                .claimed
                .extend(intended.into_iter().map(|held| held.thing));
            let owner = Owner::Project(contents.project.as_deref().map(Arc::from));
            claims.paths.extend(contents.path_claims(&owner));
            trees.extend(
                contents
                    .trees(tree_kinds)
                    .map(|(kind, root)| (kind, root, owner.clone())),
            );
            claims.things.extend(contents.claimed);
        }
    }
    let records: Vec<_> = trees
        .iter()
        .map(|(kind, root, _)| Placed::record(&connection.state_dir, kind, root))
        .collect();
    for ((_, root, owner), placed) in trees
        .into_iter()
        .zip(Record::fetch_sound(&records, connection).await?)
    {
        for path in placed?.iter().flat_map(Placed::paths) {
            let role = Role::Member {
                root: root.clone(),
                content: None,
            };
            claims.paths.push(PathClaim {
                at_link: AtLink::Stop,
                ..PathClaim::new(path.clone(), owner.clone(), role)
            });
        }
    }
    Ok(claims)
}

impl Contents {
    fn path_claims(&self, owner: &Owner) -> impl Iterator<Item = PathClaim> {
        self.claimed.iter().filter_map(move |thing| {
            let known = self.uses.as_ref().and_then(|uses| uses.get(thing));
            let (role, at_link) = match known {
                Some(PathUse::Read) => (Role::Used, AtLink::Follow),
                Some(PathUse::Link) => (Role::Whole, AtLink::Stop),
                Some(PathUse::Prefix) => (Role::Prefix, AtLink::Stop),
                Some(PathUse::Kept) | None => (Role::Part, AtLink::Follow),
                Some(PathUse::Data) => (Role::Data, AtLink::Follow),
            };
            let presence = if matches!(known, Some(PathUse::Kept | PathUse::Data)) {
                Presence::Kept
            } else {
                Presence::Wanted
            };
            Some(PathClaim {
                presence,
                at_link,
                ..PathClaim::new(AbsPath::new(thing).ok()?, owner.clone(), role)
            })
        })
    }

    /// The kind and directory of each resource that keeps a record of its members.
    fn trees(&self, kinds: &[&'static str]) -> impl Iterator<Item = (&'static str, AbsPath)> {
        self.declared.keys().filter_map(|id| {
            let (kind, name) = id.strip_suffix(']')?.split_once('[')?;
            Some((
                kinds.iter().copied().find(|known| *known == kind)?,
                AbsPath::new(name).ok()?,
            ))
        })
    }
}

/// States that are given a name leave their old claims behind, which would then keep their own files from a `purge`.
/// So a new project takes over the paths that it shares with the nameless ledger. If other nameless states do declare
/// them, their next run claims them again.
pub(super) async fn take_over(connection: &HostConnection, new: &Contents) -> Vec<Op> {
    let folder = Folder::of(connection, None);
    let Ok(Some(mut nameless)) = folder.contents().fetch_one(connection).await else {
        return Vec::new();
    };
    let created: BTreeSet<_> = new
        .held
        .iter()
        .filter(|held| held.stays.is_none())
        .map(|held| &held.thing)
        .collect();
    let before = nameless.claimed.len();
    for path in new
        .claimed
        .iter()
        .filter(|thing| thing.starts_with('/') && !created.contains(thing))
    {
        nameless.claimed.remove(path);
        nameless.claimed.remove(&all_of(path));
    }
    if nameless.claimed.len() == before {
        return Vec::new();
    }
    nameless
        .declared
        .retain(|id, _| !new.declared.contains_key(id));
    vec![
        folder.summary().remove(),
        folder.contents().write(&nameless),
    ]
}
