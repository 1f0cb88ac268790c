//! One regular file on a host: what every kind that writes files has in common.

use std::sync::Arc;

use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ModeTarget};
use kst_host::{Command, Content, Digest, Entry, Expect, FileKind, Op, Stat};
use kst_world::{Halt, View};

use super::ownership::Ownership;
use super::{Change, Decision, Diff};

/// A larger file is compared by digest alone, and shows no diff.
pub const LARGEST_DIFFED: u64 = 256 * 1024;

#[derive(Debug, Clone)]
pub struct ManagedFile {
    pub path: AbsPath,
    pub ownership: Ownership,
    /// Must accept new content before it replaces the old; `%s` in an argument is the candidate's path.
    pub validate: Option<Command>,
}

/// Where a change to a path lands, and what is there.
pub struct Target {
    pub path: AbsPath,
    pub stat: Option<Stat>,
}

/// Follows a symlink at a declared path, if it can be trusted.
pub fn follow(view: &View, path: &AbsPath) -> Result<Target, Halt> {
    let resolved = view.resolve(path)?;
    // Whoever owns a link chooses the file that kst would overwrite.
    let trusted = [0, view.account().uid];
    let is_foreign = |link: &&Entry| {
        link.stat
            .as_ref()
            .is_some_and(|stat| !trusted.contains(&stat.uid))
    };
    if let Some(link) = resolved.links.iter().find(is_foreign) {
        let (link, target) = (&link.path, &resolved.target.path);
        return Err(Halt::failed(format!(
            "{link} is a symlink that belongs to another user; remove it, or manage {target} directly"
        )));
    }
    let path = if resolved.links.is_empty() {
        path.clone()
    } else {
        resolved.target.path
    };
    Ok(Target {
        path,
        stat: resolved.target.stat,
    })
}

/// A digest as a change shows it.
pub fn short(digest: Digest) -> Value {
    format!("sha256:{:.12}", digest.to_string()).into()
}

impl ManagedFile {
    pub fn new(path: AbsPath, ownership: Ownership) -> Self {
        Self {
            path,
            ownership,
            validate: None,
        }
    }

    fn target(&self, view: &View) -> Result<Target, Halt> {
        let (target, ids) = (follow(view, &self.path), self.ownership.ids(view));
        let target = target?;
        // Only the need matters here: an unknown owner must not stop a file from being read.
        if ids == Err(Halt::Need) {
            return Err(Halt::Need);
        }
        match target.stat.as_ref().map(|stat| &stat.kind) {
            None | Some(FileKind::File) => {}
            Some(FileKind::Directory) => {
                return Err(Halt::failed(format!(
                    "{} is a directory, not a file",
                    self.path
                )));
            }
            Some(_) => return Err(Halt::failed(format!("{} is not a regular file", self.path))),
        }
        Ok(target)
    }

    /// The file's bytes, if it exists.
    pub fn read(&self, view: &View) -> Result<Option<Arc<[u8]>>, Halt> {
        let (bytes, target) = (view.read(&self.path), self.target(view));
        target?;
        bytes
    }

    /// The same with a handle in place of each private key.
    pub fn read_masked(&self, view: &View) -> Result<Option<Arc<[u8]>>, Halt> {
        let (bytes, target) = (view.read_masked(&self.path), self.target(view));
        target?;
        bytes
    }

    /// Makes the file hold `content` with the right permissions, and reports each difference, with a diff.
    pub fn fill(&self, view: &View, content: Content, decision: &mut Decision) -> Result<(), Halt> {
        let (current, target) = (view.digest(&self.path), self.target(view));
        self.fill_target(view, target?, current?, content, decision)
    }

    /// As [`Self::fill`], for one who has asked for the file's digest already.
    pub fn fill_over(
        &self,
        view: &View,
        current: Option<Digest>,
        content: Content,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        self.fill_target(view, self.target(view)?, current, content, decision)
    }

    fn fill_target(
        &self,
        view: &View,
        target: Target,
        current: Option<Digest>,
        content: Content,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let wanted = content.digest();
        if current.is_some() && current == wanted {
            return self.permit(view, target, decision);
        }
        if current.is_none() {
            decision.create();
        }
        let (from, to) = (
            current.map_or(Value::Null, short),
            wanted.map_or_else(|| Value::unknown(Type::String), short),
        );
        decision.change(
            Change::new("content", from, to).with_diff(self.diff(view, &target, &content)?),
        );
        self.put(
            view,
            target,
            content,
            current.map_or(Expect::Nothing, Expect::Digest),
            decision,
        )
    }

    /// Replaces the bytes that [`Self::read`] gave. Reports only the permissions: the caller says why it writes.
    pub fn write(
        &self,
        view: &View,
        old: Option<&[u8]>,
        content: Content,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        self.put(
            view,
            self.target(view)?,
            content,
            old.map_or(Expect::Nothing, |old| Expect::Digest(Digest::of(old))),
            decision,
        )
    }

    /// As [`Self::write`], after [`Self::read_masked`].
    pub fn write_masked(
        &self,
        view: &View,
        content: Content,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let (expect, target) = (view.expectation(&self.path), self.target(view));
        self.put(view, target?, content, expect?, decision)
    }

    /// Puts the file in place of the symlink at its path, whose target stays as it is.
    pub fn replace_link(
        &self,
        view: &View,
        content: Content,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let target = |path| Target { path, stat: None };
        // The link must not go before the content is accepted.
        if self.validate.is_some() {
            let trial = view.state_dir().join(format!(
                "trial-{}",
                Digest::of(self.path.to_string().as_bytes())
            ));
            let mut own = Decision::default();
            self.put(
                view,
                target(trial.clone()),
                content.clone(),
                Expect::Nothing,
                &mut own,
            )?;
            decision.actions.extend(own.actions);
            decision.op(Op::Remove { path: trial });
        }
        decision.change(Change::new(
            "type",
            Value::from("link"),
            Value::from("file"),
        ));
        decision.op(Op::Remove {
            path: self.path.clone(),
        });
        self.put(
            view,
            target(self.path.clone()),
            content,
            Expect::Nothing,
            decision,
        )
    }

    /// Leaves the content alone and corrects the permissions, if the file exists.
    pub fn keep(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        self.permit(view, self.target(view)?, decision)
    }

    fn permit(&self, view: &View, target: Target, decision: &mut Decision) -> Result<(), Halt> {
        let Target {
            path,
            stat: Some(stat),
        } = target
        else {
            return Ok(());
        };
        let permissions = self.ownership.wanted(view, Some(&stat), ModeTarget::File)?;
        let changes = self.ownership.changes(view, Some(&stat), permissions)?;
        if !changes.is_empty() {
            decision.changes.extend(changes);
            decision.op(Op::SetPermissions { path, permissions });
        }
        Ok(())
    }

    /// Removes the file, or the link at its path. Reports nothing; returns whether anything was there.
    pub fn remove(&self, view: &View, decision: &mut Decision) -> Result<bool, Halt> {
        match view.entry(&self.path)?.stat.map(|stat| stat.kind) {
            None => return Ok(false),
            Some(FileKind::Directory) => {
                return Err(Halt::failed(format!(
                    "{} is a directory; remove it with a `dir`",
                    self.path
                )));
            }
            Some(_) => decision.op(Op::Remove {
                path: self.path.clone(),
            }),
        }
        Ok(true)
    }

    fn put(
        &self,
        view: &View,
        target: Target,
        content: Content,
        expect: Expect,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let permissions = self
            .ownership
            .wanted(view, target.stat.as_ref(), ModeTarget::File)?;
        decision.changes.extend(
            self.ownership
                .changes(view, target.stat.as_ref(), permissions)?,
        );
        decision.op(Op::Write {
            path: target.path,
            content,
            permissions,
            expect,
            validate: self.validate.clone(),
        });
        Ok(())
    }

    fn diff(&self, view: &View, target: &Target, content: &Content) -> Result<Option<Diff>, Halt> {
        let Content::Bytes(new) = content else {
            return Ok(None);
        };
        if content
            .size()
            .max(target.stat.as_ref().map_or(0, |stat| stat.size))
            > LARGEST_DIFFED
        {
            return Ok(None);
        }
        match view.read_masked(&self.path) {
            Ok(old) => Ok(Some(Diff {
                path: Some(self.path.clone()),
                old: old.unwrap_or_default(),
                new: new.clone(),
            })),
            Err(Halt::Need) => Err(Halt::Need),
            Err(_) => Ok(None),
        }
    }
}
