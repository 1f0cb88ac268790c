//! From an archive's entries to a tree in which every member lies below real directories of that same tree.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use kst_core::limits;

use super::error::ArchiveError;
use super::limit::{MOST_ENTRIES, SizeBudget};
use super::store::{Contents, EntryKind, Stored};
use crate::controller::{Body, Member};

const LONGEST_PATH: usize = 4095;
const LONGEST_NAME: usize = 255;

/// Of two entries with one name the later counts, as it does for tar.
pub fn arrange(
    entries: &[Stored],
    strip: usize,
    contents: &Contents,
    budget: SizeBudget,
) -> Result<Vec<Member>, ArchiveError> {
    let mut tree = Tree {
        members: BTreeMap::new(),
        budget,
    };
    // By their whole names, for hard links: these become copies.
    let mut earlier: HashMap<PathBuf, Body> = HashMap::new();
    for Stored { name, mode, kind } in entries {
        let refuse = |problem| ArchiveError::entry(name, problem);
        let (whole, path) = (
            relative(name, 0).map_err(refuse)?,
            relative(name, strip).map_err(refuse)?,
        );
        let body = match kind {
            EntryKind::Directory => Body::Directory,
            EntryKind::File {
                number,
                digest,
                size,
            } => Body::File(contents.get(*number, *digest, *size)),
            EntryKind::Symlink(target) => {
                let fits = |target: &&str| {
                    (1..=LONGEST_PATH).contains(&target.len()) && !target.contains('\0')
                };
                let target = std::str::from_utf8(target).ok().filter(fits);
                Body::Symlink(
                    target
                        .ok_or_else(|| refuse("is a link with an unusable target"))?
                        .to_owned(),
                )
            }
            EntryKind::HardLink(target) => {
                let body = relative(target, 0)
                    .ok()
                    .and_then(|target| earlier.get(&target).cloned());
                body.ok_or_else(|| refuse("is a hard link to a file outside the archive"))?
            }
        };
        if body != Body::Directory {
            earlier.insert(whole, body.clone());
        }
        if !path.as_os_str().is_empty() {
            let mode = safe_mode(*mode, &body);
            tree.place(Member { path, mode, body }, name)?;
        }
    }
    match (tree.members.is_empty(), strip) {
        (true, 0) => Err(ArchiveError::Empty),
        (true, _) => Err(ArchiveError::AllStripped(strip)),
        (false, _) => Ok(tree.members.into_values().collect()),
    }
}

/// A leading `.` counts for `strip`, as it does for GNU tar.
fn relative(name: &[u8], strip: usize) -> Result<PathBuf, &'static str> {
    let parts = || {
        name.split(|byte| *byte == b'/')
            .filter(|part| !part.is_empty())
    };
    if name.starts_with(b"/") || parts().any(|part| part == b"..") {
        Err("would land outside the directory")
    } else if name.contains(&0)
        || name.len() > LONGEST_PATH
        || parts().any(|part| part.len() > LONGEST_NAME)
    {
        Err("has a name that no file can have")
    } else if parts().count() > limits::NESTING {
        Err("is more than 128 directories deep")
    } else {
        Ok(parts()
            .skip(strip)
            .filter(|part| *part != b".")
            .map(OsStr::from_bytes)
            .collect())
    }
}

/// No set-id bits, and only the owner may write. The owner must be able to look, or no later run could compare.
fn safe_mode(mode: u32, body: &Body) -> u32 {
    mode & 0o755
        | if *body == Body::Directory {
            0o700
        } else {
            0o400
        }
}

/// What the host will be given, so each member counts against the limits, whether the archive holds it or implies it.
struct Tree {
    members: BTreeMap<PathBuf, Member>,
    budget: SizeBudget,
}

impl Tree {
    /// `name` is that of the entry.
    fn place(&mut self, member: Member, name: &[u8]) -> Result<(), ArchiveError> {
        let refuse = |problem| Err(ArchiveError::entry(name, problem));
        for parent in member
            .path
            .ancestors()
            .skip(1)
            .filter(|parent| !parent.as_os_str().is_empty())
        {
            match self.members.get(parent).map(|parent| &parent.body) {
                Some(Body::Directory) => break,
                Some(Body::Symlink(_)) => {
                    return refuse(
                        "lies behind a symlink, and so could land outside the directory",
                    );
                }
                Some(Body::File(_)) => return refuse("lies below a file"),
                None => self.insert(Member {
                    path: parent.to_owned(),
                    mode: 0o755,
                    body: Body::Directory,
                })?,
            }
        }
        match self.members.get(&member.path) {
            Some(earlier)
                if (earlier.body == Body::Directory) != (member.body == Body::Directory) =>
            {
                refuse("is both a directory and something else")
            }
            _ => self.insert(member),
        }
    }

    fn insert(&mut self, member: Member) -> Result<(), ArchiveError> {
        let size = match &member.body {
            Body::File(content) => content.size(),
            Body::Directory if self.members.contains_key(&member.path) => 0,
            Body::Directory | Body::Symlink(_) => 1,
        };
        self.budget.spend_blocks(size)?;
        self.members.insert(member.path.clone(), member);
        if self.members.len() > MOST_ENTRIES {
            Err(ArchiveError::TooManyEntries(MOST_ENTRIES))
        } else {
            Ok(())
        }
    }
}
