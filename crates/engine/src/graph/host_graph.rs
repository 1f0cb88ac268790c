//! One host's part of the graph.

use std::ops::Range;

use foldhash::HashMap;
use kst_core::catalog::Catalog;
use kst_core::{AbsPath, ResourceId};
use kst_resource::Thing;
use kst_world::Management;

use super::NodeId;
use super::claims::Claims;

pub struct HostGraph {
    pub catalog: Catalog,
    /// Topological; ties break by source order.
    pub order: Vec<NodeId>,
    /// The indices of its nodes, which are in source order.
    pub(super) indices: Range<usize>,
    pub(super) positions: HashMap<ResourceId, usize>,
    pub(super) claims: Claims,
    /// Whether its resources come from the host's own records.
    pub is_ready_made: bool,
}

impl HostGraph {
    pub(super) fn node(&self, position: usize) -> NodeId {
        NodeId::new(self.indices.start + position)
    }

    pub fn find(&self, id: &ResourceId) -> Option<NodeId> {
        self.positions.get(id).map(|position| self.node(*position))
    }

    /// How a path stands to the resources other than `asker`.
    pub fn management(&self, path: &AbsPath, asker: NodeId) -> Management {
        self.claims
            .management(path, asker.index().wrapping_sub(self.indices.start))
    }

    /// The paths below a directory that some resource brings into being, in order.
    pub fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        self.claims.wanted_below(directory)
    }

    /// The resources that do more with a thing than use it.
    pub fn claimants(&self, thing: &Thing) -> impl Iterator<Item = NodeId> {
        self.claims
            .on(thing)
            .iter()
            .map(|claimant| self.node(claimant.position))
    }

    /// Whether a resource that manages or edits a path holds a secret.
    pub fn is_given_secret(&self, path: &AbsPath) -> bool {
        self.claims.secret_paths.contains(path)
    }

    /// The resources that manage or edit a path.
    pub fn writers(&self, path: &AbsPath) -> impl Iterator<Item = NodeId> {
        self.claims
            .on_path(path)
            .iter()
            .map(|claimant| self.node(claimant.position))
    }
}
