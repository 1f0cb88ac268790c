//! What a decision does to a host's files beyond what its changes show: what is lost, and whether that can be undone.

use indexmap::IndexSet;
use kst_core::AbsPath;
use kst_host::{Content, Digest, Expect, FileKind, Op, Reach};
use kst_resource::{Decision, Undo, has_secret_names};
use kst_world::{Action, Halt, View};
use sha2::{Digest as _, Sha256};

use super::inquiry::Inquiry;

const MOST_NAMED: usize = 10;

/// Something on the host that an operation replaces or removes.
pub(super) struct Loss {
    pub path: AbsPath,
    pub real: AbsPath,
    /// Of a regular file.
    pub size: u64,
    /// False if it only gets new content.
    pub is_removal: bool,
}

#[derive(Default)]
pub(super) struct Impact {
    pub losses: Vec<Loss>,
    /// In a plan: of every operation, also those that are only counted.
    pub digest: Option<Digest>,
    /// Whether a host cannot take it back by itself.
    pub is_lasting: bool,
}

fn action_ops(state_dir: &AbsPath, action: &Action) -> Vec<Op> {
    let is_outside = |op: &&Op| {
        matches!(op, Op::Together(_)) || op.path().is_some_and(|path| !path.starts_with(state_dir))
    };
    action
        .file_ops()
        .iter()
        .filter(is_outside)
        .cloned()
        .collect()
}

/// The operations on anything but kst's own records.
pub(super) fn ops_outside(state_dir: &AbsPath, actions: &[Action]) -> Vec<Op> {
    actions
        .iter()
        .flat_map(|action| action_ops(state_dir, action))
        .collect()
}

pub(super) fn host_ops(view: &View, decision: &Decision) -> Vec<Op> {
    ops_outside(view.state_dir(), &decision.actions)
}

/// Whether some task does more than the journal can see.
pub(super) fn has_opaque_task(state_dir: &AbsPath, actions: &[Action]) -> bool {
    actions
        .iter()
        .any(|action| matches!(action, Action::Task(_)) && action_ops(state_dir, action).is_empty())
}

/// For a resource that failed after these operations of its own.
pub(super) fn done_so_far(ops: &[Op], has_secret_names: bool) -> Option<String> {
    let paths: IndexSet<_> = ops.iter().filter_map(Op::path).collect();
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

pub(super) fn losses(view: &View, decision: &Decision) -> Result<Vec<Loss>, Halt> {
    let mut asked = Vec::new();
    for op in host_ops(view, decision) {
        match &op {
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

impl Inquiry<'_> {
    pub fn impact(&self, view: &View, decision: &Decision) -> Result<Impact, Halt> {
        let is_opaque =
            decision.undo.is_empty() && has_opaque_task(view.state_dir(), &decision.actions);
        let needs_cluster = decision
            .undo
            .iter()
            .any(|undo| matches!(undo, Undo::Mark { .. }));
        Ok(Impact {
            losses: if decision.irrevocable.is_some() {
                Vec::new()
            } else {
                losses(view, decision)?
            },
            digest: self.digest(view, decision),
            is_lasting: is_opaque || needs_cluster || decision.irrevocable.is_some(),
        })
    }

    /// Leaves out what is secret, which could be guessed from a digest.
    fn digest(&self, view: &View, decision: &Decision) -> Option<Digest> {
        if self.board.run.mode != super::Mode::Plan || has_secret_names(&self.subject().declaration)
        {
            return None;
        }
        let ops = host_ops(view, decision);
        if ops.is_empty() {
            return None;
        }
        let (mut hasher, is_public) = (Sha256::new(), !self.subject().declaration.holds_secret());
        for op in ops {
            let Some(path) = op.path() else { continue };
            // Content that has no source on the controller is shown, as a diff or a digest.
            let has_source = decision.basis.is_some();
            let (verb, detail) = match &op {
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
        for (path, _) in super::secrecy::written(self.subject()) {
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
