//! Making a directory hold a list of members.

use std::cmp::Ordering;
use std::collections::HashSet;

use kst_core::value::Value;
use kst_core::{AbsPath, ModeSpec, ModeTarget};
use kst_host::{Content, Digest, Expect, FileKind, Listed, Op, Permissions, Reach, Stat};
use kst_resource::managed_file::{LARGEST_DIFFED, short};
use kst_resource::ownership::Ownership;
use kst_resource::{Change, ContentId, Decision, Diff};
use kst_resource::{Placed, PlacedContents};
use kst_system::controller::{Body, Member, SourceFile};
use kst_world::{Action, Halt, Management, Owner, OwnersBelow, Record, Role, View};

use super::directory;
use super::listing::TreeListing;
use super::mirror::{Mirror, MirrorKind, bytes_of};
use super::recursion;
use super::removal::Removal;
use super::summary::{ChangeSummary, entry_created};

impl Mirror {
    /// `members` is passed with its halt, so that the questions asked here share its round trip.
    pub fn decide(&self, view: &View, members: Result<&[Member], Halt>) -> Result<Decision, Halt> {
        let record = self.record(view);
        let (before, ids, root) = (
            Placed::load(view, &record, &self.root),
            self.owners.ids(view),
            directory::locate(view, &self.root),
        );
        let (root, before, ids, members) = (root?, before?, ids?, members?);
        let paths: Vec<_> = members
            .iter()
            .map(|member| self.root.join(&member.path))
            .collect();
        let wanted: HashSet<_> = paths.iter().collect();
        let is_left = |path: &&AbsPath| !wanted.contains(path) && **path != self.root;
        let left: Vec<_> = before.paths().filter(is_left).collect();
        let found_tree = match root.stat {
            Some(_) if !self.purges() => TreeListing::of(
                view,
                &self.root,
                &paths.iter().chain(left.clone()).collect::<Vec<_>>(),
            )?,
            _ => TreeListing::whole(view, &self.root, &paths.iter().collect::<Vec<_>>())?,
        };

        let (owners, (decision, summary, cleared)) =
            (&view.owners_below(&self.root)?, Default::default());
        let after = Placed {
            real: Some(owners.real(&self.root)),
            ..Placed::default()
        };
        let mut pass = Placer {
            mirror: self,
            view,
            owners,
            found_tree: &found_tree,
            before: &before,
            ids,
            decision,
            summary,
            after,
            cleared,
        };
        if root.stat.is_none() || before.directories.contains(&self.root) {
            pass.after.directories.insert(self.root.clone());
        }
        match &self.mirror_kind {
            MirrorKind::Tree { dir_mode, .. } => {
                directory::create_or_correct(
                    view,
                    &root,
                    &Ownership {
                        mode: dir_mode.clone(),
                        ..self.owners.clone()
                    },
                    &mut pass.decision,
                )?;
            }
            MirrorKind::Archive if pass.after.directories.is_empty() => {}
            MirrorKind::Archive => {
                directory::create_or_correct(view, &root, &self.owners, &mut pass.decision)?
            }
        }
        pass.clear(&wanted, &left)?;
        let removals = pass.decision.actions.iter().filter_map(Action::as_file_op);
        pass.cleared = removals
            .filter(|op| matches!(op, Op::Remove { .. }))
            .filter_map(Op::path)
            .cloned()
            .collect();
        let mut foreign = HashSet::new();
        for (member, path) in members.iter().zip(&paths) {
            let below_foreign = !foreign.is_empty()
                && path
                    .parent()
                    .is_some_and(|parent| foreign.contains(&parent));
            if below_foreign || !pass.place(member, path)? {
                foreign.insert(path.clone());
            }
        }
        Ok(Decision {
            basis: Some(digest_of(members)),
            ..pass.finish(&record, members)?
        })
    }
}

fn digest_of(members: &[Member]) -> Digest {
    let mut listing = Vec::new();
    for Member { path, mode, body } in members {
        listing.extend(
            path.as_os_str()
                .as_encoded_bytes()
                .iter()
                .chain(&mode.to_be_bytes()),
        );
        match body {
            Body::Directory => {}
            Body::File(content) => {
                listing.extend(content.digest().iter().flat_map(|digest| digest.0))
            }
            Body::Symlink(target) => listing.extend(target.as_bytes()),
        }
    }
    Digest::of(listing)
}

/// One decision in the making.
struct Placer<'a> {
    mirror: &'a Mirror,
    view: &'a View<'a>,
    owners: &'a OwnersBelow<'a>,
    found_tree: &'a TreeListing<'a>,
    before: &'a Placed,
    ids: Permissions,
    decision: Decision,
    summary: ChangeSummary,
    after: Placed,
    /// What goes before the members are placed.
    cleared: HashSet<AbsPath>,
}

impl Placer<'_> {
    /// Deals with what is not a member. `left` was one in an earlier run.
    fn clear(&mut self, wanted: &HashSet<&AbsPath>, left: &[&AbsPath]) -> Result<(), Halt> {
        let Self {
            view,
            owners,
            found_tree,
            before: placed,
            ..
        } = *self;
        let present: Vec<_> = left
            .iter()
            .copied()
            .filter(|path| found_tree.at(path).is_some())
            .collect();
        let staying = match self.mirror.mirror_kind {
            MirrorKind::Tree { purge: true, .. } => {
                recursion::purge(
                    owners,
                    &found_tree.0,
                    |path| wanted.contains(path),
                    &mut self.summary,
                    &mut self.decision,
                );
                return Ok(());
            }
            MirrorKind::Archive if !present.is_empty() => {
                let contents = &self.mirror.contents(view).read(view)?.unwrap_or_default();
                Removal {
                    view,
                    found_tree,
                    owners,
                    placed,
                    contents,
                }
                .remove(&present, (&mut self.summary, &mut self.decision))?
            }
            _ => present,
        };
        for path in staying {
            let list = if self.before.files.contains(path) {
                &mut self.after.files
            } else {
                &mut self.after.directories
            };
            list.insert(path.clone());
        }
        Ok(())
    }

    /// Returns whether what the member holds, if anything, is to be placed too.
    fn place(&mut self, member: &Member, path: &AbsPath) -> Result<bool, Halt> {
        let mut found = self.found_tree.at(path);
        let fits = found.is_some_and(|found| {
            matches!(
                (&member.body, &found.stat.kind),
                (Body::Directory, FileKind::Directory)
                    | (Body::File(_), FileKind::File)
                    | (Body::Symlink(_), FileKind::Symlink { .. })
            )
        });
        let management = self.owners.management(path);
        let is_directory = member.body == Body::Directory;
        let left_alone = match management {
            Management::None | Management::Below => false,
            // An edit needs something to start from; a `dir` says nothing of what is in it.
            Management::Partly => found.is_some(),
            Management::Itself => true,
        };
        if left_alone || self.is_left_to_another(member, path, found)? {
            self.after
                .files
                .extend(self.before.files.get(path).cloned());
            self.after
                .directories
                .extend(self.before.directories.get(path).cloned());
            return Ok(is_directory && fits && management == Management::Partly);
        }
        if let Some(obstacle) = found.take_if(|_| !fits) {
            self.remove_obstacle(obstacle, member)?;
        }
        if !is_directory {
            self.after.files.insert(path.clone());
        } else if found.is_none()
            || self.before.directories.contains(path)
            || self.mirror.owns_root()
        {
            self.after.directories.insert(path.clone());
        }
        if member.secret().is_some() {
            self.decision.secret_files.push(path.clone());
        }
        let mode = self.mode(member, path, found);
        let ownership = Ownership {
            mode: mode.map(ModeSpec::exact),
            ..self.mirror.owners.clone()
        };
        let permissions = Permissions { mode, ..self.ids };
        let stat = found.map(|found| &found.stat);
        let old_target = stat.and_then(Stat::link_target);
        let op = match (&member.body, found) {
            (Body::Directory, None) => Op::MakeDir {
                path: path.clone(),
                permissions,
            },
            (Body::File(content), _)
                if found.and_then(|found| found.digest) != content.digest() =>
            {
                let unhashed = if found.is_some() {
                    Expect::Anything
                } else {
                    Expect::Nothing
                };
                let expect = found
                    .and_then(|found| found.digest)
                    .map_or(unhashed, Expect::Digest);
                Op::Write {
                    path: path.clone(),
                    content: content.clone(),
                    permissions,
                    expect,
                    validate: None,
                }
            }
            (Body::Symlink(target), _) if old_target != Some(target) => Op::Symlink {
                path: path.clone(),
                target: target.clone(),
            },
            _ => {
                let output = (&mut self.summary, &mut self.decision);
                if let Some(stat) = stat {
                    directory::correct(self.view, (path, stat), &ownership, permissions, output);
                }
                return Ok(true);
            }
        };
        let (view, is_tree) = (
            self.view,
            matches!(self.mirror.mirror_kind, MirrorKind::Tree { .. }),
        );
        self.summary.add(path, || match (found, &member.body) {
            (Some(found), Body::File(content)) => {
                let digest = |digest: Option<Digest>| digest.map_or(Value::Null, short);
                let change = Change::new("content", digest(found.digest), digest(content.digest()));
                let change = change.with_diff(if is_tree {
                    diff(view, found, content)?
                } else {
                    None
                });
                Ok([vec![change], ownership.changes(view, stat, permissions)?].concat())
            }
            (Some(_), Body::Symlink(target)) => Ok(vec![Change::new(
                "target",
                old_target.unwrap_or_default(),
                target.as_str(),
            )]),
            _ => entry_created(),
        });
        let is_link = matches!(op, Op::Symlink { .. });
        self.decision.op(op);
        if is_link && self.ids != Permissions::default() {
            self.decision.op(Op::SetPermissions {
                path: path.clone(),
                permissions: self.ids,
            });
        }
        Ok(true)
    }

    /// Whether a file is left to a CA, or to a tree further down that brings it too.
    fn is_left_to_another(
        &mut self,
        member: &Member,
        path: &AbsPath,
        found: Option<&Listed>,
    ) -> Result<bool, Halt> {
        let held =
            found.and_then(|found| found.stat.link_target().map(Digest::of).or(found.digest));
        if member.body == Body::Directory || held == bytes_of(member) {
            return Ok(false);
        }
        for place in self.owners.claims(path) {
            match (&place.claim.owner, &place.claim.role) {
                (Owner::Ca, _) if found.is_some() && !place.is_on_the_way => {
                    self.decision
                        .warn(format!("{path} is left alone, since it belongs to a CA"));
                    return Ok(true);
                }
                (
                    Owner::Resource(other),
                    Role::Member {
                        root,
                        content: Some(content),
                    },
                ) if Some(*content) != bytes_of(member) => {
                    let depth = place
                        .claim
                        .path
                        .below(root)
                        .map_or(0, |rest| rest.iter().count());
                    match depth.cmp(&member.path.iter().count()) {
                        Ordering::Less => return Ok(true),
                        Ordering::Greater => {}
                        Ordering::Equal => {
                            return Err(Halt::failed(format!(
                                "{other} brings {path} too, with other content; take it out of one of the sources"
                            )));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// None where the mode is left as it is.
    fn mode(&self, member: &Member, path: &AbsPath, found: Option<&Listed>) -> Option<u32> {
        let current = found.map(|found| found.stat.mode);
        let (given, target) = match (&self.mirror.mirror_kind, &member.body) {
            (_, Body::Symlink(_)) => return None,
            (MirrorKind::Archive, Body::Directory) => {
                return self.after.directories.contains(path).then_some(member.mode);
            }
            (MirrorKind::Archive, Body::File(_)) => return Some(member.mode),
            (MirrorKind::Tree { dir_mode, .. }, Body::Directory) => {
                (dir_mode, ModeTarget::Directory)
            }
            (MirrorKind::Tree { mode, .. }, Body::File(_)) => (mode, ModeTarget::File),
        };
        match given {
            Some(given) => Some(given.apply(current.unwrap_or(member.mode), target)),
            None => (current.is_none() || member.secret().is_some()).then_some(member.mode),
        }
    }

    /// A directory, or what stands in for one as `/bin` does, may hold anything: it goes only if it is ours to remove.
    fn remove_obstacle(&mut self, obstacle: &Listed, member: &Member) -> Result<(), Halt> {
        let path = &obstacle.path;
        let recorded = self.before.directories.contains(path) || self.before.files.contains(path);
        let is_directory = obstacle.stat.kind == FileKind::Directory;
        let removable = if is_directory {
            let is_emptied = self
                .view
                .walk(path, Reach::Children)?
                .iter()
                .all(|child| self.cleared.contains(&child.path));
            is_emptied && !obstacle.is_mount && self.owners.management(path) == Management::None
        } else {
            self.mirror.purges() || recorded || member.body != Body::Directory
        };
        if !removable {
            let (found, needed) = match obstacle.stat.kind {
                FileKind::Directory => ("a directory with other files in it", "a file"),
                FileKind::Symlink { .. } => {
                    ("a symlink, which kst does not follow here,", "a directory")
                }
                _ => ("a file", "a directory"),
            };
            return Err(Halt::failed(format!(
                "{path} is {found} but must become {needed}; move it away"
            )));
        }
        self.decision.op(Op::Remove { path: path.clone() });
        Ok(())
    }

    /// The record grows before anything is placed and shrinks afterwards, so that a stopped run loses track of nothing.
    fn finish(mut self, record: &Record<Placed>, members: &[Member]) -> Result<Decision, Halt> {
        self.decision
            .changes
            .extend(std::mem::take(&mut self.summary).into_changes()?);
        let is_recorded =
            self.after == *self.before || self.after.is_empty() && self.before.is_empty();
        if !is_recorded || !self.decision.actions.is_empty() {
            self.note_contents(members)?;
        }
        if is_recorded {
            return Ok(self.decision);
        }
        let changes = std::mem::take(&mut self.decision.actions);
        let shrinks = !(self.before.files.is_subset(&self.after.files)
            && self.before.directories.is_subset(&self.after.directories));
        if shrinks {
            let both = Placed {
                directories: &self.before.directories | &self.after.directories,
                files: &self.before.files | &self.after.files,
                real: self.after.real.clone(),
            };
            self.decision.op(both.save(record));
        } else {
            self.decision.op(self.after.save(record));
        }
        self.decision.op(Op::Barrier);
        self.decision.actions.extend(changes);
        if shrinks {
            self.decision.op(Op::Barrier);
            self.decision.op(self.after.save(record));
        }
        Ok(self.decision)
    }

    fn note_contents(&mut self, members: &[Member]) -> Result<(), Halt> {
        let record = self.mirror.contents(self.view);
        let mut contents = PlacedContents::default();
        for member in members {
            let content = match &member.body {
                Body::Directory => None,
                Body::File(content) => content.digest().map(ContentId::file),
                Body::Symlink(target) => Some(ContentId::link(target)),
            };
            contents.files.extend(
                content.map(|content| (self.mirror.root.join(&member.path).to_string(), content)),
            );
        }
        // What has left the source and is still ours keeps its entry.
        let left: Vec<_> = self
            .after
            .files
            .iter()
            .map(AbsPath::to_string)
            .filter(|path| !contents.files.contains_key(path))
            .collect();
        if !left.is_empty() {
            let mut earlier = record.read(self.view)?.unwrap_or_default();
            contents.files.extend(
                left.iter()
                    .filter_map(|path| earlier.files.remove_entry(path)),
            );
        }
        self.decision.op(record.write(&contents));
        Ok(())
    }
}

fn diff(view: &View, found: &Listed, content: &Content) -> Result<Option<Diff>, Halt> {
    let Content::Upload { file, size, .. } = content else {
        return Ok(None);
    };
    if found.stat.size.max(*size) > LARGEST_DIFFED {
        return Ok(None);
    }
    match (
        view.read(&found.path),
        view.observe(SourceFile::new(file.clone())),
    ) {
        (Ok(Some(old)), Ok(Content::Bytes(new))) => Ok(Some(Diff {
            path: Some(found.path.clone()),
            old,
            new: new.clone(),
        })),
        (Err(Halt::Need), _) | (_, Err(Halt::Need)) => Err(Halt::Need),
        _ => Ok(None),
    }
}
