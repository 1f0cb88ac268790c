//! A host's variables: which layers it has, merged and with references resolved. Knows no inventory format.

mod directory;
mod precedence;
mod references;
mod set;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{Diagnostic, Span, locked};
use kst_data::{Entry, Node};

use super::Options;
use super::files::{Files, is_password};
use super::roster::{ALL, GroupId, Host, Roster};
use directory::Directories;
use precedence::Source;
use set::Override;

#[derive(Debug)]
pub struct Layers {
    group_vars: Directories,
    host_vars: Directories,
    sets: Vec<Node>,
    follows_ansible: bool,
    merges_maps: bool,
    pub overrides: Vec<Override>,
    /// Stands as the place of a merged map, which has none of its own.
    nowhere: Span,
    /// Most hosts share their groups with many others.
    merged_groups: Mutex<HashMap<Vec<GroupId>, Merged>>,
}

type Merged = Result<Arc<MergedGroups>, Diagnostic>;

#[derive(Debug)]
struct MergedGroups {
    vars: Node,
    /// The variables to which Ansible gives another value, each with its warning.
    differences: Vec<(Arc<str>, Diagnostic)>,
}

impl Layers {
    pub fn new(
        inventories: &[PathBuf],
        options: &Options,
        files: &Files,
    ) -> Result<Self, Vec<Diagnostic>> {
        let beside = inventories.iter().filter_map(|path| {
            if path.is_dir() {
                Some(&**path)
            } else {
                path.parent()
            }
        });
        let playbook = options.ansible.iter().map(|rules| &*rules.directory);
        let bases: Vec<&Path> = beside
            .chain(playbook)
            .chain([&*options.project_dir])
            .collect();
        let mut errors = Vec::new();
        let mut index = |name| {
            Directories::new(&bases, name)
                .map_err(|error| errors.push(error))
                .unwrap_or_default()
        };
        let (group_vars, host_vars) = (index("group_vars"), index("host_vars"));
        let sets = options.sets.iter().filter_map(|set| {
            set::parse(set, files)
                .map_err(|error| errors.push(error))
                .ok()
        });
        let (sets, nowhere) = (
            sets.collect::<Vec<_>>(),
            files.add("vars", String::new()).source.span(0..0),
        );
        let overrides = sets
            .iter()
            .flat_map(|set| Override::all_in(set, &[]))
            .collect();
        let layers = Self {
            group_vars,
            host_vars,
            sets,
            follows_ansible: options.ansible.is_some(),
            merges_maps: options
                .ansible
                .as_ref()
                .is_none_or(|rules| rules.merges_maps),
            overrides,
            nowhere,
            merged_groups: Mutex::default(),
        };
        if errors.is_empty() {
            Ok(layers)
        } else {
            Err(errors)
        }
    }

    /// The variables that `--set` gives.
    pub fn set_names(&self) -> Value {
        self.sets
            .iter()
            .filter_map(Node::entries)
            .flat_map(|it| it.keys().cloned().map(Value::String))
            .collect()
    }

    pub fn of(&self, host: &Host, roster: &Roster, files: &Files) -> Result<Node, Diagnostic> {
        let groups = locked(&self.merged_groups)
            .entry(roster.groups_of(host))
            .or_insert_with_key(|groups| self.merge_groups(groups, roster, files))
            .clone()?;
        let own = self.host_vars.layers(&host.name, files)?;
        let above = host.inline.iter().chain(own.iter().map(|(_, layer)| layer));
        let layers: Vec<_> = [&groups.vars].into_iter().chain(above.clone()).collect();
        let data = merge(&layers, self.nowhere, self.merges_maps)?;
        // `--set a.b=1` names one key of a map, whatever the rules.
        let layers: Vec<_> = [&data].into_iter().chain(&self.sets).collect();
        let above = above.chain(&self.sets);
        for (name, warning) in &groups.differences {
            let mut settings = above.clone().filter_map(|layer| layer.entries()?.get(name));
            // A map lets the groups' value show through.
            if settings.all(|entry| entry.node.entries().is_some()) {
                files.warn(warning.clone());
            }
        }
        references::resolve(
            &with_secret_passwords(merge(&layers, self.nowhere, true)?)?,
            &self.overrides,
        )
    }

    fn merge_groups(
        &self,
        groups: &[GroupId],
        roster: &Roster,
        files: &Files,
    ) -> Result<Arc<MergedGroups>, Diagnostic> {
        let mut layers = Vec::new();
        for id in groups {
            let group = &roster.groups[*id];
            layers.extend(
                group
                    .inline
                    .iter()
                    .map(|layer| (Source::Inventory, layer.clone())),
            );
            for (directory, layer) in self.group_vars.layers(&group.name, files)? {
                layers.push((
                    if *id == ALL {
                        Source::FileOfAll(directory)
                    } else {
                        Source::File(directory)
                    },
                    layer,
                ));
            }
        }
        if self.follows_ansible {
            layers.sort_by_key(|(source, _)| *source);
        }
        let vars = merge(
            &layers.iter().map(|(_, layer)| layer).collect::<Vec<_>>(),
            self.nowhere,
            self.merges_maps,
        )?;
        Ok(Arc::new(MergedGroups {
            vars,
            differences: precedence::differences(&layers),
        }))
    }
}

/// Merges maps, lowest first: maps inside merge too if `is_deep`, and any other value replaces what is below it.
fn merge(layers: &[&Node], span: Span, is_deep: bool) -> Result<Node, Diagnostic> {
    if let [only] = layers {
        return Ok((*only).clone());
    }
    // For each key, the entry on top and the maps that show through it.
    let mut stacks: IndexMap<&Arc<str>, (&Entry, Vec<&Node>)> = IndexMap::new();
    for (name, entry) in layers.iter().filter_map(|layer| layer.entries()).flatten() {
        let stack = stacks.entry(name).and_modify(|(top, below)| {
            match (top.node.entries(), entry.node.entries()) {
                (Some(_), Some(_)) if is_deep => below.push(&top.node),
                _ => below.clear(),
            }
        });
        stack.or_insert((entry, Vec::new())).0 = entry;
    }
    let entries = stacks.into_iter().map(|(name, (top, mut below))| {
        let node = if below.is_empty() {
            top.node.clone()
        } else {
            below.push(&top.node);
            merge(&below, top.node.span, true)?
        };
        Ok((name.clone(), Entry { key: top.key, node }))
    });
    Node::map(span, entries.collect::<Result<_, Diagnostic>>()?)
}

fn with_secret_passwords(vars: Node) -> Result<Node, Diagnostic> {
    let Some(entries) = vars
        .entries()
        .filter(|entries| entries.keys().any(|name| is_password(name)))
    else {
        return Ok(vars);
    };
    let mut entries = entries.clone();
    for (_, Entry { node, .. }) in entries.iter_mut().filter(|(name, _)| is_password(name)) {
        if !node.is_null()
            && (node.value.holds_jinja() || !matches!(node.value, Value::Unusable(_)))
        {
            node.value = node.value.clone().into_secret();
        }
    }
    Node::map(vars.span, entries)
}
