//! Questions about files, answered as the file system will be after the planned changes.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use kst_core::AbsPath;
use kst_edit::Document;
use kst_host::{Content, Digest, Entry, Expect, FileKind, Listed, MOST_LINKS, Op, Reach, Stat};

use super::overlay::Planned;
use super::probes::{BytesOf, DigestOf, ListingOf, StatOf};
use super::{Action, Halt, Observation, View};

/// Where a path leads.
#[derive(Debug, Clone)]
pub struct Resolved {
    /// The symlinks passed on the way, the path's own first.
    pub links: Vec<Entry>,
    /// Not a symlink.
    pub target: Entry,
}

/// Where the content of a path is to be found.
pub(super) enum Origin<'a> {
    Nothing,
    Host(AbsPath),
    Planned(&'a Content),
}

impl<'a> View<'a> {
    pub(super) fn look<O: Observation>(&self, question: O) -> Result<&'a O::Output, Halt> {
        self.observe_unless(question, &self.world.uncertain)
    }

    /// What is at a path, not following a symlink there.
    pub fn entry(&self, path: &AbsPath) -> Result<Entry, Halt> {
        let mut path = path.clone();
        for _ in 0..MOST_LINKS {
            if let Some(redirected) = self.world.overlay.redirect(&path) {
                path = redirected;
                continue;
            }
            let observed = self.look(StatOf(path.clone()))?.first();
            let observed = observed
                .ok_or_else(|| Halt::failed(format!("the host said nothing about {path}")))?;
            match self.world.overlay.redirect(&observed.path) {
                Some(redirected) => path = redirected,
                None => return Ok(self.world.overlay.over(observed)),
            }
        }
        Err(link_loop(&path))
    }

    /// What a path leads to through symlinks.
    pub fn resolve(&self, path: &AbsPath) -> Result<Resolved, Halt> {
        let (mut links, mut target) = (Vec::new(), self.entry(path)?);
        while let Some(FileKind::Symlink { target: text }) =
            target.stat.as_ref().map(|stat| &stat.kind)
        {
            if links.len() == MOST_LINKS {
                return Err(link_loop(path));
            }
            // The host has already followed the links that it has, which saves a round trip for each.
            let followed = self
                .look(StatOf(path.clone()))?
                .windows(2)
                .find(|pair| pair[0] == target);
            let next = match followed {
                Some(pair) => self.world.overlay.over(&pair[1]),
                None => self.entry(&target.path.join("..").join(text))?,
            };
            links.push(std::mem::replace(&mut target, next));
        }
        Ok(Resolved { links, target })
    }

    /// Whether something is there, through symlinks.
    pub fn exists(&self, path: &AbsPath) -> Result<bool, Halt> {
        Ok(self.resolve(path)?.target.stat.is_some())
    }

    /// Whether a symlink with this target would be met again on the way to that target.
    pub fn would_loop(&self, link: &AbsPath, target: &str) -> Result<bool, Halt> {
        let link = self.entry(link)?.path;
        let mut here = link.join("..");
        let mut names: Vec<_> = Path::new(target).iter().rev().map(OsString::from).collect();
        let mut links = 0;
        // Asked for together, the directories on the way take one round trip.
        here.join(target)
            .ancestors()
            .for_each(|directory| self.prefetch(StatOf(directory)));
        while let Some(name) = names.pop() {
            here = here.join(name);
            if here == link {
                return Ok(true);
            }
            let stat = match self.entry(&here) {
                Err(Halt::Need) => {
                    self.prefetch(StatOf(
                        names.iter().rev().fold(here, |path, name| path.join(name)),
                    ));
                    return Err(Halt::Need);
                }
                entry => entry.ok().and_then(|entry| entry.stat),
            };
            if let (Some(next), true) = (
                stat.as_ref().and_then(Stat::link_target),
                links < MOST_LINKS,
            ) {
                names.extend(Path::new(next).iter().rev().map(OsString::from));
                (here, links) = (here.join(".."), links + 1);
            }
        }
        Ok(false)
    }

    /// Fails if these actions make something below what is no directory, so that a plan says so too.
    pub fn check_parents(&self, actions: &[Action]) -> Result<(), Halt> {
        let (mut dealt_with, mut parents) = (foldhash::HashSet::default(), BTreeSet::new());
        for op in actions.iter().filter_map(Action::as_file_op) {
            if let Op::Write {
                path,
                expect: Expect::Nothing,
                ..
            }
            | Op::MakeDir { path, .. }
            | Op::Symlink { path, .. } = op
            {
                for parent in path
                    .ancestors()
                    .take_while(|parent| !dealt_with.contains(parent))
                {
                    if !parents.insert(parent) {
                        break;
                    }
                }
            }
            dealt_with.extend(op.path());
        }
        let answers: Vec<_> = parents
            .iter()
            .map(|parent| (parent, self.resolve(parent)))
            .collect();
        for (parent, answer) in answers {
            let in_the_way = match answer {
                Err(Halt::Need) => return Err(Halt::Need),
                // The operation will say what is wrong, if anything is.
                Err(_) => false,
                Ok(Resolved { links, target }) => target
                    .stat
                    .map_or(!links.is_empty(), |stat| stat.kind != FileKind::Directory),
            };
            if in_the_way {
                return Err(Halt::failed(format!(
                    "cannot create {parent}: it exists and is not a directory"
                )));
            }
        }
        Ok(())
    }

    /// The digest of a regular file, through symlinks; none if nothing is there.
    pub fn digest(&self, path: &AbsPath) -> Result<Option<Digest>, Halt> {
        match self.origin(path, |path| self.prefetch(DigestOf(path)))? {
            Origin::Nothing => Ok(None),
            Origin::Host(path) => Ok(Some(*self.look(DigestOf(path))?)),
            Origin::Planned(content) => content
                .digest()
                .map(Some)
                .ok_or_else(|| not_yet_written(path)),
        }
    }

    /// The bytes of a regular file, through symlinks; none if nothing is there.
    pub fn read(&self, path: &AbsPath) -> Result<Option<Arc<[u8]>>, Halt> {
        match self.origin(path, |path| self.prefetch(BytesOf(path)))? {
            Origin::Nothing => Ok(None),
            Origin::Host(path) => Ok(Some(self.look(BytesOf(path))?.clone())),
            Origin::Planned(Content::Bytes(bytes) | Content::Secret(bytes)) => {
                Ok(Some(bytes.clone()))
            }
            Origin::Planned(_) => Err(not_yet_written(path)),
        }
    }

    /// A file as text to edit, with the digest of its bytes. A missing file is an empty one.
    pub fn document(&self, path: &AbsPath) -> Result<(Arc<Document>, Digest), Halt> {
        self.world
            .documents
            .decode(path, self.read(path)?.unwrap_or_default())
    }

    /// What `parse` makes of a text, worked out once in this host's run. Each type must have only one such function.
    pub fn parsed<T: Clone + Send + 'static>(&self, text: &[u8], parse: fn(&[u8]) -> T) -> T {
        self.world.documents.parse(text, parse)
    }

    /// As [`Self::walk`], and also what is below those mount points that `enters` accepts.
    pub fn walk_across_mounts(
        &self,
        path: &AbsPath,
        reach: Reach,
        enters: &dyn Fn(&AbsPath) -> bool,
    ) -> Result<Cow<'a, [Listed]>, Halt> {
        let mut listing = self.walk(path, reach)?;
        let points = listing
            .iter()
            .filter(|listed| listed.is_mount && enters(&listed.path));
        let inner: Vec<_> = points
            .map(|point| self.walk_across_mounts(&point.path, reach, enters))
            .collect();
        if !inner.is_empty() {
            for inner in inner {
                listing.to_mut().extend_from_slice(&inner?);
            }
            listing
                .to_mut()
                .sort_by(|one, other| one.path.cmp(&other.path));
        }
        Ok(listing)
    }

    /// What is below a directory, sorted by path, but not below a mount point in it. Nothing if no directory is there.
    pub fn walk(&self, path: &AbsPath, reach: Reach) -> Result<Cow<'a, [Listed]>, Halt> {
        let target = self.resolve_asking(path, |path| self.prefetch(ListingOf(path, reach)))?;
        if !target
            .stat
            .is_some_and(|stat| stat.kind == FileKind::Directory)
        {
            return Ok(Cow::Borrowed(&[]));
        }
        let observed: &[Listed] = match self.world.overlay.get(&target.path) {
            Some(Planned::New { .. }) => &[],
            _ => self.look(ListingOf(self.spelling(path, &target.path), reach))?,
        };
        Ok(self.world.overlay.over_listing(
            observed,
            &self.spelling(path, &target.path),
            &target.path,
            reach,
        ))
    }

    /// Resolves a path. If that takes a round trip, `also` puts a second question into it.
    fn resolve_asking(&self, path: &AbsPath, also: impl FnOnce(AbsPath)) -> Result<Entry, Halt> {
        let resolved = self.resolve(path);
        if matches!(resolved, Err(Halt::Need)) {
            also(path.clone());
        }
        Ok(resolved?.target)
    }

    pub(super) fn origin(
        &self,
        path: &AbsPath,
        also: impl FnOnce(AbsPath),
    ) -> Result<Origin<'a>, Halt> {
        let target = self.resolve_asking(path, also)?;
        match (
            target.stat.map(|stat| stat.kind),
            self.world.overlay.get(&target.path),
        ) {
            (None, _) => Ok(Origin::Nothing),
            (
                Some(FileKind::File),
                Some(Planned::New {
                    content: Some(content),
                    ..
                }),
            ) => Ok(Origin::Planned(content)),
            (Some(FileKind::File), _) => Ok(Origin::Host(self.spelling(path, &target.path))),
            (Some(FileKind::Directory), _) => {
                Err(Halt::failed(format!("{path} is a directory, not a file")))
            }
            (Some(_), _) => Err(Halt::failed(format!("{path} is not a regular file"))),
        }
    }

    /// The path as it was asked for, unless planned links make it lead elsewhere than it does now.
    fn spelling(&self, path: &AbsPath, target: &AbsPath) -> AbsPath {
        let leads_to = self
            .look(StatOf(path.clone()))
            .ok()
            .and_then(|entries| entries.last());
        if leads_to.is_some_and(|entry| entry.path == *target) {
            path.clone()
        } else {
            target.clone()
        }
    }
}

fn link_loop(path: &AbsPath) -> Halt {
    Halt::failed(format!("{path} is a loop of symlinks"))
}

pub(super) fn not_yet_written(path: &AbsPath) -> Halt {
    Halt::Unknown(format!("{path} is written earlier in this run"))
}
