//! What `tree` and `archive` have in common: a directory, its members, and the host's records of them.

use std::collections::HashSet;

use kst_core::{AbsPath, ModeSpec};
use kst_host::Digest;
use kst_resource::ownership::Ownership;
use kst_resource::{Placed, PlacedContents};
use kst_system::controller::{Body, Member};
use kst_world::{Halt, Record, View};

#[derive(Clone)]
pub struct Mirror {
    pub root: AbsPath,
    pub owners: Ownership,
    pub mirror_kind: MirrorKind,
}

#[derive(Clone)]
pub enum MirrorKind {
    /// Modes are managed only where given. What leaves the source stays, unless it is purged.
    Tree {
        mode: Option<ModeSpec>,
        dir_mode: Option<ModeSpec>,
        purge: bool,
    },
    /// Modes are the members'. What an earlier version brought is removed. The directory may be shared.
    Archive,
}

impl Mirror {
    fn kind(&self) -> &'static str {
        if matches!(self.mirror_kind, MirrorKind::Archive) {
            "archive"
        } else {
            "tree"
        }
    }

    pub fn record(&self, view: &View) -> Record<Placed> {
        Placed::record(view.state_dir(), self.kind(), &self.root)
    }

    pub fn contents(&self, view: &View) -> Record<PlacedContents> {
        Record::new(
            view.state_dir(),
            "placed",
            [self.kind().as_bytes(), self.root.as_bytes()].concat(),
        )
    }

    /// See [`kst_resource::Resource::members`]. While the source cannot be read, what it brought last counts.
    pub fn members(
        &self,
        view: &View,
        members: Result<&[Member], Halt>,
    ) -> Result<Vec<(AbsPath, Option<Digest>)>, Halt> {
        match members {
            Ok(members) => {
                // A directory stays for the sake of what is in it, and needs no claim of its own.
                let parents: HashSet<_> = members
                    .iter()
                    .filter_map(|member| Some(member.path.parent()?.as_os_str()))
                    .collect();
                let leaves = members
                    .iter()
                    .filter(|member| !parents.contains(member.path.as_os_str()));
                Ok(leaves
                    .map(|member| (self.root.join(&member.path), bytes_of(member)))
                    .collect())
            }
            Err(Halt::Need) => Err(Halt::Need),
            Err(_) => {
                let placed = Placed::load(view, &self.record(view), &self.root)?;
                Ok(placed.paths().map(|path| (path.clone(), None)).collect())
            }
        }
    }

    /// A tree's directories are its own; those that an archive is unpacked into may be anyone's.
    pub fn owns_root(&self) -> bool {
        matches!(self.mirror_kind, MirrorKind::Tree { .. })
    }

    pub fn purges(&self) -> bool {
        matches!(self.mirror_kind, MirrorKind::Tree { purge: true, .. })
    }
}

/// Of a file's content or a link's target.
pub fn bytes_of(member: &Member) -> Option<Digest> {
    match &member.body {
        Body::Directory => None,
        Body::File(content) => content.digest(),
        Body::Symlink(target) => Some(Digest::of(target)),
    }
}
