//! Which resources of a host manage which things.

use std::ops::{Bound, Range, RangeBounds};

use foldhash::{HashMap, HashSet};
use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_resource::{Claim, Thing};
use kst_world::Management;

use super::Node;

#[derive(Debug, Clone, Copy)]
pub(super) struct Claimant {
    /// Of the resource, in source order.
    pub position: usize,
    /// Of the link, among the resource's.
    pub link: usize,
    /// Whether it leaves the content of the thing open to others.
    partial: bool,
    /// Whether it brings the thing into being.
    wants: bool,
}

#[derive(Default)]
pub(super) struct Claims {
    /// Sorted. Each comes with its stretch of `path_claimants`.
    paths: Vec<(AbsPath, Range<usize>)>,
    path_claimants: Vec<Claimant>,
    named: HashMap<Thing, Vec<Claimant>>,
    /// The paths of resources that hold a secret.
    pub secret_paths: HashSet<AbsPath>,
}

impl Claims {
    pub fn gather(nodes: &[Node]) -> Self {
        let mut claims = Self::default();
        let mut on_paths = Vec::with_capacity(nodes.len());
        for (position, node) in nodes.iter().enumerate() {
            let present = node.declaration.ensure == Ensure::Present;
            let holds_secret = node.declaration.holds_secret();
            for (index, link) in node.links.things.iter().enumerate() {
                let partial = match link.claim {
                    Claim::Uses => continue,
                    Claim::Contributes | Claim::Makes => true,
                    Claim::Holds => present,
                    Claim::Owns | Claim::Shares(_) => false,
                };
                let wants = present
                    && link.claim != Claim::Makes
                    && node.declaration.when != Value::Bool(false);
                let claimant = Claimant {
                    position,
                    link: index,
                    partial,
                    wants,
                };
                let Thing::Path(path) = &link.thing else {
                    claims
                        .named
                        .entry(link.thing.clone())
                        .or_default()
                        .push(claimant);
                    continue;
                };
                if holds_secret {
                    claims.secret_paths.insert(path.clone());
                }
                on_paths.push((path, claimant));
            }
        }
        // The sort is stable, so the claimants of each path stay in source order.
        on_paths.sort_by_key(|(path, _)| *path);
        claims.path_claimants = on_paths.iter().map(|(_, claimant)| *claimant).collect();
        let mut start = 0;
        for same in on_paths.chunk_by(|(one, _), (other, _)| one == other) {
            claims
                .paths
                .push((same[0].0.clone(), start..start + same.len()));
            start += same.len();
        }
        claims
    }

    /// The claimants of each thing, in source order.
    pub fn by_thing(&self) -> impl Iterator<Item = &[Claimant]> {
        let on_paths = self.paths.iter().map(|entry| self.resolve(entry).1);
        on_paths.chain(self.named.values().map(Vec::as_slice))
    }

    pub fn on(&self, thing: &Thing) -> &[Claimant] {
        match thing {
            Thing::Path(path) => self.on_path(path),
            named => self.named.get(named).map_or(&[], Vec::as_slice),
        }
    }

    pub fn on_path(&self, path: &AbsPath) -> &[Claimant] {
        self.find(path.as_bytes())
            .map_or(&[], |(_, claimants)| claimants)
    }

    /// The nearest managed directory above a path, with its claimants.
    pub fn above(&self, path: &AbsPath) -> Option<(&AbsPath, &[Claimant])> {
        path.ancestor_keys()
            .find_map(|directory| self.find(directory))
    }

    pub fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        self.below(directory)
            .filter(|(_, claimants)| claimants.iter().any(|claimant| claimant.wants))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn management(&self, path: &AbsPath, asker: usize) -> Management {
        let is_another = |claimant: &Claimant| claimant.position != asker;
        let claimants = self.on_path(path);
        if claimants
            .iter()
            .any(|claimant| is_another(claimant) && !claimant.partial)
        {
            Management::Itself
        } else if claimants.iter().any(is_another) {
            Management::Partly
        } else if self
            .below(path)
            .any(|(_, claimants)| claimants.iter().any(is_another))
        {
            Management::Below
        } else {
            Management::None
        }
    }

    fn find(&self, path: &[u8]) -> Option<(&AbsPath, &[Claimant])> {
        let index = self
            .paths
            .binary_search_by_key(&path, |(path, _)| path.as_bytes())
            .ok()?;
        Some(self.resolve(&self.paths[index]))
    }

    fn below(&self, directory: &AbsPath) -> impl Iterator<Item = (&AbsPath, &[Claimant])> {
        let descendants = directory.descendants();
        let (start, end) = descendants.bounds();
        let count_in = |bounds: (Bound<&[u8]>, Bound<&[u8]>), is_inside| {
            self.paths.partition_point(|(path, _)| {
                RangeBounds::<[u8]>::contains(&bounds, path.as_bytes()) == is_inside
            })
        };
        let below =
            count_in((start, Bound::Unbounded), false)..count_in((Bound::Unbounded, end), true);
        self.paths[below].iter().map(|entry| self.resolve(entry))
    }

    fn resolve<'c>(
        &'c self,
        (path, claimants): &'c (AbsPath, Range<usize>),
    ) -> (&'c AbsPath, &'c [Claimant]) {
        (path, &self.path_claimants[claimants.clone()])
    }
}
