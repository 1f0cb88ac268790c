//! Which resources edit which file.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use kst_core::{AbsPath, ResourceId};
use kst_resource::{Claim, FileEdit, Thing};

use crate::decide::Proposal;
use crate::graph::{Graph, Node, NodeId};
use crate::observer::Observer;

/// The resources of a host that change a part of a file.
#[derive(Default)]
pub struct Editors {
    /// By the path that they declare, in their order.
    pub(super) by_path: BTreeMap<AbsPath, Vec<NodeId>>,
    /// By real path, the declared ones that have led there.
    pub(super) spellings: HashMap<AbsPath, IndexSet<AbsPath>>,
    /// Those that are not yet known to hold together with the others of their file.
    pub(super) unchecked: HashSet<NodeId>,
    /// By real path, the pairs that undo each other.
    pub(super) conflicts: HashMap<AbsPath, Vec<[ResourceId; 2]>>,
    /// Leftovers whose removal would undo something that is declared.
    pub(super) needed: HashSet<NodeId>,
}

impl Editors {
    pub fn new(observer: &Observer, order: &[NodeId]) -> Self {
        let mut editors = Self::default();
        for &node in order {
            if let Some(path) = edited_path(&observer.state().graph()[node]) {
                editors.by_path.entry(path.clone()).or_default().push(node);
                editors.unchecked.insert(node);
            }
        }
        editors.locate(observer, &AbsPath::root());
        editors
    }

    /// Whether it is an edit that must wait for its own turn, at which it is checked.
    pub fn holds_back(&self, graph: &Graph, node: NodeId) -> bool {
        self.unchecked.contains(&node)
            && graph[node]
                .resource
                .as_ref()
                .is_none_or(|it| it.as_edit().is_some())
    }

    /// Notes where the edited paths at and below this one lead now.
    pub fn locate(&mut self, observer: &Observer, top: &AbsPath) {
        let below = self.by_path.range::<[u8], _>(top.descendants().bounds());
        for (path, nodes) in self.by_path.get_key_value(top).into_iter().chain(below) {
            if let Some(real_path) = real_path(observer, nodes[0], path) {
                self.spellings
                    .entry(real_path)
                    .or_default()
                    .insert(path.clone());
            }
        }
    }
}

pub fn edited_path(node: &Node) -> Option<&AbsPath> {
    if let Some(edit) = node
        .resource
        .as_ref()
        .and_then(|resource| resource.as_edit())
    {
        return Some(&edit.path);
    }
    node.links
        .things
        .iter()
        .find_map(|link| match (&link.claim, &link.thing) {
            (Claim::Contributes, Thing::Path(path)) => Some(path),
            _ => None,
        })
}

pub fn edit_of(proposal: &Proposal) -> Option<&FileEdit> {
    proposal.built.as_ref()?.resource.as_edit()
}

pub fn real_path(observer: &Observer, node: NodeId, path: &AbsPath) -> Option<AbsPath> {
    observer.peek(node, |view| Some(view.resolve(path).ok()?.target.path))
}

/// Notes an edit that the run has come to, which no later one may undo.
pub fn note_declared(observer: &Observer, node: NodeId, proposal: &Proposal) {
    if let Some(FileEdit {
        path,
        edit,
        is_leftover: false,
    }) = edit_of(proposal)
        && let Some(real_path) = real_path(observer, node, path)
    {
        let id = observer.state().graph()[node].id().clone();
        observer
            .world
            .documents
            .declare(real_path, (id, edit.clone()));
    }
}
