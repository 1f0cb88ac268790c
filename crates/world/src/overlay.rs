//! The effect of file operations that have not been carried out: the one place where a plan foretells files.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kst_core::AbsPath;
use kst_host::{Account, Content, Entry, FileKind, Listed, Op, Permissions, Reach, Stat};

use super::cache::{Cache, Slot};
use super::probes::StatOf;

#[derive(Clone)]
pub(super) enum Planned {
    Gone,
    /// Made anew: nothing that was observed at or below this path is left.
    New {
        stat: Stat,
        content: Option<Content>,
    },
    /// As observed, but for its permissions.
    Adjusted(Stat),
}

/// Keyed by paths whose parents are resolved.
#[derive(Clone, Default)]
pub(super) struct Overlay {
    planned: BTreeMap<AbsPath, Planned>,
    /// The planned symlinks once more, with their targets: most runs have none, and need not search for them.
    links: BTreeMap<AbsPath, String>,
}

impl Overlay {
    pub fn get(&self, path: &AbsPath) -> Option<&Planned> {
        self.planned.get(path)
    }

    fn above<'a>(&'a self, path: &'a AbsPath) -> impl Iterator<Item = (&'a AbsPath, &'a Planned)> {
        let depth = if self.planned.is_empty() {
            0
        } else {
            usize::MAX
        };
        path.ancestor_keys()
            .take(depth)
            .filter_map(|key| self.planned.get_key_value(key))
    }

    /// The path's other spelling, if one of its parents is a planned symlink.
    pub fn redirect(&self, path: &AbsPath) -> Option<AbsPath> {
        if self.links.is_empty() {
            return None;
        }
        let (link, target) = path
            .ancestor_keys()
            .find_map(|key| self.links.get_key_value(key))?;
        Some(link.join("..").join(target).join(path.below(link)?))
    }

    fn stat(&self, path: &AbsPath, observed: Option<&Stat>) -> Option<Stat> {
        match self.planned.get(path) {
            Some(Planned::New { stat, .. } | Planned::Adjusted(stat)) => Some(stat.clone()),
            Some(Planned::Gone) => None,
            None if self
                .above(path)
                .all(|(_, planned)| matches!(planned, Planned::Adjusted(_))) =>
            {
                observed.cloned()
            }
            None => None,
        }
    }

    pub fn over(&self, observed: &Entry) -> Entry {
        Entry {
            path: observed.path.clone(),
            stat: self.stat(&observed.path, observed.stat.as_ref()),
        }
    }

    /// `observed` is spelt below `spelt`, which resolves to `real`.
    pub fn over_listing<'a>(
        &self,
        observed: &'a [Listed],
        spelt: &AbsPath,
        real: &AbsPath,
        reach: Reach,
    ) -> Cow<'a, [Listed]> {
        let below = real.descendants();
        let mut planned = self.planned.range::<[u8], _>(below.bounds()).peekable();
        if planned.peek().is_none() {
            return Cow::Borrowed(observed);
        }
        let mut listing = BTreeMap::new();
        for listed in observed {
            let stat = listed
                .path
                .below(spelt)
                .and_then(|rest| self.stat(&real.join(rest), Some(&listed.stat)));
            listing.extend(stat.map(|stat| {
                (
                    listed.path.clone(),
                    Listed {
                        stat,
                        ..listed.clone()
                    },
                )
            }));
        }
        let mount_points: Vec<_> = observed
            .iter()
            .filter(|listed| listed.is_mount)
            .map(|listed| &listed.path)
            .collect();
        for (path, planned) in planned {
            let (Planned::New { stat, content }, Some(rest)) = (planned, path.below(real)) else {
                continue;
            };
            let path = spelt.join(rest);
            if mount_points
                .iter()
                .any(|point| path != **point && path.starts_with(point))
            {
                continue;
            }
            if reach != Reach::Children || rest.components().count() == 1 {
                let digest = match content {
                    Some(content) if reach == Reach::HashedTree => content.digest(),
                    _ => None,
                };
                let is_mount = mount_points.contains(&&path);
                listing.insert(
                    path.clone(),
                    Listed {
                        path,
                        stat: stat.clone(),
                        digest,
                        is_mount,
                    },
                );
            }
        }
        Cow::Owned(listing.into_values().collect())
    }

    fn replace(&mut self, path: AbsPath, planned: Planned) {
        let below: Vec<_> = self
            .planned
            .range::<[u8], _>(path.descendants().bounds())
            .map(|(path, _)| path.clone())
            .collect();
        for path in below.iter().chain([&path]) {
            self.planned.remove(path);
            self.links.remove(path);
        }
        if let Planned::New {
            stat:
                Stat {
                    kind: FileKind::Symlink { target },
                    ..
                },
            ..
        } = &planned
        {
            self.links.insert(path.clone(), target.clone());
        }
        self.planned.insert(path, planned);
    }
    /// The entry as far as it is known without asking the host.
    fn known(&self, cache: &Cache, path: &AbsPath) -> Option<Entry> {
        let path = self.redirect(path).unwrap_or_else(|| path.clone());
        match cache.observed(&StatOf(path.clone())) {
            Some(Slot::Known(entries)) => entries.first().map(|entry| self.over(entry)),
            _ if self.get(&path).is_some()
                || self
                    .above(&path)
                    .any(|(_, planned)| !matches!(planned, Planned::Adjusted(_))) =>
            {
                Some(self.over(&Entry { path, stat: None }))
            }
            _ => None,
        }
    }

    pub fn foresee(&mut self, cache: &Cache, account: &Account, op: &Op) {
        let Some(spelt) = op.path() else { return };
        let seen = self.known(cache, spelt);
        let was_seen = seen.is_some();
        let Entry {
            path,
            stat: current,
        } = seen.unwrap_or(Entry {
            path: spelt.clone(),
            stat: None,
        });
        let (uid, gid) = (account.uid, account.gid);
        let fresh = |kind, mode| Stat {
            kind,
            mode,
            uid,
            gid,
            size: 0,
        };
        let permitted = |stat: Stat, permissions: &Permissions| Stat {
            uid: permissions.uid.unwrap_or(stat.uid),
            gid: permissions.gid.unwrap_or(stat.gid),
            mode: permissions.mode.unwrap_or(stat.mode),
            ..stat
        };
        let planned = match (op, current) {
            (
                Op::Write {
                    content,
                    permissions,
                    ..
                },
                current,
            ) => {
                let replaced = current
                    .filter(|stat| stat.kind == FileKind::File)
                    .unwrap_or(fresh(FileKind::File, 0o644));
                Planned::New {
                    stat: Stat {
                        size: content.size(),
                        ..permitted(replaced, permissions)
                    },
                    content: Some(content.clone()),
                }
            }
            (
                Op::MakeDir { permissions, .. } | Op::SetPermissions { permissions, .. },
                Some(current),
            ) => {
                let stat = permitted(current, permissions);
                match self.planned.get_mut(&path) {
                    Some(Planned::New { stat: planned, .. }) => *planned = stat,
                    _ => _ = self.planned.insert(path, Planned::Adjusted(stat)),
                }
                return;
            }
            (Op::MakeDir { permissions, .. }, None) => {
                let stat = permitted(fresh(FileKind::Directory, 0o755), permissions);
                if !was_seen {
                    // It may be there already, with things in it.
                    self.planned.insert(path, Planned::Adjusted(stat));
                    return;
                }
                Planned::New {
                    stat,
                    content: None,
                }
            }
            (Op::Symlink { target, .. }, _) => Planned::New {
                stat: fresh(
                    FileKind::Symlink {
                        target: target.clone(),
                    },
                    0o777,
                ),
                content: None,
            },
            (Op::Remove { .. } | Op::RemoveTree { .. }, _) => Planned::Gone,
            _ => return,
        };
        if matches!(planned, Planned::New { .. }) {
            let missing: Vec<_> = path
                .ancestors()
                .take_while(|parent| {
                    self.known(cache, parent)
                        .is_some_and(|entry| entry.stat.is_none())
                })
                .collect();
            for parent in missing {
                self.planned.insert(
                    parent,
                    Planned::New {
                        stat: fresh(FileKind::Directory, 0o755),
                        content: None,
                    },
                );
            }
        }
        self.replace(path, planned);
    }
}
