//! Claims, by the real paths that they come to.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use kst_core::AbsPath;
use kst_host::Mounts;

use super::resolver::{Resolver, Route, StatFn};
use super::{AtLink, PathClaim, Role};
use crate::Halt;

/// The resolved claims of a host, as far as they have been needed since it last changed.
#[derive(Clone, Default)]
pub struct Owners {
    /// The paths that the resources of the run declare.
    pub declared: OnceLock<Arc<Index>>,
    /// What else must not be removed: the members of trees, the paths of other projects, and the files of CAs.
    pub protected: OnceLock<Arc<Index>>,
}

/// One real path that a claim bears on.
pub struct Place<'a> {
    pub path: &'a AbsPath,
    pub claim: &'a PathClaim,
    /// Whether it is only a symlink on the way to what is claimed.
    pub is_on_the_way: bool,
}

struct Row {
    path: AbsPath,
    claim: usize,
    is_on_the_way: bool,
}

#[derive(Default)]
pub struct Index {
    claims: Vec<PathClaim>,
    /// Sorted by path.
    rows: Vec<Row>,
    /// The same, for claims on a prefix.
    prefixes: Vec<Row>,
    /// Where each spelling leads, other than that of a member.
    real_paths: HashMap<AbsPath, Vec<AbsPath>>,
    /// The real paths that go by several spellings.
    shared: HashSet<AbsPath>,
}

impl Index {
    pub(super) fn resolve(
        stat: StatFn<'_>,
        mounts: Result<&Mounts, Halt>,
        claims: Vec<PathClaim>,
    ) -> Result<Self, Halt> {
        let is_member = |claim: &&PathClaim| matches!(claim.role, Role::Member { .. });
        let mut resolver = Resolver::new(
            stat,
            claims
                .iter()
                .filter(|it| !is_member(it))
                .map(|claim| &claim.path),
        );
        let mut links: Vec<_> = claims
            .iter()
            .filter_map(|claim| {
                if let AtLink::Point(target) = &claim.at_link {
                    Some((&claim.path, target))
                } else {
                    None
                }
            })
            .collect();
        links.sort_unstable();
        resolver.check()?;
        for (path, target) in links {
            resolver.declare_link(path, target);
        }

        let (mut rows, mut prefixes) = (Vec::with_capacity(claims.len()), Vec::new());
        let mut real_paths: HashMap<_, Vec<_>> = HashMap::default();
        for (number, claim) in claims.iter().enumerate() {
            let row = |path, is_on_the_way| Row {
                path,
                claim: number,
                is_on_the_way,
            };
            let mut route = locate(&mut resolver, claim);
            let entry = route.end.clone();
            if claim.at_link == AtLink::Follow {
                resolver.follow(&mut route);
            }
            if !is_member(&claim) {
                let known = real_paths.entry(claim.path.clone()).or_default();
                for real in [&entry, &route.end] {
                    if !known.contains(real) {
                        known.push(real.clone());
                    }
                }
            }
            let own = if claim.role == Role::Prefix {
                &mut prefixes
            } else {
                &mut rows
            };
            if route.end != entry {
                own.push(row(route.end, false));
            }
            own.push(row(entry, false));
            rows.extend(route.links.into_iter().map(|link| row(link, true)));
        }
        resolver.check()?;

        let mounts = mounts?;
        for rows in [&mut rows, &mut prefixes] {
            let aliases = |row: &Row| {
                mounts
                    .aliases(&row.path)
                    .into_iter()
                    .map(|path| Row { path, ..*row })
                    .collect::<Vec<_>>()
            };
            rows.extend(rows.iter().flat_map(aliases).collect::<Vec<_>>());
            rows.sort_by(|one, other| one.path.cmp(&other.path));
        }
        let mut shared = HashSet::default();
        for same in rows.chunk_by(|one, other| one.path == other.path) {
            if same
                .iter()
                .any(|row| claims[row.claim].path != claims[same[0].claim].path)
            {
                shared.insert(same[0].path.clone());
            }
        }
        Ok(Self {
            claims,
            rows,
            prefixes,
            real_paths,
            shared,
        })
    }

    /// Of a claimed path: the entry itself, and then what it leads to if it is a symlink that some owner follows.
    pub fn real_paths(&self, spelt: &AbsPath) -> &[AbsPath] {
        self.real_paths.get(spelt).map_or(&[], Vec::as_slice)
    }

    /// The claims that come to the same file as a claimed path, but are spelt otherwise.
    pub fn other_spellings<'a>(&'a self, spelt: &'a AbsPath) -> impl Iterator<Item = Place<'a>> {
        let shared = self
            .real_paths(spelt)
            .iter()
            .filter(|real| self.shared.contains(*real));
        shared
            .flat_map(|real| self.at(real))
            .filter(move |place| !place.is_on_the_way && place.claim.path != *spelt)
    }

    pub fn at<'a>(&'a self, real: &AbsPath) -> impl Iterator<Item = Place<'a>> + use<'a> {
        let start = self.rows.partition_point(|row| row.path < *real);
        let end = self.rows.partition_point(|row| row.path <= *real);
        let before = &self.prefixes[..self.prefixes.partition_point(|row| row.path <= *real)];
        let fitting = before
            .iter()
            .rev()
            .take_while(|row| real.as_bytes().starts_with(row.path.as_bytes()))
            .count();
        self.rows[start..end]
            .iter()
            .chain(&before[before.len() - fitting..])
            .map(|row| self.place(row))
    }

    pub fn below<'a>(&'a self, real: &'a AbsPath) -> impl Iterator<Item = Place<'a>> {
        let first = [real.as_bytes(), if real.is_root() { b"" } else { b"/" }].concat();
        [&self.rows, &self.prefixes]
            .into_iter()
            .flat_map(move |rows| {
                let start = rows.partition_point(|row| row.path.as_bytes() <= first.as_slice());
                rows[start..]
                    .iter()
                    .take_while(|row| row.path.starts_with(real))
                    .map(|row| self.place(row))
            })
    }

    fn place<'a>(&'a self, row: &'a Row) -> Place<'a> {
        Place {
            path: &row.path,
            claim: &self.claims[row.claim],
            is_on_the_way: row.is_on_the_way,
        }
    }
}

/// A tree follows no link below its root, so its members need not be asked for.
fn locate(resolver: &mut Resolver, claim: &PathClaim) -> Route {
    let Role::Member { root, .. } = &claim.role else {
        return resolver.entry(&claim.path);
    };
    let end = resolver
        .directory(root)
        .end
        .join(claim.path.below(root).unwrap_or(claim.path.as_path()));
    Route {
        end,
        links: Vec::new(),
    }
}
