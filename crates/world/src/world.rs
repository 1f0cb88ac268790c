//! One host as observed, with the changes that are planned or queued laid over it.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join, join_all};
use kst_core::{AbsPath, ResourceRef};
use kst_host::{Account, Op};

use super::cache::{Cache, Slot};
use super::examination::Examination;
use super::forecast::Forecast;
use super::overlay::Overlay;
use super::probes::StatOf;
use super::touched::TASKS;
use super::{
    Action, Documents, Effects, Failure, HostConnection, Needs, Owners, PathClaim, Subject, Task,
    Touched,
};

/// What an attempt lacks: answers from the host, and whatever else is to be awaited along with them.
pub type Lacking<'a> = (Needs, Option<BoxFuture<'a, ()>>);

#[derive(Clone)]
pub struct World {
    pub(super) account: Account,
    pub(super) state_dir: AbsPath,
    pub(super) keeps_keys: bool,
    pub(super) cache: Cache,
    pub(super) overlay: Overlay,
    /// What planned tasks change in ways that cannot be foretold.
    pub(super) uncertain: Forecast,
    /// The same, and the files that are planned to change: the overlay foretells those only for file questions.
    pub(super) planned: Forecast,
    /// In a plan, the resource to which the changes that are foreseen next are due.
    pub cause: Option<ResourceRef>,
    pub owners: Owners,
    /// In a prune, the claims of the states whose leftovers are being removed.
    pub inherited_claims: Arc<[PathClaim]>,
    pub documents: Arc<Documents>,
}

impl World {
    pub fn new(account: Account, state_dir: AbsPath) -> Self {
        Self {
            account,
            state_dir,
            keeps_keys: false,
            cache: Cache::default(),
            overlay: Overlay::default(),
            uncertain: Forecast::default(),
            planned: Forecast::default(),
            cause: None,
            owners: Owners::default(),
            inherited_claims: Arc::default(),
            documents: Arc::default(),
        }
    }

    /// A host of which nothing has been observed yet.
    pub fn of(connection: &HostConnection) -> Self {
        Self {
            keeps_keys: connection.host.keeps_keys(),
            ..Self::new(
                connection.host.account().clone(),
                connection.state_dir.clone(),
            )
        }
    }

    /// Fetches all open questions at once. The only failure that is not kept as an answer is a lost link.
    pub async fn observe(
        &mut self,
        mut needs: Needs,
        connection: &HostConnection,
    ) -> Result<(), Failure> {
        let examination = Examination::take_from(&mut needs).fetch(connection).boxed();
        for answers in join_all(needs.fetch(connection).chain([examination])).await {
            answers?(&mut self.cache);
        }
        Ok(())
    }

    /// Tries, fetches what the attempt lacked, and tries again. Fails only if the link is lost.
    pub async fn fetch_until<'a, T>(
        &mut self,
        connection: &HostConnection,
        mut attempt: impl FnMut(&Self) -> ControlFlow<T, Lacking<'a>>,
    ) -> Result<T, Failure> {
        loop {
            let (needs, other) = match attempt(self) {
                ControlFlow::Break(result) => return Ok(result),
                ControlFlow::Continue(lacking) => lacking,
            };
            join(self.observe(needs, connection).boxed(), join_all(other))
                .await
                .0?;
        }
    }

    /// Drops the answers to these questions, so that they are asked again.
    pub fn forget(&mut self, questions: Needs) {
        self.cache.forget(questions);
    }

    /// Takes a task that has not been performed as done.
    pub fn foresee_task(&mut self, task: &dyn Task) {
        let mut effects = Effects::default();
        task.effects(&mut effects);
        if !effects.is_unnoticed {
            self.planned.add(Subject::Topic(TASKS), self.cause.as_ref());
        }
        self.foresee(effects);
    }

    /// The same for a task that only waits, and so is no change in itself.
    pub fn foresee_effects(&mut self, task: &dyn Task) {
        let mut effects = Effects::default();
        task.effects(&mut effects);
        self.foresee(effects);
    }

    fn foresee(&mut self, effects: Effects) {
        for op in &effects.files {
            self.foresee_op(op);
        }
        for assume in effects.assumptions {
            assume(&mut self.cache);
        }
        for subject in effects.uncertain {
            self.mark_uncertain(subject);
        }
    }

    /// Takes it that this is going to change, nobody knows how.
    pub fn mark_uncertain(&mut self, subject: Subject) {
        self.uncertain.add(subject.clone(), self.cause.as_ref());
        self.planned.add(subject, self.cause.as_ref());
    }

    /// Whether any change is planned, other than to kst's own records.
    pub fn expects_change(&self) -> bool {
        self.planned.all.anything()
    }

    /// Takes a file operation that has not been carried out as done.
    pub fn foresee_op(&mut self, op: &Op) {
        if let Some(path) = op.path()
            && !path.starts_with(&self.state_dir)
        {
            self.planned
                .add(Subject::Path(path.clone()), self.cause.as_ref());
        }
        self.overlay.foresee(&self.cache, &self.account, op);
    }

    /// Adds what an action reaches, in both spellings of its path, to `touched`.
    pub fn note(&self, action: &Action, touched: &mut Touched) {
        match action {
            Action::File(op) => self.note_op(op, touched),
            Action::Task(task) => {
                let mut effects = Effects::default();
                task.effects(&mut effects);
                effects
                    .files
                    .iter()
                    .for_each(|op| self.note_op(op, touched));
                effects
                    .uncertain
                    .into_iter()
                    .chain(effects.refreshed)
                    .for_each(|subject| touched.add(subject));
                touched.add(Subject::Topic(TASKS));
            }
        }
    }

    fn note_op(&self, op: &Op, touched: &mut Touched) {
        let Some(path) = op.path() else { return };
        let seen = self.cache.observed(&StatOf(path.clone()));
        let real = if let Some(Slot::Known(entries)) = seen {
            entries.first().map(|entry| &entry.path)
        } else {
            None
        };
        for path in real.into_iter().chain([path]).cloned() {
            touched.add(match op {
                // Any path may lead through a link.
                Op::Symlink { .. } => Subject::Tree(AbsPath::root()),
                Op::Remove { .. } | Op::RemoveTree { .. } => Subject::Tree(path),
                _ => Subject::Path(path),
            });
        }
    }

    pub fn drop_foresight(&mut self) {
        (self.overlay, self.planned, self.uncertain) = Default::default();
        self.cache.forget_assumed();
    }

    /// Drops all foresight, and every answer that the changes now made can have altered.
    pub fn changed(&mut self, mut touched: Touched) {
        self.drop_foresight();
        self.owners = Owners::default();
        // A path is also reached through the links that lead from it, and made by what is made below it.
        let mut aliases = Vec::new();
        for (StatOf(path), slot) in self
            .cache
            .table::<StatOf>()
            .into_iter()
            .flat_map(|table| &table.observed)
        {
            let Slot::Known(entries) = slot else { continue };
            for entry in entries.iter() {
                let linked = entry.path != *path;
                if linked && touched.path(&entry.path)
                    || entry.stat.is_none() && touched.within(&entry.path)
                {
                    aliases.push(Subject::Path(path.clone()));
                } else if linked && touched.within(&entry.path) {
                    aliases.push(Subject::Tree(path.clone()));
                }
            }
        }
        aliases.into_iter().for_each(|alias| touched.add(alias));
        self.cache.forget_stale(&touched);
    }
}
