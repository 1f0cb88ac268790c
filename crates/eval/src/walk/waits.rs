//! The places where evaluation needs a probe's answer to go on, and what may be declared once it has that.

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};
use kst_core::catalog::{Applicability, Catalog, DeclaredEdge, Relation, Undecided};
use kst_core::schema::WAITING;
use kst_core::value::FieldRef;
use kst_core::{HostName, ResourceId, ResourceRef, Span};

/// Each wait is a declaration of the catalog. What rests on an unknown value is put down to the latest wait, which is
/// the one around it if there is any.
#[derive(Default)]
pub struct Waits {
    /// The fields that were read, and that a run can answer.
    pub unanswered: HashSet<FieldRef>,
    ids: IndexSet<ResourceId>,
    latest: usize,
    /// Each with its wait, by the place in `ids`.
    named: IndexSet<(ResourceId, usize)>,
    unnamed: IndexSet<(ResourceId, usize)>,
    before: Vec<(DeclaredEdge, usize)>,
    /// Whether an edge leads to a wait.
    has_edges: bool,
}

impl Waits {
    pub fn begin(&mut self, id: ResourceId) {
        self.latest = self.ids.insert_full(id).0;
    }

    /// For a resource that lacks a value. Before the first wait, the edge has no name and stands for that one.
    pub fn edge(&mut self, host: &HostName, span: Span) -> DeclaredEdge {
        self.has_edges = true;
        let id = self
            .ids
            .get_index(self.latest)
            .cloned()
            .unwrap_or_else(|| ResourceId::new(WAITING, ""));
        DeclaredEdge {
            relation: Relation::Requires,
            other: ResourceRef {
                id,
                host: host.clone(),
            },
            span,
        }
    }

    /// A resource or a use of a state that is not sure to be declared.
    pub fn note_possible(&mut self, id: ResourceId, edges: &[DeclaredEdge]) {
        self.named.insert((id, self.latest));
        self.note_before(edges);
    }

    /// The same, where only the start of the name is known.
    pub fn note_unnamed(&mut self, start: ResourceId) {
        self.unnamed.insert((start, self.latest));
    }

    pub fn note_before(&mut self, edges: &[DeclaredEdge]) {
        let before = edges
            .iter()
            .filter(|edge| matches!(edge.relation, Relation::Before | Relation::RunBefore));
        self.before.extend(before.map(|edge| {
            (
                DeclaredEdge {
                    relation: Relation::Before,
                    ..edge.clone()
                },
                self.latest,
            )
        }));
    }

    /// `has_other_gaps` says that facts are lacking, or that there are mistakes. Then it cannot be told which unknown
    /// values are due to the waits.
    pub fn finish(self, catalog: &mut Catalog, has_other_gaps: bool) {
        let first = self.ids.first().filter(|_| !has_other_gaps);
        let mut undecided = Undecided::default();
        for (id, wait) in self.named {
            let waiting = undecided.named.entry(id).or_default();
            waiting.extend(first.map(|_| self.ids[wait].clone()));
        }
        let mut before: IndexMap<&ResourceId, Vec<DeclaredEdge>> = IndexMap::new();
        if first.is_some() {
            catalog.incomplete = false;
            undecided.unnamed.extend(
                self.unnamed
                    .into_iter()
                    .map(|(start, wait)| (start, self.ids[wait].clone())),
            );
            let certain = catalog
                .declarations
                .iter()
                .filter(|it| it.applicability == Applicability::Certain);
            let declared: HashSet<_> = certain
                .map(|it| &it.id)
                .chain(catalog.instances.keys())
                .collect();
            for (edge, wait) in self.before {
                if edge.other.host != catalog.host || declared.contains(&edge.other.id) {
                    before.entry(&self.ids[wait]).or_default().push(edge);
                }
            }
        }
        catalog.undecided = undecided;
        if before.is_empty() && !self.has_edges {
            return;
        }
        for declaration in &mut catalog.declarations {
            let declaration = Arc::make_mut(declaration);
            declaration.edges.retain_mut(|edge| {
                let id = &mut edge.other.id;
                let is_wait = *id.kind == *WAITING && (id.name.is_empty() || self.ids.contains(id));
                if let Some(first) = first.filter(|_| id.name.is_empty()) {
                    *id = first.clone();
                }
                !is_wait || first.is_some()
            });
            declaration
                .edges
                .extend(before.swap_remove(&declaration.id).into_iter().flatten());
        }
    }
}
