//! Edits of one file: making them as one write, and refusing those that undo each other.

mod rivals;
mod trial;
mod writing;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use kst_core::{AbsPath, ResourceId};
use kst_resource::{Claim, FileEdit, Thing};
use kst_world::{Purpose, View};

use super::inquiry::{Inquiry, Wants};
use super::verdict::Ruling;
use super::walk::Walk;
use crate::graph::{Graph, Node, NodeId};

/// The resources of a host that change a part of a file.
#[derive(Default)]
pub(super) struct Editors {
    /// By the path that they declare, in their order.
    by_path: BTreeMap<AbsPath, Vec<NodeId>>,
    /// By real path, the declared ones that have led there.
    spellings: HashMap<AbsPath, IndexSet<AbsPath>>,
    /// Those that are not yet known to hold together with the others of their file.
    unchecked: HashSet<NodeId>,
    /// By real path, the pairs that undo each other.
    rivals: HashMap<AbsPath, Vec<[ResourceId; 2]>>,
    /// Leftovers whose removal would undo something that is declared.
    needed: HashSet<NodeId>,
}

impl Editors {
    pub fn new(graph: &Graph, order: &[NodeId]) -> Self {
        let mut editors = Self::default();
        for &node in order {
            if let Some(path) = edited_path(&graph[node]) {
                editors.by_path.entry(path.clone()).or_default().push(node);
                editors.unchecked.insert(node);
            }
        }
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
}

fn edited_path(node: &Node) -> Option<&AbsPath> {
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

fn edit_of(ruling: &Ruling) -> Option<&FileEdit> {
    ruling.built.as_ref()?.resource.as_edit()
}

impl Walk<'_, '_> {
    /// With what has been observed: nothing is fetched.
    fn peek<T>(&self, node: NodeId, look: impl FnOnce(&View) -> T) -> T {
        let wants = Wants::default();
        look(&Inquiry::new(self.board, node, &self.world, &wants).view(Purpose::Look))
    }

    fn real_path(&self, node: NodeId, path: &AbsPath) -> Option<AbsPath> {
        self.peek(node, |view| Some(view.resolve(path).ok()?.target.path))
    }

    /// Notes where the edited paths at and below this one lead now.
    pub fn locate_edited_files(&mut self, top: &AbsPath) {
        let by_path = &self.editors.by_path;
        let paths = by_path
            .get_key_value(top)
            .into_iter()
            .chain(by_path.range::<[u8], _>(top.descendants().bounds()));
        let located: Vec<_> = paths
            .filter_map(|(path, nodes)| {
                Some((self.real_path(*nodes.first()?, path)?, path.clone()))
            })
            .collect();
        for (real_path, path) in located {
            self.editors
                .spellings
                .entry(real_path)
                .or_default()
                .insert(path);
        }
    }

    pub fn note_declared_edit(&self, node: NodeId, ruling: &Ruling) {
        if let Some(FileEdit {
            path,
            edit,
            is_leftover: false,
        }) = edit_of(ruling)
            && let Some(real_path) = self.real_path(node, path)
        {
            self.world.documents.declare(
                real_path,
                (self.board.graph()[node].id().clone(), edit.clone()),
            );
        }
    }
}
