//! Which hosts of the inventory declare what in clusters, as far as the states alone tell.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kst_core::catalog::{Catalog, Declaration, Ensure};
use kst_core::{HostName, ResourceId};

use crate::{Attributes, Kinds, Thing};

#[derive(Clone)]
pub struct Declarer {
    pub host: HostName,
    pub declaration: Arc<Declaration>,
}

#[derive(Default)]
pub struct Declarers {
    hosts: HashSet<HostName>,
    /// By the names that ledgers use, which leave out the cluster and the namespace.
    by_name: HashMap<String, Vec<Declarer>>,
    /// The declarations that do not tell yet what they manage.
    unnamed: HashMap<ResourceId, Vec<Declarer>>,
    /// The hosts that may have more declarations, which depend on facts that were not gathered.
    incomplete: HashSet<HostName>,
    /// A host for which the states have a mistake, and so could declare anything.
    pub faulty: Option<HostName>,
}

impl Declarers {
    pub fn of(catalog: &Catalog, kinds: &Kinds) -> Self {
        let mut found = Self {
            hosts: [catalog.host.clone()].into(),
            ..Self::default()
        };
        let mut unnamed = catalog
            .undecided
            .unnamed
            .iter()
            .filter_map(|(start, _)| kinds.schema(&start.kind));
        if catalog.incomplete || unnamed.any(|schema| schema.lives_in_cluster) {
            found.incomplete.insert(catalog.host.clone());
        }
        for declaration in catalog
            .declarations
            .iter()
            .filter(|declaration| declaration.ensure == Ensure::Present)
        {
            let attributes = Attributes::new(declaration, &catalog.host);
            let links = kinds.links(&attributes);
            if links.locate.is_none() {
                continue;
            }
            let declarer = Declarer {
                host: catalog.host.clone(),
                declaration: declaration.clone(),
            };
            if links.holdings.is_empty() {
                found
                    .unnamed
                    .entry(declaration.id.clone())
                    .or_default()
                    .push(declarer.clone());
            }
            let linked = links.things.into_iter().map(|link| link.thing);
            let mut names: HashSet<Thing> = linked
                .chain(links.holdings.into_iter().map(|held| held.thing))
                .collect();
            names.extend(links.parts);
            for name in names {
                found
                    .by_name
                    .entry(name.to_string())
                    .or_default()
                    .push(declarer.clone());
            }
        }
        found
    }

    /// Whether facts could show more of what is declared.
    pub fn is_vague(&self) -> bool {
        !self.incomplete.is_empty() || !self.unnamed.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        for (name, declarers) in other.by_name {
            self.by_name.entry(name).or_default().extend(declarers);
        }
        for (id, declarers) in other.unnamed {
            self.unnamed.entry(id).or_default().extend(declarers);
        }
        self.hosts.extend(other.hosts);
        self.incomplete.extend(other.incomplete);
        self.faulty = self.faulty.take().or(other.faulty);
    }

    pub fn has_host(&self, host: &HostName) -> bool {
        self.hosts.contains(host)
    }

    /// Those who may declare the thing that a ledger knows by this name, as the resource `id`.
    pub fn candidates(&self, name: &str, id: &ResourceId) -> impl Iterator<Item = &Declarer> {
        self.by_name
            .get(name)
            .into_iter()
            .chain(self.unnamed.get(id))
            .flatten()
    }

    /// Whether a resource of a host that once declared the thing with this name may do so still.
    pub fn may_still_declare(&self, host: &HostName, id: &str, name: &str) -> bool {
        let declarers = self
            .by_name
            .get(name)
            .into_iter()
            .chain(self.unnamed.values())
            .flatten();
        let mut of_host = declarers.filter(|declarer| declarer.host == *host);
        self.incomplete.contains(host)
            || of_host.any(|declarer| declarer.declaration.id.to_string() == id)
    }
}
