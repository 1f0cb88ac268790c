//! A directory beside the states.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::digests::upload_source;
use super::{Body, Member, answer_for, blocking, unreadable};
use crate::world::{Failure, Fetched, Observation, Site, Touched};

/// Symlinks in it are members themselves and are not followed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceTree(pub PathBuf);

impl SourceTree {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }
}

impl Observation for SourceTree {
    type Output = Arc<[Member]>;

    async fn fetch(batch: &[Self], site: &Site) -> Fetched<Arc<[Member]>> {
        let mut answers = Vec::new();
        for source in batch {
            let (slot, root) = (answer_for(site, source.clone()), source.0.clone());
            answers.push(slot.get_or_init(|| blocking(move || scan(&root))).await.clone());
        }
        Ok(answers)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

fn scan(root: &Path) -> Result<Arc<[Member]>, Failure> {
    let (mut members, mut pending) = (Vec::new(), vec![(root.to_owned(), PathBuf::new())]);
    while let Some((directory, relative)) = pending.pop() {
        for entry in fs::read_dir(&directory).map_err(unreadable(&directory))? {
            let entry = entry.map_err(unreadable(&directory))?;
            let (file, path) = (entry.path(), relative.join(entry.file_name()));
            let (mode, body) = describe(&entry).map_err(unreadable(&file))?;
            if body == Body::Directory {
                pending.push((file, path.clone()));
            }
            members.push(Member { path, mode, body });
        }
    }
    members.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
    Ok(members.into())
}

/// As in git, all that counts of a mode is whether the file is executable: the rest is the checkout's umask.
fn describe(entry: &fs::DirEntry) -> io::Result<(u32, Body)> {
    let found = entry.metadata()?;
    if found.is_dir() {
        Ok((0o755, Body::Directory))
    } else if found.is_file() {
        let mode = if found.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        Ok((mode, Body::File(upload_source(&entry.path())?)))
    } else if found.is_symlink() {
        let target = fs::read_link(entry.path())?.into_os_string().into_string();
        Ok((0o777, Body::Symlink(target.map_err(|_| io::Error::other("the link's target is not UTF-8"))?)))
    } else {
        Err(io::Error::other("it is neither a file, a directory nor a symlink"))
    }
}
