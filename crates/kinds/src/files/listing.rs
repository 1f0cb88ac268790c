//! What a host has at many paths below one directory.

use std::borrow::Cow;

use kst_core::AbsPath;
use kst_host::{FileKind, Listed, Reach};
use kst_world::{Halt, View};

/// Up to this many paths are asked for one by one, which spares hashing the rest of a directory such as `/usr/local`.
const MOST_ASKED_SINGLY: usize = 1000;

/// Sorted by path. Holds nothing that lies behind a symlink.
pub struct TreeListing<'a>(pub Cow<'a, [Listed]>);

impl<'a> TreeListing<'a> {
    /// All that is below `root`, with the digests of files. It enters only the mount points that are among `paths`.
    pub fn whole(view: &View<'a>, root: &AbsPath, paths: &[&AbsPath]) -> Result<Self, Halt> {
        let enters = |point: &AbsPath| paths.iter().any(|path| path.starts_with(point));
        view.walk_across_mounts(root, Reach::HashedTree, &enters)
            .map(Self)
    }

    /// Covers at least these paths, with the digests of files.
    pub fn of(view: &View<'a>, root: &AbsPath, paths: &[&AbsPath]) -> Result<Self, Halt> {
        if paths.len() > MOST_ASKED_SINGLY {
            return Self::whole(view, root, paths);
        }
        let with_parents = paths
            .iter()
            .flat_map(|path| path.ancestors().chain([(*path).clone()]));
        let mut paths: Vec<_> = with_parents
            .filter(|path| path != root && path.starts_with(root))
            .collect();
        paths.sort_unstable();
        paths.dedup();
        let answers: Vec<_> = paths
            .into_iter()
            .map(|path| (view.digest(&path), view.entry(&path), path))
            .collect();
        let mut found_tree = Self(Cow::Owned(Vec::new()));
        for (digest, entry, path) in answers {
            if !path
                .parent()
                .is_some_and(|parent| parent == *root || found_tree.is_directory(&parent))
            {
                continue;
            }
            if let Some(stat) = entry?.stat {
                let digest = if stat.kind == FileKind::File {
                    digest?
                } else {
                    None
                };
                found_tree.0.to_mut().push(Listed {
                    path,
                    stat,
                    digest,
                    is_mount: false,
                });
            }
        }
        Ok(found_tree)
    }

    pub fn at(&self, path: &AbsPath) -> Option<&Listed> {
        self.0.get(
            self.0
                .binary_search_by(|listed| listed.path.cmp(path))
                .ok()?,
        )
    }

    pub fn is_directory(&self, path: &AbsPath) -> bool {
        self.at(path)
            .is_some_and(|listed| listed.stat.kind == FileKind::Directory)
    }
}
