//! Which resources of a host manage which things.

use std::collections::{BTreeMap, HashMap, HashSet};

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
    paths: BTreeMap<AbsPath, Vec<Claimant>>,
    named: HashMap<Thing, Vec<Claimant>>,
    /// The paths of resources that hold a secret.
    pub secret_paths: HashSet<AbsPath>,
}

impl Claims {
    pub fn gather(nodes: &[Node]) -> Self {
        let mut claims = Self::default();
        for (position, node) in nodes.iter().enumerate() {
            let present = node.declaration.ensure == Ensure::Present;
            let holds_secret = node.declaration.holds_secret();
            for (index, link) in node
                .links
                .things
                .iter()
                .enumerate()
                .filter(|(_, link)| link.claim != Claim::Uses)
            {
                if let (Thing::Path(path), true) = (&link.thing, holds_secret) {
                    claims.secret_paths.insert(path.clone());
                }
                let claimants = match &link.thing {
                    Thing::Path(path) => claims.paths.entry(path.clone()).or_default(),
                    named => claims.named.entry(named.clone()).or_default(),
                };
                let partial = matches!(link.claim, Claim::Contributes | Claim::Makes)
                    || link.claim == Claim::Holds && present;
                let wants = present
                    && link.claim != Claim::Makes
                    && node.declaration.when != Value::Bool(false);
                claimants.push(Claimant {
                    position,
                    link: index,
                    partial,
                    wants,
                });
            }
        }
        claims
    }

    /// The claimants of each thing, in source order.
    pub fn by_thing(&self) -> impl Iterator<Item = &[Claimant]> {
        self.paths
            .values()
            .chain(self.named.values())
            .map(Vec::as_slice)
    }

    pub fn on(&self, thing: &Thing) -> &[Claimant] {
        match thing {
            Thing::Path(path) => self.on_path(path),
            named => self.named.get(named).map_or(&[], Vec::as_slice),
        }
    }

    pub fn on_path(&self, path: &AbsPath) -> &[Claimant] {
        self.paths.get(path).map_or(&[], Vec::as_slice)
    }

    /// The nearest managed directory above a path, with its claimants.
    pub fn above(&self, path: &AbsPath) -> Option<(&AbsPath, &[Claimant])> {
        let (directory, claimants) = path
            .ancestor_keys()
            .find_map(|directory| self.paths.get_key_value(directory))?;
        Some((directory, claimants))
    }

    pub fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        let below = self
            .paths
            .range::<[u8], _>(directory.descendants().bounds());
        below
            .filter(|(_, claimants)| claimants.iter().any(|claimant| claimant.wants))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn management(&self, path: &AbsPath, asker: usize) -> Management {
        let by_another =
            |claimants: &[Claimant]| claimants.iter().any(|claimant| claimant.position != asker);
        if self
            .on_path(path)
            .iter()
            .any(|claimant| claimant.position != asker && !claimant.partial)
        {
            Management::Itself
        } else if by_another(self.on_path(path)) {
            Management::Partly
        } else if self
            .paths
            .range::<[u8], _>(path.descendants().bounds())
            .any(|(_, claimants)| by_another(claimants))
        {
            Management::Below
        } else {
            Management::None
        }
    }
}
