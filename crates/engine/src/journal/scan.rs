//! What a batch of file operations is about to replace, and what it will leave.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use kst_core::AbsPath;
use kst_host::{Answer, Digest, Expect, MOST_LINKS, Op, Permissions, Probe, Reach};
use kst_world::{Failure, HostConnection};

use super::format::{PathChange, Sha256, Shape, Snapshot};

/// A file of the host whose content is about to be lost.
pub(super) struct ReplacedFile {
    pub path: AbsPath,
    pub content: Digest,
    pub size: u64,
}

/// What is at a path before the batch.
struct Found {
    /// With the links in its parents resolved.
    path: AbsPath,
    snapshot: Snapshot,
    size: u64,
}

#[derive(Default)]
pub(super) struct Scan {
    answers: HashMap<Probe, Answer>,
    /// The links that operations so far have made, with where each leads.
    links: HashMap<AbsPath, AbsPath>,
    /// What they have removed, by the path as it was spelt. Nothing that was seen below it still counts.
    cleared: HashMap<AbsPath, AbsPath>,
    /// What they have left at each path.
    left: HashMap<AbsPath, Snapshot>,
    pub replaced: Vec<ReplacedFile>,
}

impl Scan {
    /// Looks at all that the operations reach, in one round trip.
    pub async fn ahead_of(connection: &HostConnection, ops: &[&Op]) -> Result<Self, Failure> {
        let mut scan = Self::default();
        let (mut probes, mut parents) = (IndexSet::new(), HashSet::new());
        for op in ops {
            let Some(path) = scan.reach(op) else {
                continue;
            };
            probes.extend(
                path.ancestors()
                    .take_while(|parent| parents.insert(parent.clone()))
                    .map(Probe::Stat),
            );
            probes.insert(Probe::Stat(path.clone()));
            match op {
                Op::Write {
                    expect: Expect::Nothing,
                    ..
                }
                | Op::MakeDir { .. }
                | Op::SetPermissions { .. } => {}
                Op::RemoveTree { .. } => {
                    probes.extend([Probe::Hash(path.clone()), whole_tree(path)])
                }
                _ => _ = probes.insert(Probe::Hash(path)),
            }
        }
        let answers = connection
            .host
            .probe(probes.iter().cloned().collect())
            .await?;
        scan.answers = probes
            .into_iter()
            .zip(answers)
            .filter_map(|(probe, answer)| Some((probe, answer.ok()?)))
            .collect();
        scan.links.clear();
        Ok(scan)
    }

    /// The path that an operation lands on, given the links that those before it make.
    fn reach(&mut self, op: &Op) -> Option<AbsPath> {
        let mut path = op.path()?.clone();
        for _ in 0..self.links.len().min(MOST_LINKS) {
            let through = path
                .ancestor_keys()
                .find_map(|above| self.links.get_key_value(above));
            let Some(redirected) =
                through.and_then(|(link, target)| Some(target.join(path.below(link)?)))
            else {
                break;
            };
            path = redirected;
        }
        match op {
            Op::Symlink { target, .. } => {
                _ = self
                    .links
                    .insert(path.clone(), path.join("..").join(target))
            }
            Op::SetPermissions { .. } => {}
            _ => _ = self.links.remove(&path),
        }
        Some(path)
    }

    /// None if it could not be looked at.
    fn find(&self, path: &AbsPath) -> Option<Found> {
        if let Some((spelt, real)) = path
            .ancestor_keys()
            .filter_map(|above| self.cleared.get_key_value(above))
            .last()
        {
            return Some(Found {
                path: real.join(path.below(spelt)?),
                snapshot: Snapshot::default(),
                size: 0,
            });
        }
        let Answer::Entries(entries) = self.answers.get(&Probe::Stat(path.clone()))? else {
            return None;
        };
        let (entry, digest) = (
            entries.first()?,
            self.answers.get(&Probe::Hash(path.clone())),
        );
        let digest = if let Some(Answer::Digest(digest)) = digest {
            Some(*digest)
        } else {
            None
        };
        let size = entry.stat.as_ref().map_or(0, |stat| stat.size);
        Some(Found {
            path: entry.path.clone(),
            snapshot: Snapshot::of(entry.stat.as_ref(), digest),
            size,
        })
    }

    /// What the next operation does, path by path. None if that cannot be told.
    pub fn follow(&mut self, op: &Op) -> Option<Vec<PathChange>> {
        let spelt = self.reach(op)?;
        let mut changes = Vec::new();
        if matches!(
            op,
            Op::Write { .. } | Op::MakeDir { .. } | Op::Symlink { .. }
        ) {
            let is_missing = |found: &Found| {
                self.left.get(&found.path).unwrap_or(&found.snapshot).shape == Shape::Nothing
            };
            let missing: Vec<_> = spelt
                .ancestors()
                .map_while(|parent| self.find(&parent).filter(is_missing))
                .collect();
            for found in missing.into_iter().rev() {
                changes.push(self.change(found, |_| Snapshot {
                    shape: Shape::Directory,
                    ..Snapshot::default()
                }));
            }
        }
        let found = self.find(&spelt)?;
        if matches!(op, Op::RemoveTree { .. }) && found.snapshot.shape == Shape::Directory {
            let Answer::Listing(listing) = self.answers.remove(&whole_tree(spelt.clone()))? else {
                return None;
            };
            for listed in listing {
                let path = found.path.join(listed.path.below(&spelt)?);
                let (snapshot, size) = (
                    Snapshot::of(Some(&listed.stat), listed.digest),
                    listed.stat.size,
                );
                changes.push(self.change(
                    Found {
                        path,
                        snapshot,
                        size,
                    },
                    |_| Snapshot::default(),
                ));
            }
        }
        if matches!(op, Op::Remove { .. } | Op::RemoveTree { .. }) {
            self.cleared.insert(spelt, found.path.clone());
        }
        changes.push(self.change(found, |before| outcome(op, before)));
        Some(changes)
    }

    fn change(&mut self, found: Found, after: impl FnOnce(&Snapshot) -> Snapshot) -> PathChange {
        let Found {
            path,
            snapshot,
            size,
        } = found;
        let before = self.left.get(&path).cloned().unwrap_or_else(|| {
            self.replaced
                .extend(snapshot.content().map(|content| ReplacedFile {
                    path: path.clone(),
                    content,
                    size,
                }));
            snapshot
        });
        let after = after(&before);
        self.left.insert(path.clone(), after.clone());
        PathChange {
            path,
            before,
            after,
            saved: false,
            joins_next: false,
        }
    }
}

fn whole_tree(path: AbsPath) -> Probe {
    Probe::Walk {
        path,
        reach: Reach::HashedTree,
    }
}

/// What the host picks for a new entry is left open.
fn outcome(op: &Op, before: &Snapshot) -> Snapshot {
    let with = |shape: Shape, given: &Permissions| {
        let keeps = std::mem::discriminant(&shape) == std::mem::discriminant(&before.shape);
        let old = if keeps {
            before.permissions()
        } else {
            Permissions::default()
        };
        // A new owner may cost the set-id bits.
        let kept_mode = old
            .mode
            .filter(|mode| mode & 0o6000 == 0 || given.uid.or(given.gid).is_none());
        let mode = if matches!(shape, Shape::Link { .. }) {
            None
        } else {
            given.mode.or(kept_mode)
        };
        Snapshot {
            shape,
            uid: given.uid.or(old.uid),
            gid: given.gid.or(old.gid),
            mode,
        }
    };
    match op {
        Op::Write {
            content,
            permissions,
            ..
        } => with(
            Shape::File {
                sha256: content.digest().map(Sha256),
            },
            permissions,
        ),
        Op::MakeDir { permissions, .. } => with(Shape::Directory, permissions),
        Op::SetPermissions { permissions, .. } => with(before.shape.clone(), permissions),
        Op::Symlink { target, .. } => Snapshot {
            shape: Shape::Link {
                target: target.clone(),
            },
            ..Snapshot::default()
        },
        _ => Snapshot::default(),
    }
}
