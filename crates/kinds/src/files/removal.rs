//! Taking out of a directory what a `tree` or an `archive` put there, and nothing else.

use std::collections::HashSet;

use kst_core::AbsPath;
use kst_host::{FileKind, Listed, Op, Reach};
use kst_resource::{Change, Decision, Resource};
use kst_resource::{Placed, PlacedContents};
use kst_system::controller::{Body, Member};
use kst_world::{Action, Halt, Owner, OwnersBelow, Role, View};

use super::directory;
use super::listing::TreeListing;
use super::mirror::Mirror;
use super::recursion::{self, MOST_WARNINGS};
use super::summary::{ChangeSummary, entry_removed};

pub struct Removal<'a> {
    pub view: &'a View<'a>,
    pub found_tree: &'a TreeListing<'a>,
    pub owners: &'a OwnersBelow<'a>,
    pub placed: &'a Placed,
    /// With these, a file that has changed since it was placed stays.
    pub contents: &'a PlacedContents,
}

impl Removal<'_> {
    /// Removes the files among `paths`, and the directories that this leaves empty. Returns what stays and is still ours.
    pub fn remove<'p>(
        &self,
        paths: &[&'p AbsPath],
        (summary, decision): (&mut ChangeSummary, &mut Decision),
    ) -> Result<Vec<&'p AbsPath>, Halt> {
        let mut paths: Vec<_> = paths
            .iter()
            .filter_map(|path| Some((*path, self.found_tree.at(path)?)))
            .collect();
        paths.sort_unstable_by(|(one, _), (other, _)| other.cmp(one));
        paths.dedup_by_key(|(path, _)| *path);
        let list = |found: &Listed| {
            (found.stat.kind == FileKind::Directory)
                .then(|| self.view.walk(&found.path, Reach::Children))
        };
        let listings: Vec<_> = paths.iter().map(|(_, found)| list(found)).collect();
        let (mut gone, mut staying) = (HashSet::new(), Vec::new());
        for ((path, found), children) in paths.into_iter().zip(listings) {
            if self.contents.has_changed(found) {
                decision.warn(format!(
                    "{path} stays, since it has changed since kst put it there"
                ));
                continue;
            }
            let ours = match children.transpose()? {
                Some(children) => {
                    self.placed.directories.contains(path)
                        && children.iter().all(|child| gone.contains(&child.path))
                }
                None => self.placed.files.contains(path),
            };
            if ours && is_free(self.view, self.owners, path)? {
                summary.add(path, entry_removed);
                decision.op(Op::Remove { path: path.clone() });
                gone.insert(path);
            } else {
                let project = self
                    .owners
                    .claims(path)
                    .into_iter()
                    .map(|place| &place.claim.owner)
                    .find(|owner| matches!(owner, Owner::Project(_)));
                if let (Some(project), true) = (
                    project,
                    self.placed.files.contains(path) && decision.warnings.len() < MOST_WARNINGS,
                ) {
                    decision.warn(format!("{path} stays, since it belongs to {project}"));
                }
                staying.push(path);
            }
        }
        Ok(staying)
    }
}

/// Whether nobody else has a claim on a path, and nothing is mounted there.
fn is_free(view: &View, owners: &OwnersBelow, path: &AbsPath) -> Result<bool, Halt> {
    let is_mount = view.aside().mounts()?.is_point(&owners.real(path));
    Ok(!is_mount && !owners.management(path).is_claimed() && owners.claims(path).is_empty())
}

/// The removal of a tree or an archive that is no longer declared.
pub struct Pruned(pub Mirror);

impl Resource for Pruned {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let contents = self.0.contents(view).read(view)?.unwrap_or_default();
        let decision = self.0.remove(view, &contents, || Ok(None))?;
        let is_spared = decision.changes.is_empty() && !decision.warnings.is_empty();
        Ok(Decision {
            passed_over: is_spared.then_some("its files have changed or have another owner"),
            ..decision
        })
    }
}

impl Mirror {
    /// `members` is asked only if the host has no record, as when the files were put there by other means.
    /// Then a file counts as ours if it is just what the source has.
    pub fn remove<'a>(
        &self,
        view: &View,
        contents: &PlacedContents,
        members: impl FnOnce() -> Result<Option<&'a [Member]>, Halt>,
    ) -> Result<Decision, Halt> {
        let record = self.record(view);
        let (recorded, root) = (
            Placed::load(view, &record, &self.root),
            directory::locate(view, &self.root),
        );
        let (recorded, root) = (recorded?, root?);
        let (mut decision, mut summary) = (Decision::default(), ChangeSummary::default());
        if root.stat.is_some() {
            let placed = match recorded.is_empty() && !self.purges() {
                true => &self.recognise(view, members()?.unwrap_or_default())?,
                false => &recorded,
            };
            let (children, owners) = (
                view.walk(&self.root, Reach::Children),
                &view.owners_below(&self.root)?,
            );
            if self.purges() {
                let listing = view.walk(&self.root, Reach::Tree)?;
                recursion::purge(owners, &listing, |_| false, &mut summary, &mut decision);
            } else {
                let paths: Vec<_> = placed.paths().collect();
                let found_tree = TreeListing::of(view, &self.root, &paths)?;
                Removal {
                    view,
                    found_tree: &found_tree,
                    owners,
                    placed,
                    contents,
                }
                .remove(&paths, (&mut summary, &mut decision))?;
            }
            let gone: HashSet<_> = decision
                .actions
                .iter()
                .filter_map(Action::as_file_op)
                .filter_map(Op::path)
                .collect();
            let emptied = children?.iter().all(|child| gone.contains(&child.path));
            let ours = placed.directories.contains(&self.root) || self.owns_root();
            if emptied && ours && root.path == self.root && is_free(view, owners, &self.root)? {
                let mut whole = ChangeSummary::default();
                whole.add_contents(gone.len());
                decision.change(Change::removed());
                decision.changes.extend(whole.into_changes()?);
                decision.op(Op::Remove { path: root.path });
            } else {
                decision.changes.extend(summary.into_changes()?);
            }
        }
        // Another project with a tree in this directory relies on the same record.
        let owners = view.owners_below(&self.root)?;
        let mut places = recorded.files.iter().flat_map(|path| owners.claims(path));
        let is_shared = places.any(|place| matches!((&place.claim.owner, &place.claim.role), (Owner::Project(_), Role::Member { root, .. }) if *root == self.root));
        if !recorded.is_empty() && !is_shared {
            decision.op(Op::Barrier);
            decision.op(self.contents(view).remove());
            decision.op(record.remove());
        }
        Ok(decision)
    }

    fn recognise(&self, view: &View, members: &[Member]) -> Result<Placed, Halt> {
        let paths: Vec<_> = members
            .iter()
            .map(|member| self.root.join(&member.path))
            .collect();
        let found_tree = TreeListing::of(view, &self.root, &paths.iter().collect::<Vec<_>>())?;
        let mut placed = Placed::default();
        for (member, path) in members.iter().zip(paths) {
            let Some(found) = found_tree.at(&path) else {
                continue;
            };
            match (&member.body, &found.stat.kind) {
                (Body::File(content), FileKind::File) if found.digest == content.digest() => {
                    placed.files.insert(path)
                }
                (Body::Symlink(wanted), FileKind::Symlink { target }) if wanted == target => {
                    placed.files.insert(path)
                }
                (Body::Directory, FileKind::Directory) if self.owns_root() => {
                    placed.directories.insert(path)
                }
                _ => continue,
            };
        }
        Ok(placed)
    }
}
