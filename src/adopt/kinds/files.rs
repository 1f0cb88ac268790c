//! Files, links and directories.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_host::{FileKind, Listed, Reach, Stat};
use kst_pki::Bundle;
use kst_resource::managed_file::{Target, follow};
use kst_system::secret_files;
use kst_world::{Halt, View};

use crate::adopt::answers::together;
use crate::adopt::draft::{Draft, FileCopy};
use crate::adopt::{sensitive, text};

pub const MARKED: &str = "kst has written a secret into it";

const LARGEST_FILE: u64 = 16 << 20;
/// The limits for one directory, with all below it.
const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: u64 = 256 << 20;

/// What a path leads to, which must be a regular file.
pub fn regular(view: &View, path: &AbsPath) -> Result<(AbsPath, Stat), Halt> {
    match follow(view, path)? {
        Target {
            path,
            stat:
                Some(
                    stat @ Stat {
                        kind: FileKind::File,
                        ..
                    },
                ),
        } => Ok((path, stat)),
        Target { stat, .. } => Err(mismatch(path, stat.as_ref())),
    }
}

fn mismatch(path: &AbsPath, found: Option<&Stat>) -> Halt {
    Halt::failed(match found.map(|stat| &stat.kind) {
        None => format!("{path} does not exist"),
        Some(FileKind::File) => format!("{path} is a regular file; adopt it as a `file`"),
        Some(FileKind::Directory) => format!("{path} is a directory; adopt it as a `dir`"),
        Some(FileKind::Symlink { .. }) => format!("{path} is a symlink; adopt it as a `link`"),
        Some(FileKind::Special) => {
            format!("{path} is a device, a socket or a pipe, which kst does not manage")
        }
    })
}

pub fn file(view: &View, path: &AbsPath) -> Result<Draft, Halt> {
    let (real, stat) = regular(view, path)?;
    let draft = described(view, path, &real, &stat)?;
    Ok(if real == *path {
        draft
    } else {
        draft.noting(format!("It is a symlink, so this manages {real}."))
    })
}

/// A file whose content is not to be looked at.
pub fn closed(view: &View, path: &AbsPath, stat: &Stat, reason: &str) -> Result<Draft, Halt> {
    let note =
        format!("The content stays on the host: {reason}. Only the owner and mode are managed.");
    Draft::new("file", path)
        .noting(note)
        .with_permissions(view, stat)
}

fn is_restricted(stat: &Stat) -> bool {
    stat.mode & 0o004 == 0
}

/// Whether kst has written a secret into the file. Whoever cannot see those records has only the signs to go by.
pub fn is_marked(view: &View, path: &AbsPath) -> Result<bool, Halt> {
    match secret_files::is_marked(view, path) {
        Err(Halt::Failed(_)) => Ok(false),
        marked => marked,
    }
}

/// The bytes of a file, or why they stay on the host.
fn content(
    view: &View,
    path: &AbsPath,
    real: &AbsPath,
    stat: &Stat,
) -> Result<Result<Arc<[u8]>, String>, Halt> {
    if let Some(reason) = sensitive::by_path(path).or_else(|| sensitive::by_path(real)) {
        return Ok(Err(reason.into()));
    } else if stat.size > LARGEST_FILE {
        return Ok(Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20)));
    }
    if is_marked(view, path)? {
        return Ok(Err(MARKED.into()));
    }
    let bytes = view.read(path)?.ok_or_else(|| mismatch(path, None))?;
    let is_leaf = || Bundle::from_pem(&bytes).is_ok_and(|bundle| !bundle.first().is_authority());
    Ok(sensitive::by_content(&bytes, is_restricted(stat))
        .or_else(|| {
            is_leaf().then_some("it is a certificate, and a copy would undo its next renewal")
        })
        .map_or(Ok(bytes), |reason| Err(reason.into())))
}

fn described(view: &View, path: &AbsPath, real: &AbsPath, stat: &Stat) -> Result<Draft, Halt> {
    let (draft, content) = (
        Draft::new("file", path).with_permissions(view, stat),
        content(view, path, real, stat),
    );
    let (mut draft, bytes) = match (draft?, content?) {
        (draft, Ok(bytes)) => (draft, bytes),
        (_, Err(reason)) => return closed(view, path, stat, &reason),
    };
    if is_restricted(stat) && !bytes.is_empty() {
        draft = draft.noting(
            "Not everyone may read it on the host. Look for secrets in it before you share it.",
        );
    }
    Ok(match text::inlined(&bytes) {
        Some(text) => draft.with("content", text),
        None => Draft {
            copy: Some(FileCopy {
                bytes,
                is_restricted: is_restricted(stat),
            }),
            ..draft
        },
    })
}

pub fn link(view: &View, path: &AbsPath) -> Result<Draft, Halt> {
    let stat = view.entry(path)?.stat;
    let Some(
        stat @ Stat {
            kind: FileKind::Symlink { target },
            ..
        },
    ) = &stat
    else {
        return Err(mismatch(path, stat.as_ref()));
    };
    let draft = Draft::new("link", path).with("target", target.as_str());
    if stat.uid == view.account().uid {
        Ok(draft)
    } else {
        draft.with_owners(view, stat)
    }
}

pub fn directory(view: &View, path: &AbsPath) -> Result<Draft, Halt> {
    match follow(view, path)?.stat {
        Some(stat) if stat.kind == FileKind::Directory => {
            Draft::new("dir", path).with_permissions(view, &stat)
        }
        other => Err(mismatch(path, other.as_ref())),
    }
}

/// A directory, and one resource for each thing in it.
pub fn tree(view: &View, path: &AbsPath) -> Result<Vec<Draft>, Halt> {
    let mut top = directory(view, path)?;
    let mut drafts = Vec::new();
    for listed in descendants(view, path)? {
        let Listed { path, stat, .. } = &listed;
        match (obstacle(view, &listed), &stat.kind) {
            (Some(obstacle), _) => top = top.noting(format!("{path} is left out: {obstacle}.")),
            (None, FileKind::Directory) => drafts.push(directory(view, path)),
            (None, FileKind::Symlink { .. }) => drafts.push(link(view, path)),
            (None, _) => drafts.push(described(view, path, path, stat)),
        }
    }
    together([Ok(top)].into_iter().chain(drafts))
}

fn obstacle(view: &View, Listed { path, stat, .. }: &Listed) -> Option<&'static str> {
    match stat.kind {
        _ if str::from_utf8(path.as_bytes()).is_err() => Some("its name is not UTF-8"),
        _ if path == view.state_dir() => Some("it holds kst's own records"),
        FileKind::Directory if path.as_path().ends_with(".git") => {
            Some("it is a repository's history")
        }
        FileKind::Special => Some("it is a device, a socket or a pipe"),
        _ => None,
    }
}

/// Level by level, so that a huge tree is refused before it is walked.
fn descendants(view: &View, top: &AbsPath) -> Result<Vec<Listed>, Halt> {
    let (mut found, mut level) = (Vec::new(), vec![top.clone()]);
    while !level.is_empty() {
        let children = together(
            level
                .iter()
                .map(|directory| view.walk(directory, Reach::Children)),
        )?
        .concat();
        let is_entered = |child: &&Listed| {
            child.stat.kind == FileKind::Directory && obstacle(view, child).is_none()
        };
        level = children
            .iter()
            .filter(is_entered)
            .map(|child| child.path.clone())
            .collect();
        found.extend(children);
        let bytes: u64 = found
            .iter()
            .map(|listed| listed.stat.size)
            .filter(|size| *size <= LARGEST_FILE)
            .sum();
        if found.len() > MOST_ENTRIES || bytes > MOST_BYTES {
            return Err(Halt::failed(format!(
                "{top} holds more than {MOST_ENTRIES} entries or {} MiB; adopt parts of it, or add `--shallow`",
                MOST_BYTES >> 20
            )));
        }
    }
    found.sort_by(|one, other| one.path.as_path().cmp(other.path.as_path()));
    Ok(found)
}
