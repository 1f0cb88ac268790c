//! The work on a template that hosts share. Without this, a template that lists every host would prepare every host
//! anew for each of them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use kst_core::value::{Map, Value};
use kst_core::{HostName, locked};

use super::filters;
use crate::compute::{Cost, Summary};

/// Enough for a few groups whose hosts alternate, and too few to slow down a template that differs on each host.
const RENDERS_KEPT: usize = 8;
/// In steps. A cheaper render is not worth the place of a costly one.
const WORTH_KEEPING: usize = 256;

/// Hosts as templates see them. They hold for one inventory and one set of facts.
#[derive(Default)]
pub struct HostViews(Mutex<HashMap<ViewKey, Arc<View>>>);

#[derive(PartialEq, Eq, Hash)]
pub(super) struct ViewKey {
    /// Its address: a program keeps its templates.
    pub template: usize,
    pub subject: Subject,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Host(HostName),
    /// The address of `hosts` or of a group, which the inventory keeps.
    List(usize),
}

pub(super) struct View {
    pub value: Value,
    pub summary: Summary,
    pub cost: Cost,
    /// The hosts whose facts it lacks.
    pub facts_wanted: Vec<HostName>,
}

impl HostViews {
    pub(super) fn get(&self, key: &ViewKey) -> Option<Arc<View>> {
        locked(&self.0).get(key).cloned()
    }

    /// Returns the view that counts, which another thread may have made meanwhile.
    pub(super) fn insert(&self, key: ViewKey, view: View) -> Arc<View> {
        locked(&self.0)
            .entry(key)
            .or_insert_with(|| Arc::new(view))
            .clone()
    }
}

/// Views in Tera's form, by address. Each is kept with its view, so that no other value gets that address.
#[derive(Default)]
pub(super) struct Conversions(Mutex<HashMap<usize, (Value, tera::Value)>>);

impl Conversions {
    pub fn keep(&self, view: &Value) {
        if let Some(address) = view.address() {
            let converted = self.to_tera(view);
            locked(&self.0).insert(address, (view.clone(), converted));
        }
    }

    pub fn to_tera(&self, value: &Value) -> tera::Value {
        let kept = value
            .exposed()
            .address()
            .and_then(|address| Some(locked(&self.0).get(&address)?.1.clone()));
        kept.unwrap_or_else(|| filters::to_tera_with(value, |part| self.to_tera(part)))
    }
}

/// The latest costly renders, newest first. A template has no input but its variables.
#[derive(Default)]
pub(super) struct Renders(Mutex<VecDeque<Arc<Render>>>);

pub(super) struct Render {
    pub variables: Map,
    pub text: Value,
    pub cost: Cost,
}

impl Renders {
    pub fn find(&self, variables: &Map) -> Option<Arc<Render>> {
        let recent = locked(&self.0).clone();
        recent
            .into_iter()
            .find(|render| same_entries(&render.variables, variables))
    }

    pub fn keep(&self, render: Render) {
        if render.cost.steps >= WORTH_KEEPING {
            let mut recent = locked(&self.0);
            recent.truncate(RENDERS_KEPT - 1);
            recent.push_front(Arc::new(render));
        }
    }
}

/// Whether no template can tell the two apart. Unlike for `==`, the order of keys counts, and a host is not a map.
fn same(one: &Value, other: &Value) -> bool {
    match (one.exposed(), other.exposed()) {
        (Value::List(one), Value::List(other)) => {
            Arc::ptr_eq(one, other)
                || one.len() == other.len() && one.iter().zip(&**other).all(|(a, b)| same(a, b))
        }
        (Value::Map(one), Value::Map(other)) => Arc::ptr_eq(one, other) || same_entries(one, other),
        (one, other) => one == other,
    }
}

fn same_entries(one: &Map, other: &Map) -> bool {
    let is_host = |map: &Map| {
        map.first()
            .is_some_and(|(key, _)| Arc::ptr_eq(key, &filters::HOST_NAME_KEY))
    };
    one.len() == other.len()
        && is_host(one) == is_host(other)
        && one
            .iter()
            .zip(other)
            .all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
}
