//! What a resource sees while it decides.

use std::cell::{Cell, OnceCell, RefCell};

use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_core::{AbsPath, ResourceId, ResourceRef};
use kst_host::Account;
use time::OffsetDateTime;

use super::cache::Slot;
use super::forecast::Forecast;
use super::{Failure, Halt, Management, Needs, Observation, Touched, World};

/// What only the engine knows: the other resources of the run. The defaults are for a resource outside any graph.
pub trait Neighbours {
    fn field(&self, view: &View, resource: &ResourceRef, field: &str) -> Result<Value, Halt>;

    fn copies(&self, _field: &str) -> Result<Vec<Copied>, Halt> {
        Ok(Vec::new())
    }

    fn pending_triggers(&self, _view: &View, _trigger: &str) -> Result<Vec<String>, Halt> {
        Ok(Vec::new())
    }

    fn is_forced(&self) -> bool {
        false
    }

    fn ignores_down(&self) -> bool {
        false
    }

    /// Whether a resource is on the same host as the one that is asking.
    fn is_near(&self, _resource: &ResourceRef) -> bool {
        false
    }

    /// The resource that is asking.
    fn id(&self) -> Option<&ResourceId> {
        None
    }

    /// This and [`Self::management`] go by spelling alone.
    fn wanted_below(&self, _directory: &AbsPath) -> Vec<AbsPath> {
        Vec::new()
    }

    fn management(&self, _path: &AbsPath) -> Management {
        Management::None
    }

    fn declared(&self, _sort: &'static str, _name: &str) -> Option<Ensure> {
        None
    }

    fn is_written_later(&self, _path: &AbsPath) -> bool {
        false
    }

    fn project(&self) -> Option<&str> {
        None
    }
}

/// For a look outside any graph.
pub struct NoNeighbours;

impl Neighbours for NoNeighbours {
    fn field(&self, _: &View, resource: &ResourceRef, _: &str) -> Result<Value, Halt> {
        Err(Halt::failed(format!("{resource} is not part of this run")))
    }
}

/// A copy of a resource with one of its fields, or the reason why that could not be read.
pub type Copied = (ResourceRef, Result<Value, Failure>);

/// Why a resource is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To learn what would change.
    Look,
    /// For actions that will be carried out: the only time there is entropy.
    Act,
    /// To learn what it reads: every question is recorded as a need, answered or not.
    Trace,
}

/// Leave to draw random numbers: for keys, serial numbers and salts.
#[derive(Debug, Clone, Copy)]
pub struct Entropy(());

impl Entropy {
    pub fn salt(self) -> Result<String, Failure> {
        random_salt()
    }
}

/// 128 random bits, in hex. A resource goes through [`Entropy`].
pub fn random_salt() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| Failure::new("the system gives no random numbers"))?;
    Ok(hex::encode(bytes))
}

pub struct View<'a> {
    pub(super) world: &'a World,
    needs: &'a RefCell<Needs>,
    pub(super) neighbours: &'a dyn Neighbours,
    now: OnceCell<OffsetDateTime>,
    purpose: Purpose,
    uncertain: Cell<bool>,
    cause: OnceCell<Option<ResourceRef>>,
    wanted_entropy: Cell<bool>,
    pub(super) asked_for_owners: Cell<bool>,
    pub(super) asked_for_protection: Cell<bool>,
}

impl<'a> View<'a> {
    /// Without a `fixed_time`, the clock is read when a resource first asks.
    pub fn new(
        world: &'a World,
        needs: &'a RefCell<Needs>,
        neighbours: &'a dyn Neighbours,
        fixed_time: Option<OffsetDateTime>,
        purpose: Purpose,
    ) -> Self {
        let now = fixed_time.map_or_else(OnceCell::new, OnceCell::from);
        let (uncertain, wanted_entropy, asked_for_owners, asked_for_protection) =
            Default::default();
        Self {
            world,
            needs,
            neighbours,
            now,
            purpose,
            uncertain,
            cause: OnceCell::new(),
            wanted_entropy,
            asked_for_owners,
            asked_for_protection,
        }
    }

    /// For a look that casts no doubt on the plan.
    pub fn aside(&self) -> Self {
        Self::new(
            self.world,
            self.needs,
            self.neighbours,
            self.now.get().copied(),
            Purpose::Look,
        )
    }

    /// The answer to a question, as it will be after the changes planned so far.
    pub fn observe<O: Observation>(&self, question: O) -> Result<&'a O::Output, Halt> {
        self.observe_unless(question, &self.world.planned)
    }

    /// `doubts` holds the planned changes that make an observed answer uncertain.
    pub(super) fn observe_unless<O: Observation>(
        &self,
        question: O,
        doubts: &Forecast,
    ) -> Result<&'a O::Output, Halt> {
        let table = self.world.cache.table::<O>();
        let assumed = table.and_then(|table| table.assumed.get(&question));
        let is_stale = |touched: &Touched| question.is_doubtful(touched);
        if doubts.all.everything()
            || assumed.is_none() && doubts.all.anything() && is_stale(&doubts.all)
        {
            self.doubt();
            self.cause.get_or_init(|| doubts.cause(is_stale).cloned());
        }
        let slot = assumed.or_else(|| table?.observed.get(&question));
        if slot.is_none() || self.purpose == Purpose::Trace {
            self.needs.borrow_mut().add(question);
        }
        match slot.ok_or(Halt::Need)? {
            Slot::Known(answer) => Ok(answer),
            Slot::Failed(failure) => Err(Halt::Failed(failure.clone())),
            Slot::Unknown(reason) => Err(Halt::Unknown(reason.clone())),
        }
    }

    /// Asks now for what will be needed further on, so that it shares this round trip.
    pub fn prefetch<O: Observation>(&self, question: O) {
        if self.world.cache.observed(&question).is_none() {
            self.needs.borrow_mut().add(question);
        }
    }

    /// A field of a resource that this one refers to, on any host. It is computed only when asked for.
    /// [`Halt::Unknown`] in a plan that cannot know it.
    pub fn field(&self, resource: &ResourceRef, field: &str) -> Result<Value, Halt> {
        self.neighbours.field(self, resource, field)
    }

    /// A field of each resource in the whole inventory whose `from` names this one, as it is before that converges.
    /// For a kind [with namesakes](kst_core::schema::Schema::has_namesakes), a field of each of those.
    /// This may connect to hosts that are not targets, so ask only when about to create something.
    pub fn copies(&self, field: &str) -> Result<Vec<Copied>, Halt> {
        self.neighbours.copies(field)
    }

    /// The resources named in the attribute `trigger` whose change, in this run or an earlier one, this resource has
    /// not yet reacted to. The engine clears that when this resource succeeds.
    pub fn pending_triggers(&self, trigger: &str) -> Result<Vec<String>, Halt> {
        self.neighbours.pending_triggers(self, trigger)
    }

    /// Whether the user has asked for this certificate to be renewed now, and that has yet to happen.
    pub fn is_forced(&self) -> bool {
        self.neighbours.is_forced()
    }

    /// Whether `at_once` overlooks hosts that are down.
    pub fn ignores_down(&self) -> bool {
        self.neighbours.ignores_down()
    }

    /// What the other resources of the host declare of a named thing. It is present if any of them wants it.
    pub fn declared(&self, (sort, name): (&'static str, &str)) -> Option<Ensure> {
        self.neighbours.declared(sort, name)
    }

    /// Whether another resource that writes this path has yet to have its turn.
    pub fn is_written_later(&self, path: &AbsPath) -> bool {
        self.neighbours.is_written_later(path)
    }

    /// Whether a change that is planned, but not made, fits `test`. Never so in a converge that is about to run a task.
    pub fn expects(&self, test: impl FnOnce(&Touched) -> bool) -> bool {
        test(&self.world.planned.all)
    }

    /// Marks the decision as "may change" in a plan.
    pub fn doubt(&self) {
        self.uncertain.set(true);
    }

    /// None unless the actions will really be carried out. Without it, reach the same changes and write
    /// [`kst_host::Content::Unknown`]. Ask only after everything has been observed.
    pub fn entropy(&self) -> Option<Entropy> {
        self.wanted_entropy.set(true);
        (self.purpose == Purpose::Act).then_some(Entropy(()))
    }

    pub fn now(&self) -> OffsetDateTime {
        *self.now.get_or_init(OffsetDateTime::now_utc)
    }

    pub fn account(&self) -> &'a Account {
        &self.world.account
    }

    pub fn state_dir(&self) -> &'a AbsPath {
        &self.world.state_dir
    }

    /// The resource whose planned change first made an answer uncertain.
    pub fn cause_of_doubt(&self) -> Option<ResourceRef> {
        self.cause.get().cloned().flatten()
    }

    pub fn is_uncertain(&self) -> bool {
        self.uncertain.get()
    }

    /// Whether an answer would have drawn on [`super::Owners::declared`].
    pub fn asked_for_owners(&self) -> bool {
        self.asked_for_owners.get()
    }

    /// Whether an answer would have drawn on [`super::Owners::protected`].
    pub fn asked_for_protection(&self) -> bool {
        self.asked_for_protection.get()
    }

    pub fn wanted_entropy(&self) -> bool {
        self.wanted_entropy.get()
    }
}
