//! Fields that are read above the declaration of their resource. One pass finds their values for the next.

use foldhash::HashMap;
use indexmap::IndexSet;
use kst_core::value::{FieldRef, Value};

use super::catalog::CatalogBuilder;
use super::reporter::placeholder;
use crate::operation::is_placeholder;

#[derive(Default)]
pub struct ForwardFields {
    /// From earlier passes.
    resolved: HashMap<FieldRef, Value>,
    /// What this pass read and did not find.
    missed: IndexSet<FieldRef>,
}

impl ForwardFields {
    /// The value of an attribute or an output on this host, if an earlier pass or this one has declared it.
    pub fn read(&mut self, field: &FieldRef, catalog: &CatalogBuilder) -> Option<Value> {
        let value = self
            .resolved
            .get(field)
            .cloned()
            .or_else(|| catalog.field(field));
        if value.is_none() {
            self.missed.insert(field.clone());
        }
        value
    }

    pub fn was_missed(&self, field: &FieldRef) -> bool {
        self.missed.contains(field)
    }

    /// What the next pass starts from, unless it would find nothing new. With `may_be_omitted`, the resources of the
    /// missed fields may be among those that a mistake or a lack of facts has left out.
    pub fn next_pass(mut self, catalog: &CatalogBuilder, may_be_omitted: bool) -> Option<Self> {
        let is_final = |value: &Value| {
            value
                .awaited_fields()
                .iter()
                .all(|field| !self.was_missed(field))
        };
        let declared = self
            .missed
            .iter()
            .filter_map(|field| Some((field.clone(), catalog.field(field)?)));
        // A placeholder may come from an error that the next pass no longer makes, so it is taken last.
        let (placeholders, known): (Vec<_>, Vec<_>) = declared
            .filter(|(_, value)| is_final(value))
            .partition(|(_, value)| value.any(&mut is_placeholder));
        let found = if !known.is_empty() {
            known
        } else if placeholders.is_empty() && may_be_omitted {
            self.missed
                .iter()
                .map(|field| (field.clone(), placeholder()))
                .collect()
        } else {
            placeholders
        };
        if found.is_empty() {
            return None;
        }
        self.resolved.extend(found);
        self.missed.clear();
        Some(self)
    }
}
