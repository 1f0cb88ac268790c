//! From a host's resources to what the scheduler needs to know of them: which of them must keep their order.

use foldhash::{HashMap, HashSet};
use kst_core::AbsPath;
use kst_resource::{Claim, Footprint, Thing};
use kst_world::Lock;

use crate::graph::{HostGraph, Node, NodeId};
use crate::scheduler::{Access, Constraints, LockId, Queue};
use crate::state::RunState;

/// Held by the files and all that keeps its place among them. Everything later waits for it, but accounts.
const FILE_ORDER: LockId = 0;
/// Held by users and groups, and by what they must not overtake, such as packages. Everything later waits for it.
const ACCOUNTS: LockId = 1;
/// Shared by what changes files out of order. A later service waits for it, since it may read any file.
const BACKGROUND_FILES: LockId = 2;
const FIRST_DECLARED: LockId = 3;

/// The position of each resource in its host's order.
pub type Positions = HashMap<NodeId, usize>;

/// How a resource takes its place among the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Class {
    /// It may read and change anything.
    WholeHost,
    /// It keeps its place among the files, and need not wait for jobs in the background unless it has a task.
    File,
    /// The same for a package, or what manages more than its files, such as a unit that stops. Later accounts wait too.
    Ordered,
    /// A file that waits for a command in the background, and so must not hold up all the files after it.
    LateFile,
    Account,
    /// Later resources wait for it only if their locks overlap.
    Background,
}

pub fn installs(node: &Node) -> bool {
    node.resource
        .as_ref()
        .is_some_and(|resource| resource.installs_packages())
}

/// Whether it runs a program that can do anything, and that may have to be run even to decide it.
pub fn is_command(node: &Node) -> bool {
    node.kind.footprint == Footprint::Unbounded && !installs(node)
}

/// Whether it manages paths, and reaches nothing that it does not manage.
pub fn is_file(node: &Node) -> bool {
    node.kind.footprint == Footprint::Bounded && linked_paths(node).any(|(_, writes)| writes)
}

/// With `in_order`, every resource holds the whole host.
pub fn of_host(
    state: &RunState,
    host: &HostGraph,
    positions: &Positions,
    in_order: bool,
) -> Vec<Constraints> {
    let graph = state.graph();
    // Without declared locks nothing could run side by side anyway.
    let in_order = in_order
        || host
            .order
            .iter()
            .all(|node| graph[*node].links.locks.is_none());
    let mut all = Vec::with_capacity(host.order.len());
    let mut classes: Vec<Class> = Vec::with_capacity(host.order.len());
    for &node in &host.order {
        let after: Vec<_> = graph
            .earlier(node)
            .filter_map(|(earlier, _)| positions.get(&earlier).copied())
            .collect();
        let is_late = |earlier: &usize| match classes[*earlier] {
            Class::Background => is_command(&graph[host.order[*earlier]]),
            class => class == Class::LateFile,
        };
        let class = if in_order {
            Class::WholeHost
        } else {
            class_of(&graph[node])
        };
        let class = match class {
            Class::File if graph[node].links.locks.is_none() && after.iter().any(is_late) => {
                Class::LateFile
            }
            class => class,
        };
        classes.push(class);
        all.push(Constraints {
            after,
            locks: Vec::new(),
            holds_host: class == Class::WholeHost,
            queue: match class {
                Class::Background => None,
                Class::Account => Some(Queue::Accounts),
                _ => Some(Queue::Files),
            },
            awaits_host: awaits_other_host(state, node),
            installs: installs(&graph[node]) && state.will_run(node),
        });
    }
    let nodes = || {
        host.order
            .iter()
            .map(|node| &graph[*node])
            .zip(classes.iter().copied())
    };
    let mut ids = LockIds::default();
    for ((node, class), constraints) in nodes().zip(&mut all) {
        constraints.locks = ids.declare(node, class);
    }
    for ((node, class), constraints) in nodes().zip(&mut all) {
        if class != Class::WholeHost {
            ids.add_overlaps(node, &mut constraints.locks);
        }
    }
    all
}

pub fn awaits_other_host(state: &RunState, node: NodeId) -> bool {
    let graph = state.graph();
    let is_awaited = |earlier: NodeId| {
        let (own, other) = (&graph[node].host, &graph[earlier].host);
        other != own && state.is_target(other) && state.ending(earlier, own).is_none()
    };
    graph.earlier(node).any(|(earlier, _)| is_awaited(earlier))
        && state.is_in_round(node)
        && !state.round.refusals.contains_key(&graph[node].host)
}

fn class_of(node: &Node) -> Class {
    // Hosts that take turns look at each other, and must find only one thing out of service.
    if node.declaration.at_once.is_some() || node.has_late_paths() {
        return Class::WholeHost;
    }
    match &node.links.locks {
        Some(locks) if locks.contains(&Lock::Accounts) => Class::Account,
        Some(locks) if locks.contains(&Lock::Firewall) => Class::File,
        Some(_) => Class::Background,
        None if is_file(node) && manages_only_files(node) => Class::File,
        None if is_file(node) || installs(node) => Class::Ordered,
        None => Class::WholeHost,
    }
}

fn manages_only_files(node: &Node) -> bool {
    let is_edit = node
        .resource
        .as_ref()
        .is_some_and(|resource| resource.as_edit().is_some());
    is_edit
        || node
            .links
            .things
            .iter()
            .all(|link| link.claim == Claim::Uses || matches!(link.thing, Thing::Path(_)))
}

/// The paths in its links, each with whether it writes there.
fn linked_paths(node: &Node) -> impl Iterator<Item = (&AbsPath, bool)> {
    node.links
        .things
        .iter()
        .filter_map(|link| match &link.thing {
            Thing::Path(path) => Some((path, link.claim != Claim::Uses)),
            Thing::Named(..) => None,
        })
}

/// A path is locked by holding it exclusively and sharing each directory above it.
#[derive(Default)]
struct LockIds {
    ids: HashMap<Lock, LockId>,
    /// The paths that are locked for their own sake.
    paths: HashSet<AbsPath>,
}

impl LockIds {
    fn id(&mut self, lock: Lock) -> LockId {
        let next = FIRST_DECLARED + self.ids.len();
        *self.ids.entry(lock).or_insert(next)
    }

    /// The locks of its class, and those that it declares.
    fn declare(&mut self, node: &Node, class: Class) -> Vec<(LockId, Access)> {
        let (mut locks, is_ordered) = match class {
            Class::WholeHost => return Vec::new(),
            Class::File => (
                vec![(FILE_ORDER, Access::Exclusive), (ACCOUNTS, Access::Follow)],
                true,
            ),
            Class::Ordered => (
                vec![
                    (FILE_ORDER, Access::Exclusive),
                    (ACCOUNTS, Access::Exclusive),
                ],
                true,
            ),
            Class::Account => (vec![(ACCOUNTS, Access::Exclusive)], false),
            Class::LateFile | Class::Background => (
                vec![(FILE_ORDER, Access::Follow), (ACCOUNTS, Access::Follow)],
                false,
            ),
        };
        let (mut paths, mut holds_unit) = (Vec::new(), false);
        for lock in node.links.locks.iter().flatten() {
            match lock {
                Lock::Path(path) => paths.push(path),
                Lock::Unit(_) => {
                    holds_unit = true;
                    locks.push((self.id(lock.clone()), Access::Exclusive));
                }
                Lock::Accounts | Lock::Firewall => {}
            }
        }
        // Resources that keep their order need no locks against each other.
        if !is_ordered {
            paths.extend(linked_paths(node).filter_map(|(path, writes)| writes.then_some(path)));
        }
        match class {
            Class::Background if holds_unit => locks.push((BACKGROUND_FILES, Access::Follow)),
            Class::Background | Class::LateFile if !paths.is_empty() => {
                locks.push((BACKGROUND_FILES, Access::Shared))
            }
            _ => {}
        }
        for path in paths {
            locks.push((self.id(Lock::Path(path.clone())), Access::Exclusive));
            locks.extend(
                path.ancestors()
                    .map(|above| (self.id(Lock::Path(above)), Access::Shared)),
            );
            self.paths.insert(path.clone());
        }
        locks
    }

    /// Adds the locks on those paths of others that its own paths overlap.
    fn add_overlaps(&self, node: &Node, locks: &mut Vec<(LockId, Access)>) {
        let id = |path: &AbsPath| self.ids.get(&Lock::Path(path.clone())).copied();
        for (path, writes) in linked_paths(node) {
            if writes {
                locks.extend(id(path).map(|id| (id, Access::Exclusive)));
            }
            let above = path.ancestor_keys().filter_map(|key| self.paths.get(key));
            locks.extend(
                self.paths
                    .get(path)
                    .into_iter()
                    .chain(above)
                    .filter_map(id)
                    .map(|id| (id, Access::Shared)),
            );
        }
    }
}
