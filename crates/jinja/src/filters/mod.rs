//! Jinja's and Ansible's filters. Those that give another result in every run are left out.

mod addresses;
pub mod collections;
mod formats;
mod hashes;
mod maps;
mod numbers;
mod paths;
mod sequences;
mod text;

use minijinja::{State, Value};

use crate::call::{Plugin, call, find};
use crate::lower::short_name;
use crate::marker::{Result, invalid};

const TABLES: &[&[Plugin]] = &[
    addresses::ALL,
    collections::ALL,
    formats::ALL,
    hashes::ALL,
    maps::ALL,
    numbers::ALL,
    paths::ALL,
    sequences::ALL,
    text::ALL,
    MAP,
];

const MAP: &[Plugin] = &[("map", "* **", |call| {
    let mut mapped = Vec::new();
    for item in crate::objects::each(call.state, &call.subject)? {
        mapped.push(
            match (call.optional("attribute"), call.rest.split_first()) {
                (Some(path), None) => match (
                    crate::call::attribute(&item, path),
                    call.optional("default"),
                ) {
                    (found, Some(default)) if crate::marker::is_undefined(&found) => {
                        default.clone()
                    }
                    (found, _) => found,
                },
                (_, Some((name, arguments))) => {
                    let arguments = call.passed_on(item, arguments);
                    apply(call.state, &name.to_string(), &arguments)?
                }
                (None, None) => return Err(invalid("`map` needs a filter or an `attribute`")),
            },
        );
    }
    Ok(crate::objects::list(mapped))
})];

pub fn filter_names() -> impl Iterator<Item = &'static str> {
    TABLES
        .iter()
        .copied()
        .flatten()
        .flat_map(|(names, ..)| names.split(' '))
}

pub fn apply(state: &mut State, name: &str, arguments: &[Value]) -> Result {
    let plugin = find(TABLES, short_name(name))
        .ok_or_else(|| invalid(format!("kst has no filter `{name}`")))?;
    call(state, plugin, arguments)
}
