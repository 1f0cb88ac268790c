//! Making a directory hold a list of members: what `tree` and `archive` have in common.

use std::collections::HashSet;

use super::directory;
use super::placed::Placed;
use super::removal::Removal;
use super::survey::Survey;
use super::tally::{Tally, entry_created};
use crate::base::{AbsPath, ModeSpec, ModeTarget};
use crate::host::{Content, Digest, Expect, FileKind, Listed, Op, Permissions, Reach, Stat};
use crate::resource::managed_file::{LARGEST_DIFFED, short};
use crate::resource::ownership::Ownership;
use crate::resource::{Change, Decision, Diff};
use crate::system::controller::{Body, Member, SourceFile};
use crate::value::Value;
use crate::world::{Halt, Management, Record, View};

pub struct Mirror {
    pub root: AbsPath,
    pub owners: Ownership,
    pub flavour: Flavour,
}

pub enum Flavour {
    /// Modes are managed only where given. What leaves the source stays, unless it is purged.
    Tree { mode: Option<ModeSpec>, dir_mode: Option<ModeSpec>, purge: bool },
    /// Modes are the members'. What an earlier version brought is removed. The directory may be shared.
    Archive,
}

impl Mirror {
    pub fn record(&self, view: &View) -> Record<Placed> {
        Record::new(
            view.state_dir(),
            if matches!(self.flavour, Flavour::Archive) { "archive" } else { "tree" },
            self.root.as_bytes(),
        )
    }

    /// A tree's directories are its own; those that an archive is unpacked into may be anyone's.
    pub fn owns_root(&self) -> bool {
        matches!(self.flavour, Flavour::Tree { .. })
    }

    pub fn purges(&self) -> bool {
        matches!(self.flavour, Flavour::Tree { purge: true, .. })
    }

    /// `members` is passed with its halt, so that the questions asked here share its round trip.
    pub fn decide(&self, view: &View, members: Result<&[Member], Halt>) -> Result<Decision, Halt> {
        let record = self.record(view);
        let (before, ids, root) =
            (Placed::load(view, &record, &self.root), self.owners.ids(view), directory::locate(view, &self.root));
        let (root, before, ids, members) = (root?, before?, ids?, members?);
        let paths: Vec<_> = members.iter().map(|member| self.root.join(&member.path)).collect();
        let wanted: HashSet<_> = paths.iter().collect();
        let is_left = |path: &&AbsPath| !wanted.contains(path) && **path != self.root;
        let left: Vec<_> = before.files.iter().chain(&before.directories).filter(is_left).collect();
        let survey = match root.stat {
            Some(_) if !self.purges() => {
                Survey::of(view, &self.root, &paths.iter().chain(left.clone()).collect::<Vec<_>>())?
            }
            _ => Survey::whole(view, &self.root, &paths.iter().collect::<Vec<_>>())?,
        };

        let (decision, tally, after) = Default::default();
        let mut pass = Pass { mirror: self, view, survey: &survey, before: &before, ids, decision, tally, after };
        if root.stat.is_none() || before.directories.contains(&self.root) {
            pass.after.directories.insert(self.root.clone());
        }
        match &self.flavour {
            Flavour::Tree { dir_mode, .. } => {
                directory::settle(
                    view,
                    &root,
                    &Ownership { mode: dir_mode.clone(), ..self.owners.clone() },
                    &mut pass.decision,
                )?;
            }
            Flavour::Archive if pass.after.directories.is_empty() => {}
            Flavour::Archive => directory::settle(view, &root, &self.owners, &mut pass.decision)?,
        }
        pass.clear(&wanted, &left)?;
        let mut foreign = HashSet::new();
        for (member, path) in members.iter().zip(&paths) {
            let below_foreign = !foreign.is_empty() && path.parent().is_some_and(|parent| foreign.contains(&parent));
            if below_foreign || !pass.place(member, path)? {
                foreign.insert(path.clone());
            }
        }
        Ok(Decision { basis: Some(digest_of(members)), ..pass.finish(&record)? })
    }
}

fn digest_of(members: &[Member]) -> Digest {
    let mut listing = Vec::new();
    for Member { path, mode, body } in members {
        listing.extend(path.as_os_str().as_encoded_bytes().iter().chain(&mode.to_be_bytes()));
        match body {
            Body::Directory => {}
            Body::File(content) => listing.extend(content.digest().iter().flat_map(|digest| digest.0)),
            Body::Symlink(target) => listing.extend(target.as_bytes()),
        }
    }
    Digest::of(listing)
}

/// One decision in the making.
struct Pass<'a> {
    mirror: &'a Mirror,
    view: &'a View<'a>,
    survey: &'a Survey<'a>,
    before: &'a Placed,
    ids: Permissions,
    decision: Decision,
    tally: Tally,
    after: Placed,
}

impl Pass<'_> {
    /// Deals with what is not a member. `left` was one in an earlier run.
    fn clear(&mut self, wanted: &HashSet<&AbsPath>, left: &[&AbsPath]) -> Result<(), Halt> {
        let output = (&mut self.tally, &mut self.decision);
        let staying = match self.mirror.flavour {
            Flavour::Tree { purge: true, .. } => {
                directory::purge(self.view, &self.survey.0, |path| wanted.contains(path), output);
                return Ok(());
            }
            Flavour::Tree { .. } => left.iter().copied().filter(|path| self.survey.at(path).is_some()).collect(),
            Flavour::Archive => {
                Removal { view: self.view, survey: self.survey, placed: self.before }.remove(left, output)?
            }
        };
        for path in staying {
            let list =
                if self.before.files.contains(path) { &mut self.after.files } else { &mut self.after.directories };
            list.insert(path.clone());
        }
        Ok(())
    }

    /// Returns whether what the member holds, if anything, is to be placed too.
    fn place(&mut self, member: &Member, path: &AbsPath) -> Result<bool, Halt> {
        let mut found = self.survey.at(path);
        let fits = found.is_some_and(|found| {
            matches!(
                (&member.body, &found.stat.kind),
                (Body::Directory, FileKind::Directory)
                    | (Body::File(_), FileKind::File)
                    | (Body::Symlink(_), FileKind::Symlink { .. })
            )
        });
        let management = self.view.management(path);
        let is_directory = member.body == Body::Directory;
        let left_alone = match management {
            Management::None | Management::Below => false,
            // An edit needs something to start from; a `dir` says nothing of what is in it.
            Management::Partly => found.is_some(),
            Management::Itself => true,
        };
        if left_alone {
            self.after.files.extend(self.before.files.get(path).cloned());
            self.after.directories.extend(self.before.directories.get(path).cloned());
            return Ok(is_directory && fits && management == Management::Partly);
        }
        if let Some(obstacle) = found.take_if(|_| !fits) {
            self.remove_obstacle(obstacle, member)?;
        }
        if !is_directory {
            self.after.files.insert(path.clone());
        } else if found.is_none() || self.before.directories.contains(path) || self.mirror.owns_root() {
            self.after.directories.insert(path.clone());
        }
        let mode = self.mode(member, path, found);
        let ownership = Ownership { mode: mode.map(ModeSpec::exact), ..self.mirror.owners.clone() };
        let permissions = Permissions { mode, ..self.ids };
        let stat = found.map(|found| &found.stat);
        let old_target = stat.and_then(Stat::link_target);
        let op = match (&member.body, found) {
            (Body::Directory, None) => Op::MakeDir { path: path.clone(), permissions },
            (Body::File(content), _) if found.and_then(|found| found.digest) != content.digest() => {
                let unhashed = if found.is_some() { Expect::Anything } else { Expect::Nothing };
                let expect = found.and_then(|found| found.digest).map_or(unhashed, Expect::Digest);
                Op::Write { path: path.clone(), content: content.clone(), permissions, expect, validate: None }
            }
            (Body::Symlink(target), _) if old_target != Some(target) => {
                Op::Symlink { path: path.clone(), target: target.clone() }
            }
            _ => {
                let output = (&mut self.tally, &mut self.decision);
                if let Some(stat) = stat {
                    directory::correct(self.view, (path, stat), &ownership, permissions, output);
                }
                return Ok(true);
            }
        };
        let (view, is_tree) = (self.view, matches!(self.mirror.flavour, Flavour::Tree { .. }));
        self.tally.add(path, || match (found, &member.body) {
            (Some(found), Body::File(content)) => {
                let digest = |digest: Option<Digest>| digest.map_or(Value::Null, short);
                let change = Change::new("content", digest(found.digest), digest(content.digest()));
                let change = change.with_diff(if is_tree { diff(view, found, content)? } else { None });
                Ok([vec![change], ownership.changes(view, stat, permissions)?].concat())
            }
            (Some(_), Body::Symlink(target)) => {
                Ok(vec![Change::new("target", old_target.unwrap_or_default(), target.as_str())])
            }
            _ => entry_created(),
        });
        let is_link = matches!(op, Op::Symlink { .. });
        self.decision.op(op);
        if is_link && self.ids != Permissions::default() {
            self.decision.op(Op::SetPermissions { path: path.clone(), permissions: self.ids });
        }
        Ok(true)
    }

    /// None where the mode is left as it is.
    fn mode(&self, member: &Member, path: &AbsPath, found: Option<&Listed>) -> Option<u32> {
        let current = found.map(|found| found.stat.mode);
        let (given, target) = match (&self.mirror.flavour, &member.body) {
            (_, Body::Symlink(_)) => return None,
            (Flavour::Archive, Body::Directory) => return self.after.directories.contains(path).then_some(member.mode),
            (Flavour::Archive, Body::File(_)) => return Some(member.mode),
            (Flavour::Tree { dir_mode, .. }, Body::Directory) => (dir_mode, ModeTarget::Directory),
            (Flavour::Tree { mode, .. }, Body::File(_)) => (mode, ModeTarget::File),
        };
        match given {
            Some(given) => Some(given.apply(current.unwrap_or(member.mode), target)),
            None => current.is_none().then_some(member.mode),
        }
    }

    /// A directory, or what stands in for one as `/bin` does, may hold anything: it goes only if it is ours to remove.
    fn remove_obstacle(&mut self, obstacle: &Listed, member: &Member) -> Result<(), Halt> {
        let path = &obstacle.path;
        let recorded = self.before.directories.contains(path) || self.before.files.contains(path);
        let is_directory = obstacle.stat.kind == FileKind::Directory;
        let removable = match (is_directory, self.mirror.purges()) {
            (true, true) => self.view.management(path) == Management::None,
            (true, false) => {
                let goes = |child: &Listed| {
                    matches!(self.mirror.flavour, Flavour::Archive)
                        && (self.before.files.contains(&child.path) || self.before.directories.contains(&child.path))
                };
                self.view.walk(path, Reach::Tree)?.iter().all(goes)
            }
            (false, purges) => purges || recorded || member.body != Body::Directory,
        };
        if !removable {
            let (found, needed) = match obstacle.stat.kind {
                FileKind::Directory => ("a directory with other files in it", "a file"),
                FileKind::Symlink { .. } => ("a symlink, which kst does not follow here,", "a directory"),
                _ => ("a file", "a directory"),
            };
            return Err(Halt::failed(format!("{path} is {found} but must become {needed}; move it away")));
        }
        self.decision.op(Op::Remove { path: path.clone() });
        Ok(())
    }

    /// The record grows before anything is placed and shrinks afterwards, so that a stopped run loses track of nothing.
    fn finish(mut self, record: &Record<Placed>) -> Result<Decision, Halt> {
        self.decision.changes.extend(self.tally.into_changes()?);
        if self.after == *self.before {
            return Ok(self.decision);
        }
        let both = Placed {
            directories: &self.before.directories | &self.after.directories,
            files: &self.before.files | &self.after.files,
        };
        let changes = std::mem::take(&mut self.decision.actions);
        if both != *self.before {
            self.decision.op(both.save(record));
            self.decision.op(Op::Barrier);
        }
        self.decision.actions.extend(changes);
        if both != self.after {
            self.decision.op(Op::Barrier);
            self.decision.op(self.after.save(record));
        }
        Ok(self.decision)
    }
}

fn diff(view: &View, found: &Listed, content: &Content) -> Result<Option<Diff>, Halt> {
    let Content::Upload { file, size, .. } = content else { return Ok(None) };
    if found.stat.size.max(*size) > LARGEST_DIFFED {
        return Ok(None);
    }
    match (view.read(&found.path), view.observe(SourceFile::new(file.clone()))) {
        (Ok(Some(old)), Ok(Content::Bytes(new))) => {
            Ok(Some(Diff { path: Some(found.path.clone()), old, new: new.clone() }))
        }
        (Err(Halt::Need), _) | (_, Err(Halt::Need)) => Err(Halt::Need),
        _ => Ok(None),
    }
}
