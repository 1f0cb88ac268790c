//! The hosts that take turns at one resource, and how each of them stands.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use kst_core::HostName;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::declared::Declared;
use super::health::Health;

/// A look that found a host in service is trusted this long for each host of the line. So a small cluster is looked
/// at before every turn, and a large fleet a bounded number of times.
const TRUST_PER_PEER: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct TurnQueue {
    pub state: watch::Sender<QueueState>,
    /// Only the first in a queue looks at the peers.
    pub queue: Mutex<()>,
    /// Those in the other queue wait for the hosts in this one, so they must not stand in front of them.
    pub unproven_queue: Mutex<()>,
    pub peers: Mutex<IndexMap<HostName, PeerState>>,
}

#[derive(Default)]
pub struct QueueState {
    /// What this run has done to hosts, which outweighs any look at them.
    pub uses: IndexMap<HostName, Use>,
    /// How many hosts are making sure that they are down. They go first.
    pub confirming: usize,
    /// A host has waited in vain, and nothing has happened since, so the next need not wait as long.
    pub gave_up: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It was in service, and has a turn.
    Changing,
    /// It was out of service already.
    Repairing,
    Failed,
    NotRepaired,
    /// It failed, and is in service again. The change would fail on the next host too.
    RolledBack,
    /// A rollback or a prune has stopped it on purpose.
    Stopped,
}

impl QueueState {
    pub fn count(&self, wanted: &[Use]) -> usize {
        self.uses
            .values()
            .filter(|used| wanted.contains(used))
            .count()
    }
}

pub struct PeerState {
    pub declared: Declared,
    /// Whether the states of this run say so, and not only a record.
    pub is_declared: bool,
    pub health: Health,
    /// By another run.
    pub is_changing: bool,
    pub looked: Option<Instant>,
}

impl PeerState {
    pub fn new(declared: Declared, is_declared: bool) -> Self {
        Self {
            declared,
            is_declared,
            health: Health::Idle,
            is_changing: false,
            looked: None,
        }
    }

    pub fn needs_look(&self, peers: usize) -> bool {
        let trust = TRUST_PER_PEER.saturating_mul(peers.try_into().unwrap_or(u32::MAX));
        self.is_changing
            || matches!(self.health, Health::Down(_))
            || self.looked.is_none_or(|looked| looked.elapsed() >= trust)
    }
}

/// Dropping it counts as a failure, unless it has been told otherwise.
pub struct HeldTurn {
    line: Arc<TurnQueue>,
    host: HostName,
    /// How the host stood before.
    earlier: Option<Use>,
    afterwards: Option<Use>,
    pub is_repair: bool,
}

impl HeldTurn {
    /// Takes the turn if `may` allows it, with no other host in between.
    pub fn take(
        line: &Arc<TurnQueue>,
        host: &HostName,
        used: Use,
        may: impl FnOnce(&QueueState) -> bool,
    ) -> Option<Self> {
        let mut earlier = None;
        let is_taken = line.state.send_if_modified(|state| {
            if !may(state) {
                return false;
            }
            earlier = state.uses.insert(host.clone(), used);
            state.gave_up = false;
            true
        });
        let is_repair = used == Use::Repairing;
        let afterwards = Some(if is_repair {
            Use::NotRepaired
        } else {
            Use::Failed
        });
        is_taken.then(|| Self {
            line: line.clone(),
            host: host.clone(),
            earlier,
            afterwards,
            is_repair,
        })
    }

    /// The turn was not used.
    pub fn give_back(mut self) {
        self.afterwards = self.earlier;
    }

    pub fn succeed(mut self, is_stopped: bool) {
        self.afterwards = match self.earlier {
            _ if is_stopped => Some(Use::Stopped),
            Some(Use::Failed | Use::NotRepaired | Use::RolledBack) => Some(Use::RolledBack),
            _ => None,
        };
    }
}

impl Drop for HeldTurn {
    fn drop(&mut self) {
        self.line.state.send_modify(|state| match self.afterwards {
            Some(used) => _ = state.uses.insert(self.host.clone(), used),
            None => _ = state.uses.shift_remove(&self.host),
        });
    }
}
