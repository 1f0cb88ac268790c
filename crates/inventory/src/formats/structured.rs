//! Inventories that are a map of groups: YAML, TOML, and the JSON of a script.

use std::sync::Arc;

use indexmap::IndexSet;
use kst_core::{Diagnostic, HostName};
use kst_data::{Entries, Node};

use super::range::add_hosts;
use crate::files::Files;
use crate::roster::{ALL, GroupId, Roster};

const SECTIONS: [&str; 3] = ["hosts", "children", "vars"];

/// Returns the listed hosts whose variables a script must still be asked for: none if it gave `_meta.hostvars`.
pub fn read(
    document: &Node,
    files: &Files,
    roster: &mut Roster,
) -> Result<IndexSet<Arc<str>>, Diagnostic> {
    let Some(groups) = map(document, "an inventory is a map of groups")? else {
        return Ok(IndexSet::new());
    };
    if let Some(plugin) = groups
        .get("plugin")
        .filter(|entry| entry.node.value.as_str().is_some())
    {
        return Err(Diagnostic::error(
            "this configures an Ansible inventory plugin, which kst cannot run",
        )
        .label(plugin.key, "here")
        .help("let Ansible run it: kst … -i <(ansible-inventory -i FILE --list)"));
    }
    let mut reading = Reading {
        files,
        roster,
        listed: IndexSet::new(),
    };
    for (name, entry) in groups.iter().filter(|(name, _)| &***name != "_meta") {
        reading.group(name, &entry.node)?;
    }
    let hostvars = groups
        .get("_meta")
        .and_then(|meta| meta.node.entries()?.get("hostvars"));
    let Some(hostvars) = hostvars else {
        return Ok(reading.listed);
    };
    for (host, entry) in map(&hostvars.node, "`hostvars` is a map of hosts")?
        .into_iter()
        .flatten()
    {
        if reading.listed.contains(host) {
            add_host_vars(reading.roster, host, &entry.node)?;
        }
    }
    Ok(IndexSet::new())
}

pub fn add_host_vars(roster: &mut Roster, host: &str, vars: &Node) -> Result<(), Diagnostic> {
    let vars = variables(vars)?.cloned();
    roster
        .hosts
        .entry(HostName::new(host))
        .and_modify(|host| host.inline.extend(vars));
    Ok(())
}

struct Reading<'a> {
    files: &'a Files,
    roster: &'a mut Roster,
    listed: IndexSet<Arc<str>>,
}

impl Reading<'_> {
    fn group(&mut self, name: &str, node: &Node) -> Result<GroupId, Diagnostic> {
        let group = self.roster.add_group(name);
        if node.value.as_list().is_some() {
            return self.hosts(group, node).map(|()| group);
        }
        for (key, entry) in map(node, "a group is a map with `hosts`, `children` or `vars`")?
            .into_iter()
            .flatten()
        {
            match &**key {
                "hosts" => self.hosts(group, &entry.node)?,
                "children" => self.children(group, &entry.node)?,
                "vars" => {
                    let vars = variables(&entry.node)?.and_then(Node::entries);
                    self.roster
                        .add_group_vars(group, vars.cloned().unwrap_or_default())?;
                }
                _ => {
                    let place = if group == ALL {
                        "a host under `hosts`, a group under `children`"
                    } else {
                        "a host under `hosts`"
                    };
                    let warning =
                        Diagnostic::warning("a group has only `hosts`, `children` and `vars`")
                            .label(entry.key, "this is ignored")
                            .help(format!("put {place}, and a variable under `vars`"));
                    self.files.warn(warning.suggest(key, SECTIONS));
                }
            }
        }
        Ok(group)
    }

    fn hosts(&mut self, group: GroupId, node: &Node) -> Result<(), Diagnostic> {
        if let Some(hosts) = node.entries() {
            return hosts.iter().try_for_each(|(name, entry)| {
                add_hosts(self.roster, name, entry.key, group, variables(&entry.node)?)
            });
        }
        for name in names(node)? {
            if name.contains('[') {
                add_hosts(self.roster, name, node.span, group, None)?;
            } else {
                self.roster
                    .add_host(name, group)
                    .map_err(|error| error.label(node.span, "in here"))?;
                self.listed.insert(name.into());
            }
        }
        Ok(())
    }

    fn children(&mut self, parent: GroupId, node: &Node) -> Result<(), Diagnostic> {
        if let Some(children) = node.entries() {
            return children.iter().try_for_each(|(name, entry)| {
                let child = self.group(name, &entry.node)?;
                self.roster.add_child(parent, child, entry.key)
            });
        }
        names(node)?.into_iter().try_for_each(|name| {
            let child = self.roster.add_group(name);
            self.roster.add_child(parent, child, node.span)
        })
    }
}

/// A list of names, one name, or nothing.
fn names(node: &Node) -> Result<Vec<&str>, Diagnostic> {
    let items = if node.is_null() {
        &[]
    } else {
        node.value
            .as_list()
            .unwrap_or(std::slice::from_ref(&node.value))
    };
    let is_name =
        |name: &&str| !name.contains(char::is_whitespace) || node.value.as_list().is_some();
    items
        .iter()
        .map(|item| item.as_str().filter(is_name))
        .collect::<Option<_>>()
        .ok_or_else(|| {
            Diagnostic::error("expected names here")
                .label(node.span, "here")
                .help("write one on each line, as `name:`")
        })
}

fn variables(node: &Node) -> Result<Option<&Node>, Diagnostic> {
    Ok(map(node, "variables are a map: write each as `name: value`")?.map(|_| node))
}

/// A map or nothing.
fn map<'a>(node: &'a Node, rule: &str) -> Result<Option<&'a Entries>, Diagnostic> {
    match node.entries() {
        None if !node.is_null() => {
            Err(Diagnostic::error(rule).label(node.span, "this is not a map"))
        }
        entries => Ok(entries),
    }
}
