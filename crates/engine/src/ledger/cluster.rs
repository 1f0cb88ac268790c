//! The ledger's side of the things that live in a cluster, where other hosts and projects may declare them too.

use kst_core::ResourceId;
use kst_host::Digest;
use kst_resource::StoredDeclaration;
use kst_resource::cluster::ClusterRoute;

use super::{Held, LedgerUpdate, Leftover, holdings};
use crate::graph::Node;

impl Held {
    /// The name that the ledger knows it by.
    pub fn name(&self) -> &str {
        &self.thing
    }

    pub fn declared_by(&self) -> ResourceId {
        ResourceId::new(&*self.by.0, &*self.by.1)
    }

    pub fn removal(&self) -> Option<&StoredDeclaration> {
        self.removal.as_ref()
    }

    /// What a resource would hold in a cluster, had it created all that it declares.
    pub fn in_cluster(node: &Node) -> impl Iterator<Item = Self> {
        let holdings = node
            .declaration
            .schema
            .lives_in_cluster
            .then(|| holdings::holdings(node));
        holdings.into_iter().flatten().map(|(_, held)| held)
    }
}

impl Leftover {
    pub fn held(&self) -> &Held {
        &self.held
    }

    pub fn place(&self) -> usize {
        self.place
    }
}

impl LedgerUpdate {
    pub fn is_in_cluster(&self, held: &Held) -> bool {
        self.kinds
            .schema(&held.by.0)
            .is_some_and(|schema| schema.lives_in_cluster)
    }

    /// Each with its place, which is that of its [`Leftover`] if it has one.
    pub fn held_in_clusters(&self) -> impl Iterator<Item = (usize, &Held)> {
        self.contents
            .held
            .iter()
            .enumerate()
            .filter(|(_, held)| self.is_in_cluster(held))
    }

    /// Takes on a declared thing that kst created from elsewhere.
    pub fn inherit(&mut self, held: Held) {
        self.contents.held.push(held);
        self.is_on_host = false;
    }

    pub fn clusters(&self) -> &[ClusterRoute] {
        &self.contents.clusters
    }

    pub fn set_clusters(&mut self, clusters: Vec<ClusterRoute>) {
        self.is_on_host &= self.contents.clusters == clusters;
        self.contents.clusters = clusters;
    }

    /// Names this ledger's record in a cluster. The salt stays the same under every name that the host goes by.
    pub fn record_name(&self, route: &ClusterRoute) -> String {
        let key = serde_json::json!([self.contents.salt, route]);
        format!("kst-{:.24}", Digest::of(key.to_string()).to_string())
    }
}
