//! Taking out of a directory what a `tree` or an `archive` put there, and nothing else.

use std::collections::HashSet;

use super::directory;
use super::mirror::Mirror;
use super::placed::Placed;
use super::survey::Survey;
use super::tally::{Tally, entry_removed};
use crate::base::AbsPath;
use crate::host::{FileKind, Listed, Op, Reach};
use crate::resource::{Change, Decision};
use crate::system::controller::{Body, Member};
use crate::world::{Action, Halt, View};

pub struct Removal<'a> {
    pub view: &'a View<'a>,
    pub survey: &'a Survey<'a>,
    pub placed: &'a Placed,
}

impl Removal<'_> {
    /// Removes the files among `paths`, and the directories that this leaves empty. Returns what has to stay.
    pub fn remove<'p>(
        &self,
        paths: &[&'p AbsPath],
        (tally, decision): (&mut Tally, &mut Decision),
    ) -> Result<Vec<&'p AbsPath>, Halt> {
        let mut paths: Vec<_> = paths.iter().filter_map(|path| Some((*path, self.survey.at(path)?))).collect();
        paths.sort_unstable_by(|(one, _), (other, _)| other.cmp(one));
        paths.dedup_by_key(|(path, _)| *path);
        let list = |found: &Listed| {
            (found.stat.kind == FileKind::Directory).then(|| self.view.walk(&found.path, Reach::Children))
        };
        let listings: Vec<_> = paths.iter().map(|(_, found)| list(found)).collect();
        let (mut gone, mut staying) = (HashSet::new(), Vec::new());
        for ((path, _), children) in paths.into_iter().zip(listings) {
            let ours = match children.transpose()? {
                Some(children) => {
                    self.placed.directories.contains(path) && children.iter().all(|child| gone.contains(&child.path))
                }
                None => self.placed.files.contains(path),
            };
            if ours && !self.view.management(path).is_claimed() {
                tally.add(path, entry_removed);
                decision.op(Op::Remove { path: path.clone() });
                gone.insert(path);
            } else {
                staying.push(path);
            }
        }
        Ok(staying)
    }
}

impl Mirror {
    /// `members` is asked only if the host has no record, as when the files were put there by other means.
    /// Then a file counts as ours if it is just what the source has.
    pub fn remove<'a>(
        &self,
        view: &View,
        members: impl FnOnce() -> Result<Option<&'a [Member]>, Halt>,
    ) -> Result<Decision, Halt> {
        let record = self.record(view);
        let (recorded, root) = (Placed::load(view, &record, &self.root), directory::locate(view, &self.root));
        let (recorded, root) = (recorded?, root?);
        let (mut decision, mut tally) = (Decision::default(), Tally::default());
        if root.stat.is_some() {
            let placed = match recorded == Placed::default() && !self.purges() {
                true => &self.recognise(view, members()?.unwrap_or_default())?,
                false => &recorded,
            };
            let children = view.walk(&self.root, Reach::Children);
            if self.purges() {
                directory::purge(view, &view.walk(&self.root, Reach::Tree)?, |_| false, (&mut tally, &mut decision));
            } else {
                let paths: Vec<_> = placed.files.iter().chain(&placed.directories).collect();
                let survey = Survey::of(view, &self.root, &paths)?;
                Removal { view, survey: &survey, placed }.remove(&paths, (&mut tally, &mut decision))?;
            }
            let gone: HashSet<_> =
                decision.actions.iter().filter_map(Action::as_file_op).filter_map(Op::path).collect();
            let emptied = children?.iter().all(|child| gone.contains(&child.path));
            let ours = placed.directories.contains(&self.root) || self.owns_root();
            if emptied && ours && root.path == self.root && !view.management(&self.root).is_claimed() {
                decision.change(Change::removed());
                decision.op(Op::Remove { path: root.path });
            } else {
                decision.changes.extend(tally.into_changes()?);
            }
        }
        if recorded != Placed::default() {
            decision.op(Op::Barrier);
            decision.op(record.remove());
        }
        Ok(decision)
    }

    fn recognise(&self, view: &View, members: &[Member]) -> Result<Placed, Halt> {
        let paths: Vec<_> = members.iter().map(|member| self.root.join(&member.path)).collect();
        let survey = Survey::of(view, &self.root, &paths.iter().collect::<Vec<_>>())?;
        let mut placed = Placed::default();
        for (member, path) in members.iter().zip(paths) {
            let Some(found) = survey.at(&path) else { continue };
            match (&member.body, &found.stat.kind) {
                (Body::File(content), FileKind::File) if found.digest == content.digest() => placed.files.insert(path),
                (Body::Symlink(wanted), FileKind::Symlink { target }) if wanted == target => placed.files.insert(path),
                (Body::Directory, FileKind::Directory) if self.owns_root() => placed.directories.insert(path),
                _ => continue,
            };
        }
        Ok(placed)
    }
}
