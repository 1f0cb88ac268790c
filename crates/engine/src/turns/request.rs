//! One host's wait for its turn.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use indexmap::IndexMap;
use kst_core::HostName;
use kst_world::{Failure, HostConnection};
use tokio::time::{Instant, sleep, timeout};

use super::declared::{Declared, Peer};
use super::examine;
use super::health::Health;
use super::queue::{HeldTurn, PeerState, QueueState, TurnQueue, Use};
use super::record::TurnRecord;
use crate::state::RunState;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// A service that runs counts as down on its own host only if it stays unready for this long.
const CONFIRMATION: Duration = Duration::from_secs(5);
/// How long to wait for a host that is down while nothing is being done about it.
const PATIENCE: Duration = Duration::from_secs(8);
const MOST_NAMED: usize = 5;

pub struct Request<'a> {
    pub state: &'a RunState,
    pub connection: Arc<HostConnection>,
    pub host: &'a HostName,
    pub declared: Declared,
    /// The change is part of a rollback or a prune.
    pub is_ready_made: bool,
    /// The change takes nothing out of service.
    pub is_exempt: bool,
    /// Only what this run has taken out of service counts.
    pub ignores_down: bool,
    /// As on the host.
    pub stored: TurnRecord,
    /// With what this run has learnt.
    pub record: TurnRecord,
}

pub enum Answer {
    /// With no turn for a service that has `ready` but no `at_once`.
    Go(Option<HeldTurn>),
    Refused(String),
}

/// Why a host counts as out of service.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outage {
    /// This run or another is changing it.
    Changing,
    Failed,
    Unreachable,
    Down(&'static str),
}

type Outages = IndexMap<HostName, Outage>;

impl Request<'_> {
    pub async fn wait(&mut self) -> Result<Answer, Failure> {
        let mut health = self.own_health().await?;
        let Some(at_once) = self.declared.at_once.map(|at_once| at_once as usize) else {
            self.record
                .note_found(self.state.turns.run, &self.declared, &health);
            return Ok(Answer::Go(None));
        };
        let line = self.state.turns.line(&self.declared.id);
        let mut turn = None;
        if self.is_exempt {
            turn = HeldTurn::take(&line, self.host, Use::Repairing, |_| true);
        } else if !matches!(health, Health::Up | Health::Idle) {
            line.state.send_modify(|state| state.confirming += 1);
            let confirmed = self.confirm_down(&line).await;
            if matches!(confirmed, Ok(Health::Down(_))) {
                // It may be down because of a failure elsewhere, whose cause must not spread.
                let failed = |state: &QueueState| state.count(&[Use::Failed, Use::RolledBack]);
                let may = |state: &QueueState| self.is_ready_made || failed(state) < at_once;
                turn = HeldTurn::take(&line, self.host, Use::Repairing, may);
            }
            line.state.send_modify(|state| state.confirming -= 1);
            health = confirmed?;
        }
        self.record
            .note_found(self.state.turns.run, &self.declared, &health);
        match turn {
            Some(turn) => {
                self.store(self.record.with_unfinished(false)).await?;
                Ok(Answer::Go(Some(turn)))
            }
            None => {
                self.state
                    .turns
                    .while_waiting(self.queue(&line, at_once, health == Health::Unproven))
                    .await
            }
        }
    }

    /// The record only makes later runs safer, so a full disk holds no change up.
    pub async fn store(&mut self, record: TurnRecord) -> Result<(), Failure> {
        if record == self.stored {
            return Ok(());
        }
        match self
            .connection
            .apply(vec![record.write(&self.connection, &self.declared.id)])
            .await
        {
            Err(lost) if lost.is_link_lost() => return Err(lost),
            _ => self
                .state
                .turns
                .remember(self.host, &self.declared.id, record.clone()),
        }
        self.stored = record;
        Ok(())
    }

    async fn own_health(&self) -> Result<Health, Failure> {
        match examine::health(&self.connection, self.host, &self.declared, &self.stored).await {
            // The change itself will say what is wrong.
            Err(failure) if !failure.is_link_lost() => Ok(Health::Unproven),
            health => health,
        }
    }

    /// A member of a cluster can be unready for a moment just because another one restarts.
    async fn confirm_down(&self, line: &TurnQueue) -> Result<Health, Failure> {
        _ = line
            .state
            .subscribe()
            .wait_for(|state| state.count(&[Use::Changing]) == 0)
            .await;
        let start = Instant::now();
        loop {
            let health = self.own_health().await?;
            let may_pass = self.declared.unit.is_some()
                || !self.declared.parts.is_empty() && self.stored.unfinished.is_none();
            if matches!(health, Health::Up | Health::Missing)
                || !may_pass
                || start.elapsed() >= CONFIRMATION
            {
                return Ok(health);
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn queue(
        &mut self,
        line: &Arc<TurnQueue>,
        at_once: usize,
        is_unproven: bool,
    ) -> Result<Answer, Failure> {
        if self.stored.is_changing() {
            // Left by a run that was killed. Other runs would wait for it.
            self.store(self.record.with_unfinished(true)).await?;
        }
        let _first = if is_unproven {
            line.unproven_queue.lock().await
        } else {
            line.queue.lock().await
        };
        let (mut changes, mut stalled_since) = (line.state.subscribe(), None);
        loop {
            _ = changes
                .wait_for(|state| state.confirming == 0 && state.count(&[Use::Changing]) < at_once)
                .await;
            let found = if self.ignores_down {
                Outages::new()
            } else {
                self.look(line, is_unproven).await
            };
            let mut outages = Outages::new();
            let is_free = |state: &QueueState| {
                outages = self.outages(state, &found);
                state.confirming == 0 && outages.len() < at_once
            };
            if let Some(turn) = HeldTurn::take(line, self.host, Use::Changing, is_free) {
                let before = self.stored.unfinished;
                self.store(self.record.with_unfinished(false)).await?;
                if self.ignores_down
                    || outages.len() + self.count_other_runs(line, &outages).await < at_once
                {
                    return Ok(Answer::Go(Some(turn)));
                }
                self.store(TurnRecord {
                    unfinished: before,
                    ..self.record.clone()
                })
                .await?;
                turn.give_back();
                // Both runs may have stepped back, and must not meet again.
                sleep(Duration::from_millis(
                    RandomState::new().hash_one(self.host) % 1000,
                ))
                .await;
                continue;
            }
            let is_final = |outage: &&Outage| match outage {
                // Its own rollback may be about to put it right.
                Outage::Failed => !self.is_ready_made,
                outage => **outage == Outage::Unreachable,
            };
            let is_moving = outages.len() < at_once
                || outages.values().any(|outage| *outage == Outage::Changing);
            if is_moving || self.state.turns.is_any_host_working() {
                stalled_since = None;
            }
            let has_stalled = stalled_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE;
            let gave_up = !is_moving && changes.borrow().gave_up;
            if has_stalled || gave_up || outages.values().filter(is_final).count() >= at_once {
                line.state.send_modify(|state| state.gave_up |= has_stalled);
                return Ok(Answer::Refused(refusal(&outages, at_once)));
            }
            _ = timeout(BETWEEN_LOOKS, changes.changed()).await;
        }
    }

    /// The other hosts that are out of service by their own account.
    async fn look(&mut self, line: &TurnQueue, is_unproven: bool) -> Outages {
        let surroundings = &*self.state.run.surroundings;
        let mut peers = line.peers.lock().await;
        if peers.is_empty() {
            let declared = surroundings.peers_of(&self.declared.id).await;
            peers.extend(
                declared
                    .into_iter()
                    .map(|Peer { host, declared }| (host, PeerState::new(declared, true))),
            );
        }
        if self.is_ready_made {
            let recorded = self
                .record
                .peers
                .iter()
                .map(|name| HostName::new(name.as_str()));
            for host in recorded.filter(|host| surroundings.knows(host)) {
                peers
                    .entry(host)
                    .or_insert_with(|| PeerState::new(self.declared.undeclared(), false));
            }
        }
        let (count, mut looks) = (peers.len(), Vec::new());
        // A host that has its turn counts anyway, and does not answer while it reboots.
        let has_turn = |host: &HostName| line.state.borrow().uses.get(host) == Some(&Use::Changing);
        for (host, peer) in peers
            .iter_mut()
            .filter(|(host, peer)| *host != self.host && !has_turn(host) && peer.needs_look(count))
        {
            let is_target = self.state.turns.targets.contains(host);
            looks.push(async move {
                let (health, is_changing) =
                    examine::peer_health(surroundings, host, &peer.declared).await;
                (peer.health, peer.is_changing, peer.looked) =
                    (health, is_changing && !is_target, Some(Instant::now()));
            });
        }
        futures_util::stream::iter(looks)
            .buffer_unordered(self.state.run.pace.jobs.get())
            .count()
            .await;

        let mut outages = Outages::new();
        for (host, peer) in peers.iter().filter(|(host, _)| *host != self.host) {
            let outage = match peer.health {
                _ if peer.is_changing => Some(Outage::Changing),
                Health::Up | Health::Idle => None,
                // One that has never had it has not gone out of service.
                Health::Missing
                    if !(peer.is_declared && self.stored.peers.contains(host.as_str())) =>
                {
                    continue;
                }
                Health::Missing => Some(Outage::Down("no longer has it")),
                Health::Unproven if is_unproven => None,
                Health::Unproven => Some(Outage::Down("is not ready")),
                Health::Down(reason) => Some(Outage::Down(reason)),
                Health::Unreachable => Some(Outage::Unreachable),
            };
            outages.extend(outage.map(|outage| (host.clone(), outage)));
            self.record.peers.insert(host.to_string());
        }
        outages
    }

    fn outages(&self, state: &QueueState, found: &Outages) -> Outages {
        let mut outages = found.clone();
        for (host, used) in state.uses.iter().filter(|(host, _)| *host != self.host) {
            let outage = match used {
                Use::Repairing | Use::NotRepaired if self.ignores_down => continue,
                Use::Changing | Use::Repairing => Outage::Changing,
                Use::RolledBack if self.is_ready_made => continue,
                Use::Failed | Use::NotRepaired | Use::RolledBack => Outage::Failed,
                // Otherwise no service could ever be taken off more hosts than one.
                Use::Stopped if self.declared.stops() => {
                    outages.shift_remove(host);
                    continue;
                }
                Use::Stopped => continue,
            };
            outages.insert(host.clone(), outage);
        }
        outages
    }

    /// How many more hosts another run has begun to change. Each run writes its record before it reads the others', so
    /// of two that begin together, at least one sees the other.
    async fn count_other_runs(&self, line: &TurnQueue, counted: &Outages) -> usize {
        let is_outside = |host: &&HostName| {
            !self.state.turns.targets.contains(*host) && !counted.contains_key(*host)
        };
        let non_targets: Vec<_> = line
            .peers
            .lock()
            .await
            .keys()
            .filter(is_outside)
            .cloned()
            .collect();
        let reads: Vec<_> = non_targets
            .iter()
            .map(|host| self.is_changing(host))
            .collect();
        let read = futures_util::stream::iter(reads).buffered(self.state.run.pace.jobs.get());
        let changing: HashMap<_, _> = non_targets
            .iter()
            .zip(read.collect::<Vec<_>>().await)
            .collect();
        for (host, peer) in line.peers.lock().await.iter_mut() {
            peer.is_changing |= changing.get(host) == Some(&true);
        }
        changing
            .values()
            .filter(|is_changing| **is_changing)
            .count()
    }

    async fn is_changing(&self, host: &HostName) -> bool {
        let Ok(connection) = self.state.run.surroundings.connection(host).await else {
            return false;
        };
        TurnRecord::fetch_one(&connection, &self.declared.id)
            .await
            .is_ok_and(|record| record.is_changing())
    }
}

fn refusal(outages: &Outages, at_once: usize) -> String {
    let describe = |(host, outage): (&HostName, &Outage)| match outage {
        Outage::Changing => format!("{host} is changing it"),
        Outage::Failed => format!("it failed on {host}"),
        Outage::Unreachable => format!("{host} is unreachable"),
        Outage::Down(reason) => format!("{host} {reason}"),
    };
    let mut causes: Vec<_> = outages.iter().take(MOST_NAMED).map(describe).collect();
    if outages.len() > MOST_NAMED {
        causes.push(format!(
            "{} more hosts are out of service",
            outages.len() - MOST_NAMED
        ));
    }
    let can_ignore = outages
        .values()
        .any(|outage| matches!(outage, Outage::Unreachable | Outage::Down(_)));
    let advice = if can_ignore {
        "; repair that first, or pass `--ignore-down`"
    } else {
        ""
    };
    format!(
        "{}, and `at_once = {at_once}` lets no further host change it{advice}",
        causes.join(", ")
    )
}
