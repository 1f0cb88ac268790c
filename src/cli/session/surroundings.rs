//! What the engine may ask about the hosts outside its graph.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use kst_core::catalog::{Catalog, Relation};
use kst_core::{HostName, ResourceId, ResourceRef};
use kst_engine::{Leftovers, Peer, Surroundings};
use kst_eval::Fleet;
use kst_inventory::Inventory;
use kst_resource::cluster::Declarers;
use kst_resource::{Attributes, Kinds, Resource};
use kst_world::{Failure, HostConnection};
use tokio::sync::OnceCell;

use super::declarers;
use crate::cli::compile::{FactsByHost, Project};
use crate::cli::connections::Connections;

type States = (Project, Arc<FactsByHost>);
type Copies = Vec<(ResourceRef, Arc<dyn Resource>)>;

pub struct InventorySurroundings {
    inventory: Arc<Inventory>,
    connections: Arc<Connections>,
    states: Option<States>,
    /// Whether some host that is not a target may have a `run_before`.
    may_drop_run_before: bool,
    /// Making it means evaluating every host of the inventory, so it waits until it is asked for.
    index: OnceLock<Index>,
    declarers: OnceCell<Declarers>,
}

/// What the hosts of the whole inventory have to do with each other.
#[derive(Default)]
struct Index {
    /// By original.
    copies: HashMap<ResourceRef, Copies>,
    peers: HashMap<ResourceId, Vec<Peer>>,
    /// By the host of what they run before.
    runners: HashMap<HostName, Vec<(ResourceRef, ResourceRef)>>,
}

impl Index {
    fn of(catalog: &Catalog, kinds: &Kinds) -> Self {
        let mut index = Self::default();
        for declaration in &catalog.declarations {
            let own = || ResourceRef {
                id: declaration.id.clone(),
                host: catalog.host.clone(),
            };
            if let Some(original) = declaration
                .attribute("from")
                .and_then(|from| from.value.as_reference())
                && let Some(kind) = kinds.get(&declaration.id.kind)
                && let Ok(copy) = (kind.build)(&Attributes::new(declaration, &catalog.host))
            {
                index
                    .copies
                    .entry(original.clone())
                    .or_default()
                    .push((own(), copy.into()));
            }
            if let Some(peer) = Peer::new(declaration, catalog) {
                index
                    .peers
                    .entry(declaration.id.clone())
                    .or_default()
                    .push(peer);
            }
            for edge in &declaration.edges {
                if edge.relation == Relation::RunBefore && edge.other.host != catalog.host {
                    index
                        .runners
                        .entry(edge.other.host.clone())
                        .or_default()
                        .push((own(), edge.other.clone()));
                }
            }
        }
        index
    }

    fn add(&mut self, other: Self) {
        other
            .copies
            .into_iter()
            .for_each(|(key, more)| self.copies.entry(key).or_default().extend(more));
        other
            .peers
            .into_iter()
            .for_each(|(key, more)| self.peers.entry(key).or_default().extend(more));
        other
            .runners
            .into_iter()
            .for_each(|(key, more)| self.runners.entry(key).or_default().extend(more));
    }
}

impl InventorySurroundings {
    pub fn new(
        inventory: Arc<Inventory>,
        connections: Arc<Connections>,
        states: Option<States>,
        targets: &[HostName],
    ) -> Self {
        let mut modules = states
            .iter()
            .flat_map(|(project, _)| project.program.modules());
        let may_drop_run_before = targets.len() < inventory.members().len()
            && modules.any(|module| module.source.text.contains("run_before"));
        Self {
            inventory,
            connections,
            states,
            may_drop_run_before,
            index: OnceLock::new(),
            declarers: OnceCell::new(),
        }
    }

    fn index(&self) -> &Index {
        let make = || {
            let mut index = Index::default();
            if let Some((project, facts)) = &self.states {
                let hosts: Vec<_> = self.inventory.members().keys().cloned().collect();
                let parts = project.evaluate(&hosts, facts, |evaluation| {
                    Index::of(&evaluation.catalog, &project.kinds)
                });
                parts.into_iter().for_each(|part| index.add(part));
            }
            index
        };
        tokio::task::block_in_place(|| self.index.get_or_init(make))
    }
}

#[async_trait]
impl Surroundings for InventorySurroundings {
    async fn connection(&self, host: &HostName) -> Result<Arc<HostConnection>, Failure> {
        self.connections.connection(host).await
    }

    async fn lock(&self, host: &HostName) -> Result<(), Failure> {
        self.connections.lock(host).await
    }

    async fn fresh_connection(&self, host: &HostName) -> Result<Arc<HostConnection>, Failure> {
        self.connections.connect(host).await
    }

    async fn release(&self, host: &HostName) {
        self.connections.close(host).await;
    }

    async fn copies_of(&self, original: &ResourceRef) -> Copies {
        self.index()
            .copies
            .get(original)
            .cloned()
            .unwrap_or_default()
    }

    async fn peers_of(&self, resource: &ResourceId) -> Vec<Peer> {
        self.index()
            .peers
            .get(resource)
            .cloned()
            .unwrap_or_default()
    }

    async fn runners_before(&self, host: &HostName) -> Vec<(ResourceRef, ResourceRef)> {
        if !self.may_drop_run_before {
            return Vec::new();
        }
        self.index().runners.get(host).cloned().unwrap_or_default()
    }

    async fn declarers(&self, aim: Leftovers) -> &Declarers {
        let find = async || match &self.states {
            Some((project, facts)) => declarers::find(project, facts, &self.connections, aim).await,
            None => Declarers::default(),
        };
        self.declarers.get_or_init(find).await
    }

    fn inventory_of(&self, host: &HostName) -> Option<String> {
        self.inventory.name_for(host).map(str::to_owned)
    }

    fn knows(&self, host: &HostName) -> bool {
        self.inventory.members().contains_key(host)
    }
}
