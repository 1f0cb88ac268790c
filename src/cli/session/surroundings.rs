//! What the engine may ask about the hosts outside its graph.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use kst_core::catalog::{Answers, Catalog, Relation};
use kst_core::{HostName, ResourceId, ResourceRef};
use kst_engine::graph::Graph;
use kst_engine::{Leftovers, Peer, Surroundings};
use kst_eval::Fleet;
use kst_inventory::Inventory;
use kst_resource::cluster::Declarers;
use kst_resource::{Attributes, Kinds, Resource};
use kst_world::{Failure, HostConnection};
use tokio::sync::OnceCell;

use super::{answers, declarers};
use crate::cli::compile::{FactsByHost, States};
use crate::cli::connections::Connections;

type Evaluable = (States, Arc<FactsByHost>);
type Copies = Vec<(ResourceRef, Arc<dyn Resource>)>;

#[derive(Clone)]
pub struct InventorySurroundings {
    inventory: Arc<Inventory>,
    connections: Arc<Connections>,
    states: Option<Evaluable>,
    /// Whether some host that is not a target may have a `run_before`.
    may_drop_run_before: bool,
    /// Making it means evaluating every host of the inventory, so it waits until it is asked for.
    index: Arc<OnceLock<Index>>,
    declarers: Arc<OnceCell<Declarers>>,
}

/// What the hosts of the whole inventory have to do with each other.
#[derive(Default)]
struct Index {
    /// By original.
    copies: HashMap<ResourceRef, Copies>,
    namesakes: HashMap<ResourceId, Copies>,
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
            let built = || {
                let build = kinds.of(declaration)?.build;
                let resource = build(&Attributes::new(declaration, &catalog.host)).ok()?;
                Some((own(), resource.into()))
            };
            let from = declaration.attribute("from");
            if let Some(original) = from.and_then(|from| from.value.as_reference()) {
                index
                    .copies
                    .entry(original.clone())
                    .or_default()
                    .extend(built());
            }
            if declaration.schema.has_namesakes {
                index
                    .namesakes
                    .entry(declaration.id.clone())
                    .or_default()
                    .extend(built());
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
        fn join<K: Hash + Eq, V>(own: &mut HashMap<K, Vec<V>>, other: HashMap<K, Vec<V>>) {
            for (key, more) in other {
                own.entry(key).or_default().extend(more);
            }
        }
        join(&mut self.copies, other.copies);
        join(&mut self.namesakes, other.namesakes);
        join(&mut self.peers, other.peers);
        join(&mut self.runners, other.runners);
    }
}

impl InventorySurroundings {
    pub fn new(
        inventory: Arc<Inventory>,
        connections: Arc<Connections>,
        states: Option<Evaluable>,
        targets: &[HostName],
    ) -> Self {
        let mut modules = states
            .iter()
            .flat_map(|(states, _)| states.program.modules());
        let may_drop_run_before = targets.len() < inventory.members().len()
            && modules.any(|module| module.source.text.contains("run_before"));
        Self {
            inventory,
            connections,
            states,
            may_drop_run_before,
            index: Arc::default(),
            declarers: Arc::default(),
        }
    }

    pub fn with(&self, connections: Arc<Connections>) -> Self {
        Self {
            connections,
            ..self.clone()
        }
    }

    fn index(&self) -> &Index {
        let make = || {
            let mut index = Index::default();
            if let Some((states, facts)) = &self.states {
                let hosts: Vec<_> = self.inventory.members().keys().cloned().collect();
                let parts = states.evaluate(&hosts, facts, &Default::default(), |evaluation| {
                    Index::of(&evaluation.catalog, &states.kinds)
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
        let index = self.index();
        let copies = index
            .copies
            .get(original)
            .or(index.namesakes.get(&original.id));
        let others = copies
            .into_iter()
            .flatten()
            .filter(|(copy, _)| copy != original);
        others.cloned().collect()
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
            Some((states, facts)) => declarers::find(states, facts, &self.connections, aim).await,
            None => Declarers::default(),
        };
        self.declarers.get_or_init(find).await
    }

    async fn evaluate_again(
        &self,
        graph: &Graph,
        hosts: &[HostName],
        answers: Answers,
    ) -> (Graph, HashMap<HostName, String>) {
        tokio::task::block_in_place(|| match &self.states {
            Some((states, facts)) => answers::evaluate_again(states, facts, graph, hosts, answers),
            None => (
                Graph::build(Vec::new(), graph.kinds.clone(), &mut Vec::new()),
                HashMap::new(),
            ),
        })
    }

    fn inventory_of(&self, host: &HostName) -> Option<String> {
        self.inventory.name_for(host).map(str::to_owned)
    }

    fn is_alone(&self) -> bool {
        self.connections.is_alone()
    }

    fn knows(&self, host: &HostName) -> bool {
        self.inventory.members().contains_key(host)
    }
}
