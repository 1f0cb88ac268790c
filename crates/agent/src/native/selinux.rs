//! The SELinux labels of new files.
//!
//! The kernel gives a new file the type of its directory, while the policy may name another for its path. kst sets
//! that one, as `restorecon` would, except in a directory that someone has given a type of its own.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rustix::fs::XattrFlags;

use crate::convention::search_path;

const ATTRIBUTE: &str = "security.selinux";

static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| Path::new("/sys/fs/selinux/enforce").exists());

/// Something that has just been made.
pub struct New<'a> {
    /// Where it is going to be.
    pub path: &'a Path,
    /// Where it is now.
    pub object: &'a Path,
}

/// `class` is `file`, `dir` or `lnk_file`. What cannot be labelled keeps the kernel's choice: its file system may have
/// no labels, or the account no right to change them.
pub fn label<'a>(class: &str, new: impl IntoIterator<Item = New<'a>>) {
    if !*IS_ENABLED {
        return;
    }
    let new: Vec<_> = new.into_iter().collect();
    let contexts = policy(class, new.iter().map(|new| new.path));
    let mut differing = Vec::new();
    for (new, context) in new.iter().zip(contexts) {
        let parent = new.path.parent().and_then(|it| it.canonicalize().ok());
        if let Some(parent) = parent
            && type_of(&context).is_some()
            && !has_type_of(new.object, &context)
        {
            differing.push((new.object, context, parent));
        }
    }
    let parents: BTreeSet<&PathBuf> = differing.iter().map(|(.., parent)| parent).collect();
    let contexts = policy("dir", parents.iter().map(|parent| parent.as_path()));
    let by_parent: HashMap<_, _> = parents.into_iter().zip(contexts).collect();
    for (object, context, parent) in &differing {
        let usual = by_parent.get(parent);
        if usual.is_some_and(|usual| has_type_of(parent, usual)) {
            _ = rustix::fs::lsetxattr(*object, ATTRIBUTE, context.as_bytes(), XattrFlags::empty());
        }
    }
}

/// A line for each path, or none at all if the host lacks the tool.
fn policy<'a>(class: &str, paths: impl ExactSizeIterator<Item = &'a Path>) -> Vec<String> {
    let count = paths.len();
    if count == 0 {
        return Vec::new();
    }
    let inherited = std::env::var("PATH").unwrap_or_default();
    let output = Command::new("matchpathcon")
        .args(["-n", "-m", class])
        .args(paths)
        .env("PATH", search_path(&inherited))
        .stdin(Stdio::null())
        .output();
    let printed = output.map(|output| output.stdout).unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let lines: Vec<_> = printed.lines().map(String::from).collect();
    if lines.len() == count {
        lines
    } else {
        Vec::new()
    }
}

fn has_type_of(object: &Path, context: &str) -> bool {
    let mut buffer = [0; 1024];
    let length = rustix::fs::lgetxattr(object, ATTRIBUTE, &mut buffer).unwrap_or(0);
    let own = String::from_utf8_lossy(&buffer[..length]);
    type_of(own.trim_end_matches('\0')) == type_of(context)
}

fn type_of(context: &str) -> Option<&str> {
    context.split(':').nth(2)
}
