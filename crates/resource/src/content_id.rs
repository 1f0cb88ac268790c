//! Telling whether a path still has what kst put there.

use kst_core::AbsPath;
use kst_host::{Digest, FileKind, Op};
use kst_world::{Halt, View};
use serde::{Deserialize, Serialize};

/// Stands for a file's bytes, a link's target or the fact of a directory, but not for permissions. A stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContentId(String);

impl ContentId {
    pub fn file(digest: Digest) -> Self {
        Self(format!("file {digest}"))
    }

    pub fn link(target: &str) -> Self {
        Self(format!("link {}", Digest::of(target)))
    }

    pub fn directory() -> Self {
        Self("directory".into())
    }

    pub fn of(kind: &FileKind, digest: Option<Digest>) -> Option<Self> {
        match kind {
            FileKind::File => digest.map(Self::file),
            FileKind::Symlink { target } => Some(Self::link(target)),
            FileKind::Directory => Some(Self::directory()),
            FileKind::Special => None,
        }
    }

    pub fn left_by(op: &Op) -> Option<Self> {
        match op {
            Op::Write { content, .. } => content.digest().map(Self::file),
            Op::Symlink { target, .. } => Some(Self::link(target)),
            Op::MakeDir { .. } => Some(Self::directory()),
            _ => None,
        }
    }

    /// Of what is at a path, not following a symlink there.
    pub fn at(view: &View, path: &AbsPath) -> Result<Option<Self>, Halt> {
        let (digest, Some(stat)) = (view.digest(path), view.entry(path)?.stat) else {
            return Ok(None);
        };
        let digest = if stat.kind == FileKind::File {
            digest?
        } else {
            None
        };
        Ok(Self::of(&stat.kind, digest))
    }
}
