//! `dir`: a directory, and optionally the permissions or the absence of what is in it.

use std::collections::{BTreeSet, HashSet};

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_core::{AbsPath, ModeTarget};
use kst_host::{FileKind, Listed, Op, Reach};
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_world::{Halt, OwnersBelow, View};

use super::directory::{self, not_a_directory, recursive_flag};
use super::listing::TreeListing;
use super::summary::{ChangeSummary, entry_created};
use super::{recursion, selinux};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("dir", "A directory. Missing parents are created.")
        .named(
            Type::Path,
            "The path. If it is a symlink, its target is managed and the link stays.",
        )
        .including(Ownership::attributes)
        .optional(
            "mode",
            Type::Mode,
            "Octal or symbolic. With `recurse`, `X` tells directories from plain files.",
        )
        .including(selinux::attribute)
        .optional(
            "recurse",
            Type::Bool,
            "Gives everything below the same `owner`, `group` and `mode`.",
        )
        .optional(
            "parents",
            Type::Bool,
            "Gives the parents that it creates the same `owner`, `group` and `mode`.",
        )
        .optional(
            "purge",
            Type::Bool,
            "Removes everything below that no resource manages.",
        )
        .optional(
            "force",
            Type::Bool,
            "Lets `ensure = \"absent\"` remove a directory that is not empty.",
        )
}

fn links(attributes: &Attributes, links: &mut Links) {
    let whole = ["recurse", "purge"]
        .iter()
        .any(|name| attributes.known(name) == Some(true));
    links.by_name(
        if whole { Claim::Owns } else { Claim::Holds },
        attributes.path().ok(),
    );
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let (path, force) = (attributes.path()?, recursive_flag(attributes, "force")?);
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(NoDir { path, force }));
    }
    let (recurse, purge) = (
        recursive_flag(attributes, "recurse")?,
        recursive_flag(attributes, "purge")?,
    );
    let dir = Dir {
        path,
        ownership: Ownership::read(attributes)?,
        recurse,
        purge,
        parents: attributes.get("parents")? == Some(true),
    };
    selinux::labelled(attributes, dir)
}

struct Dir {
    path: AbsPath,
    ownership: Ownership,
    recurse: bool,
    purge: bool,
    parents: bool,
}

impl Resource for Dir {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let listing = (self.recurse || self.purge).then(|| view.walk(&self.path, Reach::Tree));
        let (ids, target) = (
            self.ownership.ids(view),
            directory::locate(view, &self.path),
        );
        let (target, _) = (target?, ids?);
        let (mut decision, mut summary) = (Decision::default(), ChangeSummary::default());
        if self.parents && target.stat.is_none() {
            let permissions = self.ownership.wanted(view, None, ModeTarget::Directory)?;
            let above = Vec::from_iter(
                target
                    .path
                    .ancestors()
                    .filter(|it| *it != target.path)
                    .map(|it| (view.exists(&it), it)),
            );
            for (exists, path) in above.into_iter().rev() {
                if !exists? {
                    decision.op(Op::MakeDir { path, permissions });
                }
            }
        }
        directory::create_or_correct(view, &target, &self.ownership, &mut decision)?;
        if let Some(listing) = listing.transpose()? {
            let owners = view.owners_below(&self.path)?;
            let gone = match self.purge {
                true => recursion::purge(&owners, &listing, |_| false, &mut summary, &mut decision),
                false => HashSet::new(),
            };
            if self.recurse {
                let mut staying = recursion::unclaimed(&owners, &listing, &mut decision);
                staying.retain(|listed| !gone.contains(&listed.path));
                for Listed { path, stat, .. } in staying {
                    let sort = if stat.kind == FileKind::Directory {
                        ModeTarget::Directory
                    } else {
                        ModeTarget::File
                    };
                    let wanted = self.ownership.wanted(view, Some(stat), sort)?;
                    directory::correct(
                        view,
                        (path, stat),
                        &self.ownership,
                        wanted,
                        (&mut summary, &mut decision),
                    );
                }
                self.make_parents(
                    view,
                    &owners,
                    &TreeListing(listing),
                    &mut summary,
                    &mut decision,
                )?;
            }
        }
        decision.changes.extend(summary.into_changes()?);
        Ok(decision)
    }
}

impl Dir {
    /// Left to the resources that need them, these would get default permissions, and change on the next run.
    fn make_parents(
        &self,
        view: &View,
        owners: &OwnersBelow,
        found_tree: &TreeListing,
        summary: &mut ChangeSummary,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let permissions = self.ownership.wanted(view, None, ModeTarget::Directory)?;
        let wanted = owners.wanted();
        let parents: BTreeSet<_> = wanted
            .iter()
            .flat_map(|path| path.ancestors().take_while(|parent| *parent != self.path))
            .collect();
        let mut ours = BTreeSet::from([self.path.clone()]);
        for path in parents {
            let is_mount = found_tree.at(&path).is_some_and(|listed| listed.is_mount);
            if is_mount
                || owners.management(&path).is_claimed()
                || !path.parent().is_some_and(|parent| ours.contains(&parent))
            {
                continue;
            } else if found_tree.at(&path).is_none() {
                summary.add(&path, entry_created);
                decision.op(Op::MakeDir {
                    path: path.clone(),
                    permissions,
                });
            } else if !found_tree.is_directory(&path) {
                continue;
            }
            ours.insert(path);
        }
        Ok(())
    }
}

struct NoDir {
    path: AbsPath,
    force: bool,
}

impl Resource for NoDir {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (path, mut decision) = (&self.path, Decision::default());
        match view.entry(path)?.stat.map(|stat| stat.kind) {
            None => return Ok(decision),
            Some(FileKind::Symlink { .. } | FileKind::Directory) => self.check_unclaimed(view)?,
            Some(_) => return Err(not_a_directory(path)),
        }
        decision.change(Change::removed());
        self.empty(view, &mut decision)?;
        decision.op(Op::Remove { path: path.clone() });
        Ok(decision)
    }
}

impl NoDir {
    fn check_unclaimed(&self, view: &View) -> Result<(), Halt> {
        let path = &self.path;
        let state_dir =
            Some(view.state_dir().clone()).filter(|state_dir| state_dir.starts_with(path));
        let Some(claimed) = view.wanted_below(path).into_iter().next().or(state_dir) else {
            return Ok(());
        };
        Err(Halt::failed(format!(
            "{path} cannot be removed while {claimed} is in use by kst or declared present"
        )))
    }

    /// Of a symlink, only the link goes.
    fn empty(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let path = &self.path;
        if view.entry(path)?.stat.is_some_and(|stat| stat.is_link()) {
            return Ok(());
        }
        let listing = view.walk(
            path,
            if self.force {
                Reach::Tree
            } else {
                Reach::Children
            },
        );
        view.check_tree_removal(path)?;
        let listing = listing?;
        if let (Some(first), false) = (listing.first(), self.force) {
            return Err(Halt::failed(format!(
                "{path} is not empty: it holds {}; add `force = true` to remove it with all in it",
                first.path
            )));
        }
        let mut summary = ChangeSummary::default();
        summary.add_contents(listing.len());
        decision.changes.extend(summary.into_changes()?);
        for listed in listing.iter().rev() {
            decision.op(Op::Remove {
                path: listed.path.clone(),
            });
        }
        Ok(())
    }
}
