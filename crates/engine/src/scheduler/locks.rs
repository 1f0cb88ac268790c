//! Which unfinished resources hold each lock.

use std::collections::BTreeSet;

/// Locks are numbered from 0.
pub type LockId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Exclusive,
    /// Conflicts only with exclusive access.
    Shared,
    /// Waits for all earlier holders, and holds nothing itself.
    Follow,
}

#[derive(Default)]
struct Holders {
    exclusive: BTreeSet<usize>,
    shared: BTreeSet<usize>,
}

/// A resource holds its locks from before it is decided, so that none which conflicts with it can overtake it.
#[derive(Default)]
pub struct LockTable(Vec<Holders>);

impl LockTable {
    pub fn hold(&mut self, node: usize, (lock, access): (LockId, Access)) {
        if self.0.len() <= lock {
            self.0.resize_with(lock + 1, Holders::default);
        }
        match access {
            Access::Exclusive => _ = self.0[lock].exclusive.insert(node),
            Access::Shared => _ = self.0[lock].shared.insert(node),
            Access::Follow => {}
        }
    }

    pub fn release(&mut self, node: usize, lock: LockId) {
        if let Some(holders) = self.0.get_mut(lock) {
            holders.exclusive.remove(&node);
            holders.shared.remove(&node);
        }
    }

    /// The last holder before `node` that stands in the way of this access.
    pub fn blocker(&self, node: usize, (lock, access): (LockId, Access)) -> Option<usize> {
        let holders = self.0.get(lock)?;
        let last = |holders: &BTreeSet<usize>| holders.range(..node).next_back().copied();
        match access {
            Access::Shared => last(&holders.exclusive),
            Access::Exclusive | Access::Follow => {
                last(&holders.exclusive).max(last(&holders.shared))
            }
        }
    }
}
