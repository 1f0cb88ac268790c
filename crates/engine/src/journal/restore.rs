//! The resources that only a rollback has.

use kst_core::value::Value;
use kst_host::{Content, Digest, Entry, Expect, FileKind, Op, Permissions, Reach};
use kst_resource::managed_file::{LARGEST_DIFFED, short};
use kst_resource::{Change, Decision, Diff, Resource, UndoCommand};
use kst_system::tool::RunTool;
use kst_world::{Action, Halt, View};

use super::format::{Shape, Showing, Snapshot};
use super::storage::RunDirectory;
use super::undoing::Restoration;

/// What becomes of something that was changed after the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaterChanges {
    Refuse,
    Overwrite,
}

fn changed_since(what: impl std::fmt::Display) -> Halt {
    Halt::failed(format!(
        "{what} has changed since that run; `--force` puts it back all the same"
    ))
}

/// One path as it was.
pub(super) struct RestorePath {
    pub restoration: Restoration,
    pub place: RunDirectory,
    pub later: LaterChanges,
}

/// One half of a key pair. If the other half has to go back too, both do or neither.
pub(super) struct RestorePair {
    pub own: RestorePath,
    pub partner: RestorePath,
}

impl Resource for RestorePair {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (decision, partner) = (self.own.decide(view), self.partner.decide(view));
        let mut decision = decision?;
        let is_write =
            |decision: &Decision| matches!(decision.actions[..], [Action::File(Op::Write { .. })]);
        if !is_write(&decision) {
            return Ok(decision);
        }
        let partner = partner?;
        if is_write(&partner) {
            decision.actions.insert(0, Action::File(Op::Together(2)));
            decision.actions.extend(partner.actions);
            decision.secret_files.extend(partner.secret_files);
            decision.change(Change::new(
                "together_with",
                Value::Null,
                self.partner.restoration.id().to_string(),
            ));
        }
        Ok(decision)
    }
}

impl Resource for RestorePath {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let Restoration {
            path, before, left, ..
        } = &self.restoration;
        let minds_content = left
            .iter()
            .chain([before])
            .any(|snapshot| snapshot.content().is_some());
        let digest = if minds_content {
            view.digest(path)
        } else {
            Ok(None)
        };
        let Entry { path: real, stat } = view.entry(path)?;
        // Whoever made that link would choose the file that kst overwrites.
        if real != *path {
            return Err(Halt::failed(format!(
                "{path} now leads through a symlink to {real}; remove that link"
            )));
        }
        let is_file = stat
            .as_ref()
            .is_some_and(|stat| stat.kind == FileKind::File);
        let now = Snapshot::of(stat.as_ref(), if is_file { digest? } else { None });
        let mut decision = Decision::default();
        if before.describes(&now) {
            return Ok(decision);
        }
        if self.later == LaterChanges::Refuse && !left.iter().any(|left| left.describes(&now)) {
            return Err(changed_since(path));
        }
        if before.has_shape_of(&now) {
            decision.changes.extend(permission_changes(before, &now));
            decision.op(Op::SetPermissions {
                path: path.clone(),
                permissions: before.permissions(),
            });
            return Ok(decision);
        }
        if now.shape == Shape::Directory && !view.walk(path, Reach::Children)?.is_empty() {
            return match before.shape {
                Shape::Nothing => Ok(Decision::spare_occupied_directory()),
                _ => Err(Halt::failed(format!(
                    "{path} is a directory with other things in it; move them away"
                ))),
            };
        }
        self.replace(view, &now, stat.map_or(0, |stat| stat.size), &mut decision)?;
        Ok(decision)
    }
}

impl RestorePath {
    fn replace(
        &self,
        view: &View,
        now: &Snapshot,
        size: u64,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let (path, before) = (self.restoration.path.clone(), &self.restoration.before);
        let permissions = before.permissions();
        let is_atomic = |shape: &Shape| matches!(shape, Shape::File { .. } | Shape::Link { .. });
        let is_swap = is_atomic(&now.shape) && is_atomic(&before.shape);
        if now.shape != Shape::Nothing && !is_swap {
            decision.op(Op::Remove { path: path.clone() });
        }
        match (&before.shape, &now.shape) {
            (Shape::Nothing, _) => decision.change(Change::removed()),
            (_, Shape::Nothing) => decision.change(Change::created()),
            (Shape::File { .. }, Shape::File { .. }) => {}
            (Shape::Link { target: to }, Shape::Link { target }) => {
                let is_secret = self.restoration.exposure == Showing::Secret;
                let shown = |text: &str| {
                    if is_secret {
                        Value::from(text).into_secret()
                    } else {
                        text.into()
                    }
                };
                decision.change(Change::new("target", shown(target), shown(to)))
            }
            (before, now) => decision.change(Change::new("type", noun(now), noun(before))),
        }
        match (&before.shape, before.content()) {
            (Shape::Nothing, _) => return Ok(()),
            (Shape::Directory, _) => decision.op(Op::MakeDir { path, permissions }),
            (Shape::Link { target }, _) => {
                decision.op(Op::Symlink {
                    path: path.clone(),
                    target: target.clone(),
                });
                decision.op(Op::SetPermissions { path, permissions });
            }
            (_, Some(digest)) => {
                if self.restoration.exposure == Showing::Secret {
                    decision.secret_files.push(path.clone());
                }
                let (content, diff) = self.saved(view, digest, now.content().map(|_| size))?;
                let from = now.content().map_or(Value::Null, short);
                decision.change(Change::new("content", from, short(digest)).with_diff(diff));
                let expect = now.content().map_or(Expect::Anything, Expect::Digest);
                decision.op(Op::Write {
                    path,
                    content,
                    permissions,
                    expect,
                    validate: None,
                });
            }
            (_, None) => return Err(Halt::failed(format!("the journal has no copy of {path}"))),
        }
        if std::mem::discriminant(&before.shape) == std::mem::discriminant(&now.shape) {
            decision.changes.extend(permission_changes(before, now));
        }
        Ok(())
    }

    /// The run's copy of the old content, and how it differs from a file of `size` that is there now.
    fn saved(
        &self,
        view: &View,
        digest: Digest,
        size: Option<u64>,
    ) -> Result<(Content, Option<Diff>), Halt> {
        let (path, from) = (&self.restoration.path, self.place.saved(digest));
        let (found, entry) = (view.digest(&from), view.entry(&from));
        let (Some(stat), true) = (entry?.stat, found? == Some(digest)) else {
            return Err(Halt::failed(format!(
                "the journal's copy of {path} is missing or damaged: {from}"
            )));
        };
        let mut diff = None;
        if self.restoration.exposure == Showing::Diffs
            && size.is_some_and(|size| size.max(stat.size) <= LARGEST_DIFFED)
        {
            let (old, new) = (view.read(path), view.read(&from));
            diff = old?.zip(new?).map(|(old, new)| Diff {
                path: Some(path.clone()),
                old,
                new,
            });
        }
        Ok((
            Content::Copy {
                from,
                digest,
                size: stat.size,
            },
            diff,
        ))
    }
}

fn noun(shape: &Shape) -> &'static str {
    match shape {
        Shape::Nothing => "nothing",
        Shape::File { .. } => "a file",
        Shape::Directory => "a directory",
        Shape::Link { .. } => "a link",
        Shape::Special => "a special file",
    }
}

fn permission_changes(before: &Snapshot, now: &Snapshot) -> impl Iterator<Item = Change> {
    let words = |Permissions { uid, gid, mode }| {
        [
            uid.map(|uid| uid.to_string()),
            gid.map(|gid| gid.to_string()),
            mode.map(|mode| format!("{mode:04o}")),
        ]
    };
    let pairs = words(now.permissions())
        .into_iter()
        .zip(words(before.permissions()));
    let differing = ["owner", "group", "mode"]
        .into_iter()
        .zip(pairs)
        .filter(|(_, (from, to))| from != to);
    differing.filter_map(|(attribute, (from, to))| Some(Change::new(attribute, from?, to?)))
}

/// An object as it was `before`, unless it is no longer as the run `left` it.
pub(super) struct RestoreObject {
    pub before: Box<dyn Resource>,
    pub left: Box<dyn Resource>,
    pub later: LaterChanges,
}

impl Resource for RestoreObject {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (decision, since) = (self.before.decide(view), self.left.decide(view));
        let decision = decision?;
        if self.later == LaterChanges::Refuse
            && !decision.changes.is_empty()
            && !since?.changes.is_empty()
        {
            return Err(changed_since("it"));
        }
        Ok(decision)
    }
}

/// A mark as it was, unless it no longer has the value that the run `left`.
pub(super) struct RestoreMark {
    pub mark: Box<dyn Resource>,
    pub left: Option<String>,
    pub later: LaterChanges,
}

impl Resource for RestoreMark {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let decision = self.mark.decide(view)?;
        match decision
            .changes
            .iter()
            .find(|change| change.from.as_str() != self.left.as_deref())
        {
            Some(change) if self.later == LaterChanges::Refuse => Err(changed_since(format_args!(
                "the {}",
                change.reason.as_deref().unwrap_or("mark")
            ))),
            _ => Ok(decision),
        }
    }

    fn batch_key(&self) -> Option<String> {
        self.mark.batch_key()
    }
}

pub(super) struct Rerun(pub UndoCommand);

impl Resource for Rerun {
    fn decide(&self, _: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            unverifiable: true,
            ..Decision::default()
        };
        decision.change(Change::new(
            "run",
            Value::Null,
            self.0.argv.first().map_or("", String::as_str),
        ));
        decision.task(RunTool(self.0.command()));
        Ok(decision)
    }
}
