//! What a decision does to a host's files beyond what its changes show: what is lost, and whether that can be undone.

use std::borrow::Cow;

use indexmap::IndexSet;
use kst_core::AbsPath;
use kst_host::{Content, Digest, Expect, FileKind, Op, Reach};
use kst_resource::{Decision, Undo, has_secret_names};
use kst_world::{Action, Halt, View};
use sha2::{Digest as _, Sha256};

use super::context::Context;

const MOST_NAMED: usize = 10;

/// Something on the host that an operation replaces or removes.
pub struct Loss {
    pub path: AbsPath,
    pub real: AbsPath,
    /// Of a regular file.
    pub size: u64,
    /// False if it only gets new content.
    pub is_removal: bool,
}

#[derive(Default)]
pub struct Impact {
    pub losses: Vec<Loss>,
    /// In a plan: of every operation, also those that are only counted.
    pub digest: Option<Digest>,
    /// Whether a host cannot take it back by itself.
    pub is_irreversible: bool,
}

fn is_outside(state_dir: &AbsPath, op: &Op) -> bool {
    matches!(op, Op::Together(_)) || op.path().is_some_and(|path| !path.starts_with(state_dir))
}

/// The operations on anything but kst's own records.
pub fn ops_outside<'a>(state_dir: &AbsPath, actions: &'a [Action]) -> Vec<Cow<'a, Op>> {
    let mut ops = Vec::new();
    for action in actions {
        match action.file_ops() {
            Cow::Borrowed(own) => ops.extend(own.iter().map(Cow::Borrowed)),
            Cow::Owned(own) => ops.extend(own.into_iter().map(Cow::Owned)),
        }
    }
    ops.retain(|op| is_outside(state_dir, op));
    ops
}

/// Whether some task does more than the journal can see.
pub fn has_opaque_task(state_dir: &AbsPath, actions: &[Action]) -> bool {
    actions.iter().any(|action| {
        matches!(action, Action::Task(_))
            && !action.file_ops().iter().any(|op| is_outside(state_dir, op))
    })
}

/// For a resource that failed after these operations of its own.
pub fn done_so_far(ops: &[Cow<Op>], has_secret_names: bool) -> Option<String> {
    let paths: IndexSet<_> = ops.iter().filter_map(|op| op.path()).collect();
    if paths.is_empty() {
        return None;
    }
    let said = format!("before it failed, it changed {} of its paths", paths.len());
    if has_secret_names {
        return Some(said);
    }
    let named: Vec<_> = paths
        .iter()
        .take(MOST_NAMED)
        .map(ToString::to_string)
        .collect();
    Some(format!(
        "{said}: {}{}",
        named.join(", "),
        if paths.len() > MOST_NAMED {
            ", …"
        } else {
            ""
        }
    ))
}

pub fn losses(view: &View, ops: &[Cow<Op>]) -> Result<Vec<Loss>, Halt> {
    let mut asked = Vec::new();
    for op in ops.iter().map(Cow::as_ref) {
        match op {
            Op::Write {
                expect: Expect::Nothing,
                ..
            } => {}
            Op::Write { path, .. }
            | Op::Symlink { path, .. }
            | Op::Remove { path }
            | Op::RemoveTree { path } => {
                asked.push((view.entry(path), path.clone(), op));
            }
            _ => {}
        }
    }
    let mut losses = Vec::new();
    for (entry, path, op) in asked {
        let (real, stat) = match entry {
            Err(Halt::Need) => return Err(Halt::Need),
            // The operation will say what is wrong.
            Err(_) => continue,
            Ok(entry) => (entry.path, entry.stat),
        };
        let Some(stat) = stat else { continue };
        if matches!(op, Op::RemoveTree { .. }) && stat.kind == FileKind::Directory {
            for listed in view
                .walk(&real, Reach::Tree)?
                .iter()
                .filter(|listed| listed.stat.kind == FileKind::File)
            {
                let (path, size) = (listed.path.clone(), listed.stat.size);
                losses.push(Loss {
                    real: path.clone(),
                    path,
                    size,
                    is_removal: true,
                });
            }
        }
        let is_removal = match op {
            Op::Write { .. } => false,
            Op::Symlink { .. } => !stat.is_link(),
            _ => true,
        };
        losses.push(Loss {
            path,
            real,
            size: if stat.kind == FileKind::File {
                stat.size
            } else {
                0
            },
            is_removal,
        });
    }
    Ok(losses)
}

impl Context<'_> {
    pub fn impact(
        &self,
        decision: &Decision,
        ops: &[Cow<Op>],
        losses: Vec<Loss>,
        state_dir: &AbsPath,
    ) -> Impact {
        let is_opaque = decision.undo.is_empty() && has_opaque_task(state_dir, &decision.actions);
        let needs_controller = decision.undo.iter().any(|undo| {
            matches!(
                undo,
                Undo::Mark { .. } | Undo::Object { .. } | Undo::Lasting { .. }
            )
        });
        Impact {
            losses: if decision.irrevocable.is_some() {
                Vec::new()
            } else {
                losses
            },
            digest: self.digest(decision, ops),
            is_irreversible: is_opaque || needs_controller || decision.irrevocable.is_some(),
        }
    }

    /// Leaves out what is secret, which could be guessed from a digest.
    fn digest(&self, decision: &Decision, ops: &[Cow<Op>]) -> Option<Digest> {
        if self.state.run.mode != crate::Mode::Plan || has_secret_names(&self.subject().declaration)
        {
            return None;
        }

        if ops.is_empty() {
            return None;
        }
        let (mut hasher, is_public) = (Sha256::new(), !self.subject().declaration.holds_secret());
        for op in ops {
            let Some(path) = op.path() else { continue };
            // Content that has no source on the controller is shown, as a diff or a digest.
            let has_source = decision.basis.is_some();
            let (verb, detail) = match op.as_ref() {
                Op::Write {
                    content: content @ (Content::Bytes(_) | Content::Upload { .. }),
                    permissions,
                    ..
                } if has_source => ("write", format!("{permissions:?} {:?}", content.digest())),
                Op::Write { permissions, .. } => ("write", format!("{permissions:?}")),
                Op::MakeDir { permissions, .. } => ("make", format!("{permissions:?}")),
                Op::SetPermissions { permissions, .. } => ("permit", format!("{permissions:?}")),
                Op::Symlink { target, .. } => ("link", target.clone()),
                _ => ("remove", String::new()),
            };
            hasher.update(format!(
                "\0{verb} {}\0",
                if is_public { &detail } else { "" }
            ));
            hasher.update(path.as_bytes());
        }
        // A link on the way may be pointed elsewhere after the review.
        for (path, _) in crate::redact::written(self.subject()) {
            let places = self
                .world
                .owners
                .declared
                .get()
                .into_iter()
                .flat_map(|declared| declared.real_paths(path));
            places.for_each(|real| hasher.update([b"\0", real.as_bytes()].concat()));
        }
        Some(Digest(hasher.finalize().into()))
    }
}
