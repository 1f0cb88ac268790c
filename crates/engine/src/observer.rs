//! Fetching what a decision needs. Whenever one needs something, those that follow are asked what they will need.

use std::sync::Arc;

use foldhash::HashSet;
use kst_world::{Failure, HostConnection, Purpose, Touched, View, World};

use crate::constraints::{Positions, is_command};
use crate::cross_host;
use crate::decide::{Context, Lookups, Reactions, Verdict};
use crate::graph::{HostGraph, NodeId};
use crate::state::{Progress, RunState};
use crate::stop::Stop;

#[derive(Debug, Clone, Copy)]
pub enum Stage<'a> {
    Before,
    /// For the actions that will really run, with their new keys.
    Acting,
    /// After the actions, with the others that are still to be verified.
    After(&'a [NodeId]),
    /// At the end of the run, with the others that are still to be looked at again.
    Recheck(&'a [NodeId]),
}

pub struct Observer<'a> {
    pub connection: Arc<HostConnection>,
    pub world: World,
    pub ahead: Lookahead<'a>,
}

/// Which resources share a round trip.
pub struct Lookahead<'a> {
    state: &'a RunState,
    host: &'a HostGraph,
    pub positions: Positions,
    /// Resources that the scheduler is about to have decided, whatever stands between them.
    pub upcoming: Vec<NodeId>,
    /// Resources that have all the answers they need, and whether that is for [`Stage::Acting`].
    complete: HashSet<(NodeId, bool)>,
    /// How many commands to look past. Each that runs makes all answers stale, its successors' guards included, so
    /// after a change this is the number that have been decided since: no more guards run in vain than to a purpose.
    commands: usize,
    reactions: Reactions,
}

impl<'a> Observer<'a> {
    pub fn new(
        state: &'a RunState,
        host: &'a HostGraph,
        connection: Arc<HostConnection>,
        world: World,
    ) -> Self {
        let ahead = Lookahead {
            state,
            host,
            positions: host.order.iter().copied().zip(0..).collect(),
            upcoming: Vec::new(),
            complete: HashSet::default(),
            commands: usize::MAX,
            reactions: Reactions::All,
        };
        Self {
            connection,
            world,
            ahead,
        }
    }

    pub fn state(&self) -> &'a RunState {
        self.ahead.state
    }

    /// Fetches what all resources ask of their own host first. The first round does so for the later ones too, which
    /// then need no round trip unless something changes or new resources appear.
    pub async fn prefetch_all(&mut self, is_first_round: bool) -> Result<(), Failure> {
        let needs = {
            let (state, lookups) = (self.state(), Lookups::default());
            for &node in &self.ahead.host.order {
                let is_wanted =
                    state.is_selected(node) && (is_first_round || state.is_in_round(node));
                if is_wanted && state.progress(node) == Progress::Pending {
                    self.ahead.ask(node, Stage::Before, &self.world, &lookups);
                }
            }
            lookups.into_parts().0
        };
        self.world.observe(needs, &self.connection).await
    }

    /// Never lacks answers.
    pub async fn verdict(&mut self, node: NodeId, stage: Stage<'_>) -> Result<Verdict, Stop> {
        let (state, ahead) = (self.state(), &mut self.ahead);
        let fetching = cross_host::fetch_until(
            state,
            &self.connection,
            &mut self.world,
            |world, lookups| {
                let verdict = ahead.attempt(node, stage, world, lookups);
                if !verdict.lacks_answers() {
                    return Some(verdict);
                }
                if !lookups.is_empty() {
                    ahead.ask_others(node, stage, world, lookups);
                }
                None
            },
        );
        let verdict = match state.interrupt.unless_raised(fetching).await? {
            Ok(verdict) => verdict,
            Err(lost) if lost.is_link_lost() => return Err(lost.into()),
            Err(failure) => Verdict::failed(failure),
        };
        if matches!(stage, Stage::Before) && is_command(&state.graph()[node]) {
            self.ahead.commands = self.ahead.commands.saturating_add(1);
        }
        Ok(verdict)
    }

    /// The verdict from what has been observed: nothing is fetched.
    pub fn guess(&self, node: NodeId) -> Verdict {
        self.ahead
            .attempt(node, Stage::Before, &self.world, &Lookups::default())
    }

    /// A look at what has been observed: nothing is fetched.
    pub fn peek<T>(&self, node: NodeId, look: impl FnOnce(&View) -> T) -> T {
        let lookups = Lookups::default();
        look(&Context::new(self.state(), node, &self.world, &lookups).view(Purpose::Look))
    }

    /// Drops the answers that a resource reads, so that they are fetched again.
    pub fn forget_answers_of(&mut self, node: NodeId, stage: Stage) {
        let lookups = Lookups::default();
        self.ahead
            .context(node, stage, &self.world, &lookups)
            .verdict(Purpose::Trace);
        self.world.forget(lookups.into_parts().0);
    }

    /// Drops the answers that these changes can have altered.
    pub fn changed(&mut self, touched: Touched) {
        self.world.changed(touched);
        self.ahead.complete = HashSet::default();
        self.ahead.commands = 0;
    }

    /// Every resource has had its turn, and has reacted to what changed before that.
    pub fn begin_recheck(&mut self) {
        self.ahead.complete.clear();
        self.ahead.reactions = Reactions::RecordedRun;
    }
}

impl Lookahead<'_> {
    fn context<'c>(
        &'c self,
        node: NodeId,
        stage: Stage,
        world: &'c World,
        lookups: &'c Lookups,
    ) -> Context<'c> {
        let reactions = if matches!(stage, Stage::After(_)) {
            Reactions::None
        } else {
            self.reactions
        };
        Context::new(self.state, node, world, lookups).reacting_to(reactions)
    }

    fn attempt(&self, node: NodeId, stage: Stage, world: &World, lookups: &Lookups) -> Verdict {
        let purpose = if matches!(stage, Stage::Acting) {
            Purpose::Act
        } else {
            Purpose::Look
        };
        self.context(node, stage, world, lookups).verdict(purpose)
    }

    /// Adds what a resource lacks to `lookups`.
    fn ask(&mut self, node: NodeId, stage: Stage, world: &World, lookups: &Lookups) {
        let key = (node, matches!(stage, Stage::Acting));
        if !self.complete.contains(&key)
            && !self.attempt(node, stage, world, lookups).lacks_answers()
        {
            self.complete.insert(key);
        }
    }

    fn ask_others(&mut self, node: NodeId, stage: Stage, world: &World, lookups: &Lookups) {
        let next = self.positions[&node] + 1;
        match stage {
            Stage::Before | Stage::Acting => {
                for other in self.upcoming.clone() {
                    self.ask(other, stage, world, lookups);
                }
                self.ask_from(next, stage, world, lookups);
            }
            Stage::After(others) => {
                others
                    .iter()
                    .for_each(|other| self.ask(*other, stage, world, lookups));
                self.ask_from(next, Stage::Before, world, lookups);
            }
            Stage::Recheck(others) => others
                .iter()
                .for_each(|other| self.ask(*other, stage, world, lookups)),
        }
    }

    fn ask_from(&mut self, position: usize, stage: Stage, world: &World, lookups: &Lookups) {
        let (state, mut commands) = (self.state, self.commands);
        for &node in &self.host.order[position..] {
            if state.progress(node) != Progress::Pending || !state.will_run(node) {
                continue;
            }
            // Keys are made only for what can use them now.
            if matches!(stage, Stage::Acting) && !state.is_ready(node) {
                continue;
            }
            if is_command(&state.graph()[node]) {
                let Some(left) = commands.checked_sub(1) else {
                    break;
                };
                commands = left;
            }
            self.ask(node, stage, world, lookups);
        }
    }
}
