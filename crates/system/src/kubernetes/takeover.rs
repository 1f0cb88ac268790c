//! Taking over the fields that `kubectl apply` has set.
//!
//! The API server removes a field that leaves a manifest only if no other manager owns it. So, as kubectl does when it
//! moves to server-side apply, kst moves fields from kubectl's entries in `managedFields` to its own.

use http::Method;
use serde_json::{Map, Value as Json, json};

use super::api::Call;
use super::managed_fields::{
    Fields, entries, fields, has_below, is_kst, is_kubectl, owned, remove, tree,
};
use super::{Address, Quoting};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Only what kst declares, or declared at its last apply.
    Declared,
    /// All that kubectl applied: the manifest takes the place of kubectl's.
    Whole,
}

#[derive(Clone)]
pub struct Takeover {
    pub extent: Extent,
    declared: Fields,
}

impl Takeover {
    /// `applied` is the dry run of kst's manifest. None if kubectl has nothing to give up.
    pub fn of(live: &Json, applied: &Json, most: Extent) -> Option<Self> {
        let (declared, theirs) = (
            owned(applied, is_kst),
            owned(live, |entry| is_kubectl(entry, live)),
        );
        let is_first_apply = !entries(live).iter().any(is_kst);
        let extent = if is_first_apply && restates(&declared, &theirs) {
            most
        } else {
            Extent::Declared
        };
        let takeover = Self { extent, declared };
        if takeover.taken(live).is_empty() {
            None
        } else {
            Some(takeover)
        }
    }

    fn taken(&self, live: &Json) -> Fields {
        let mut taken = owned(live, |entry| is_kubectl(entry, live));
        if self.extent == Extent::Declared {
            let earlier = owned(live, is_kst);
            taken.retain(|field| self.declared.contains(field) || earlier.contains(field));
        }
        taken
    }

    /// `applied` without the fields that an apply removes once they are kst's alone. None if there are none.
    pub(super) fn without_dropped(&self, live: &Json, applied: &Json) -> Option<Json> {
        let taken = self.taken(live);
        let mut kept = owned(applied, |entry| !is_kubectl(entry, live));
        kept.extend(
            owned(applied, |entry| is_kubectl(entry, live))
                .difference(&taken)
                .cloned(),
        );
        let mut object = applied.clone();
        for field in taken.difference(&kept) {
            // An item of a list goes whole, whoever has added to it.
            let is_item = field.last().is_some_and(|key| !key.starts_with("f:"));
            if is_item || !has_below(&kept, field) {
                remove(&mut object, field);
            }
        }
        if object == *applied {
            None
        } else {
            Some(object)
        }
    }

    /// The object's `managedFields` after the takeover.
    pub(super) fn managed_fields(&self, live: &Json) -> Vec<Json> {
        let taken = self.taken(live);
        let mut managed = Vec::new();
        for mut entry in entries(live).iter().filter(|entry| !is_kst(entry)).cloned() {
            if is_kubectl(&entry, live) {
                let left = &fields(&entry) - &taken;
                if left.is_empty() {
                    continue;
                }
                entry["fieldsV1"] = tree(&left);
            }
            managed.push(entry);
        }
        managed.push(json!({
            "manager": "kst",
            "operation": "Apply",
            "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": tree(&(&owned(live, is_kst) | &taken)),
        }));
        managed
    }
}

/// Whether a manifest repeats some of the substance of kubectl's. One that only adds a key or a label does not.
fn restates(declared: &Fields, theirs: &Fields) -> bool {
    // A Secret's `type` says less about it than an entry of its `data`, and more than a label.
    let weight = |field: &Vec<String>| match field.as_slice() {
        [first, ..] if first == "f:metadata" => 0,
        [_] => 1,
        _ => 2,
    };
    let values = || theirs.iter().filter(|field| !has_below(theirs, field));
    let greatest = values().map(weight).max();
    values().any(|field| Some(weight(field)) == greatest && declared.contains(field))
}

pub(super) fn patch(address: &Address, operations: &Json, quoting: Quoting) -> Call {
    let call = address
        .call("patch", Method::PATCH)
        .body("application/json-patch+json", operations);
    call.query("fieldManager", "kst").quoting(quoting)
}

/// A dry run that puts `wanted` in the place of `applied`, so that the server checks it and fills in the defaults.
pub(super) fn dry_run(address: &Address, applied: &Json, wanted: &Json, quoting: Quoting) -> Call {
    let mut operations = Vec::new();
    for key in applied.as_object().into_iter().flat_map(Map::keys) {
        let path = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        // Adding first lets the removal succeed where the live object lacks the key.
        operations.push(json!({ "op": "add", "path": path, "value": wanted[key] }));
        if wanted.get(key).is_none() {
            operations.push(json!({ "op": "remove", "path": path }));
        }
    }
    patch(address, &operations.into(), quoting).query("dryRun", "All")
}
