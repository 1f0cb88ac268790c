//! Which hosts and groups there are, and what belongs to what.

use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};
use kst_core::value::Value;
use kst_core::{Diagnostic, HostName, Span, limits};
use kst_data::{Entries, Node};

use super::address::Login;

/// A position in [`Roster::hosts`].
pub type HostId = usize;
/// A position in [`Roster::groups`].
pub type GroupId = usize;

pub const ALL: GroupId = 0;
pub const UNGROUPED: GroupId = 1;
pub const MOST_HOSTS: usize = 250_000;
/// A range is a few bytes, and each host that it names costs memory.
const MOST_MENTIONS: usize = 2_000_000;
pub const LONGEST_NAME: usize = 1024;

#[derive(Debug)]
pub struct Roster {
    pub hosts: IndexMap<HostName, Host>,
    pub groups: IndexMap<Arc<str>, Group>,
    mentions: usize,
}

#[derive(Debug)]
pub struct Host {
    /// The name of its `host_vars`, and its address unless a variable gives another.
    pub name: Arc<str>,
    /// The maps of variables that inventories give it, lowest first.
    pub inline: Vec<Node>,
    /// Whether an inventory lists it, and not only the command line.
    pub is_listed: bool,
    /// What the command line said beside its name.
    pub login: Login,
    pub vars: OnceLock<Result<Value, Diagnostic>>,
    pub address: OnceLock<Result<Value, Diagnostic>>,
    groups: Vec<GroupId>,
}

#[derive(Debug)]
pub struct Group {
    pub name: Arc<str>,
    pub inline: Vec<Node>,
    hosts: IndexSet<HostId>,
    children: IndexSet<GroupId>,
    /// Each with the place that made it one.
    parents: IndexMap<GroupId, Span>,
    depth: usize,
    priority: i64,
}

impl Default for Roster {
    fn default() -> Self {
        let mut roster = Self {
            hosts: IndexMap::new(),
            groups: IndexMap::new(),
            mentions: 0,
        };
        roster.add_group("all");
        roster.add_group("ungrouped");
        roster
    }
}

impl Roster {
    pub fn add_group(&mut self, name: &str) -> GroupId {
        let entry = self.groups.entry(name.into());
        let id = entry.index();
        entry.or_insert_with_key(|name| Group {
            name: name.clone(),
            inline: Vec::new(),
            hosts: IndexSet::new(),
            children: IndexSet::new(),
            parents: IndexMap::new(),
            depth: 0,
            priority: 1,
        });
        id
    }

    pub fn add_child(
        &mut self,
        parent: GroupId,
        child: GroupId,
        span: Span,
    ) -> Result<(), Diagnostic> {
        if child == ALL {
            return Err(
                Diagnostic::error("`all` holds every group, so it cannot be a child")
                    .label(span, "here"),
            );
        }
        self.groups[parent].children.insert(child);
        self.groups[child].parents.insert(parent, span);
        Ok(())
    }

    pub fn add_group_vars(
        &mut self,
        group: GroupId,
        mut entries: Entries,
    ) -> Result<(), Diagnostic> {
        if let Some(priority) = entries
            .shift_remove("ansible_group_priority")
            .map(|entry| entry.node)
        {
            let number = priority
                .value
                .as_int()
                .or_else(|| priority.value.as_str()?.parse().ok());
            self.groups[group].priority = number.ok_or_else(|| {
                Diagnostic::error("a group's priority is a whole number")
                    .label(priority.span, "here")
            })?;
        }
        if let Some(span) = entries.first().map(|(_, entry)| entry.key) {
            self.groups[group].inline.push(Node::map(span, entries)?);
        }
        Ok(())
    }

    /// Adds the host unless it is there, and puts it into the group.
    pub fn add_host(&mut self, name: &str, group: GroupId) -> Result<&mut Host, Diagnostic> {
        self.mentions += 1;
        let key = HostName::new(name);
        let problem = if name.is_empty() || name.contains(char::is_control) {
            "a host's name cannot be empty or hold control characters".to_owned()
        } else if name.starts_with('-') {
            "a host's name cannot start with `-`".to_owned()
        } else if name.len() > LONGEST_NAME {
            format!("this host's name is longer than the limit of {LONGEST_NAME} bytes")
        } else if self.hosts.len() >= MOST_HOSTS && !self.hosts.contains_key(&key) {
            format!("the inventory has more than the limit of {MOST_HOSTS} hosts")
        } else if self.mentions > MOST_MENTIONS {
            format!("the inventory lists hosts more than the limit of {MOST_MENTIONS} times")
        } else {
            let entry = self.hosts.entry(key);
            let is_new_member = self.groups[group].hosts.insert(entry.index());
            let host = entry.or_insert_with(|| Host {
                name: name.into(),
                inline: Vec::new(),
                is_listed: true,
                login: Login::default(),
                vars: OnceLock::new(),
                address: OnceLock::new(),
                groups: Vec::new(),
            });
            host.groups.extend(is_new_member.then_some(group));
            return Ok(host);
        };
        Err(Diagnostic::error(problem))
    }

    /// Completes `all` and `ungrouped` once every inventory has been read, and refuses groups that hold themselves.
    pub fn finish(mut self) -> Result<Self, Diagnostic> {
        let is_root = |id: &GroupId| *id == UNGROUPED || self.groups[*id].parents.is_empty();
        let roots: Vec<_> = (UNGROUPED..self.groups.len()).filter(is_root).collect();
        let declared = std::mem::take(&mut self.groups[ALL].children);
        self.groups[ALL].children = [UNGROUPED]
            .into_iter()
            .chain(declared)
            .chain(roots)
            .collect();
        self.measure_depths()?;

        let is_grouped = |host: &Host| host.groups.iter().any(|group| *group > UNGROUPED);
        self.groups[UNGROUPED]
            .hosts
            .retain(|id| !is_grouped(&self.hosts[*id]));
        for (id, host) in self.hosts.values_mut().enumerate() {
            host.groups.retain(|group| *group > UNGROUPED);
            if host.groups.is_empty() {
                host.groups.push(UNGROUPED);
                self.groups[UNGROUPED].hosts.insert(id);
            }
        }
        Ok(self)
    }

    /// Visits a group once all its parents are measured, so a group in a cycle is never reached.
    fn measure_depths(&mut self) -> Result<(), Diagnostic> {
        let mut waiting = vec![0_usize; self.groups.len()];
        self.groups
            .values()
            .flat_map(|group| &group.children)
            .for_each(|child| waiting[*child] += 1);
        let mut ready = vec![ALL];
        while let Some(parent) = ready.pop() {
            let depth = self.groups[parent].depth + 1;
            for child in self.groups[parent].children.clone() {
                let group = &mut self.groups[child];
                group.depth = group.depth.max(depth);
                if depth > limits::NESTING
                    && let Some(span) = group.parents.get(&parent)
                {
                    let message = format!(
                        "groups are nested deeper than the limit of {}",
                        limits::NESTING
                    );
                    return Err(Diagnostic::error(message).label(*span, "past the limit here"));
                }
                waiting[child] -= 1;
                ready.extend((waiting[child] == 0).then_some(child));
            }
        }
        let mut trail = IndexMap::new();
        let mut at = waiting.iter().position(|count| *count > 0);
        while let Some(child) = at {
            if let Some(start) = trail.get_index_of(&child) {
                let error = Diagnostic::error(format!(
                    "the group `{}` is its own child",
                    self.groups[child].name
                ));
                let edges = trail.values().skip(start).take(8);
                let error =
                    edges.fold(error, |error, span| error.label(*span, "made a child here"));
                return Err(error.help("take it out of one list of children"));
            }
            let edge = self.groups[child]
                .parents
                .iter()
                .find(|(parent, _)| waiting[**parent] > 0);
            trail.extend(edge.map(|(_, span)| (child, *span)));
            at = edge.map(|(parent, _)| *parent);
        }
        Ok(())
    }

    pub fn host(&self, name: &HostName) -> Result<&Host, Diagnostic> {
        self.hosts
            .get(name)
            .ok_or_else(|| Diagnostic::error(format!("there is no host named `{name}`")))
    }

    pub fn names(&self, hosts: impl IntoIterator<Item = HostId>) -> Vec<HostName> {
        hosts
            .into_iter()
            .filter_map(|id| self.hosts.get_index(id))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// In Ansible's order: the group's own hosts, then those of its children, then of theirs.
    pub fn hosts_of(&self, group: GroupId) -> IndexSet<HostId> {
        let family = self.reach([group], |group| group.children.iter());
        family
            .into_iter()
            .flat_map(|group| &self.groups[group].hosts)
            .copied()
            .collect()
    }

    /// In the order in which their variables apply: by depth, then priority, then name.
    pub fn groups_of(&self, host: &Host) -> Vec<GroupId> {
        let own = host.groups.iter().copied().chain([ALL]);
        let mut groups: Vec<_> = self
            .reach(own, |group| group.parents.keys())
            .into_iter()
            .collect();
        groups.sort_by_key(|id| {
            (
                self.groups[*id].depth,
                self.groups[*id].priority,
                &self.groups[*id].name,
            )
        });
        groups
    }

    fn reach<'a, I: Iterator<Item = &'a GroupId>>(
        &'a self,
        start: impl IntoIterator<Item = GroupId>,
        next: impl Fn(&'a Group) -> I,
    ) -> IndexSet<GroupId> {
        let mut found: IndexSet<_> = start.into_iter().collect();
        let mut visited = 0;
        while let Some(group) = found.get_index(visited).copied() {
            found.extend(next(&self.groups[group]));
            visited += 1;
        }
        found
    }
}
