//! The answers observed so far, and the questions still open.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use indexmap::{IndexMap, IndexSet};
use kst_core::AbsPath;
use kst_host::{Account, Op};

use super::examination::Examination;
use super::files::StatOf;
use super::overlay::Overlay;
use super::touched::TASKS;
use super::{
    Action, Documents, Effects, Failure, FailureKind, Halt, HostConnection, NoNeighbours,
    Observation, Owners, PathClaim, Purpose, Subject, Task, Touched, View,
};

pub(super) enum Slot<T> {
    Known(Arc<T>),
    Failed(Failure),
    Unknown(String),
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Known(answer) => Self::Known(answer.clone()),
            Self::Failed(failure) => Self::Failed(failure.clone()),
            Self::Unknown(reason) => Self::Unknown(reason.clone()),
        }
    }
}

impl<T> From<Result<T, Failure>> for Slot<T> {
    fn from(answer: Result<T, Failure>) -> Self {
        answer.map_or_else(Self::Failed, |answer| Self::Known(Arc::new(answer)))
    }
}

pub(super) struct Table<O: Observation> {
    pub observed: HashMap<O, Slot<O::Output>>,
    pub assumed: HashMap<O, Slot<O::Output>>,
}

trait AnyTable: Any + Send + Sync {
    fn forget_stale(&mut self, touched: &Touched);
    fn duplicate(&self) -> Box<dyn AnyTable>;
}

impl<O: Observation> AnyTable for Table<O> {
    fn forget_stale(&mut self, touched: &Touched) {
        // Any change may be what a failed look was missing.
        self.observed.retain(|question, slot| {
            matches!(slot, Slot::Known(_)) && !touched.everything() && !question.is_stale(touched)
        });
    }

    fn duplicate(&self) -> Box<dyn AnyTable> {
        Box::new(Self {
            observed: self.observed.clone(),
            assumed: self.assumed.clone(),
        })
    }
}

impl Clone for Box<dyn AnyTable> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}

/// One host as observed, with the changes that are planned or queued laid over it.
#[derive(Clone)]
pub struct World {
    pub(super) account: Account,
    pub(super) state_dir: AbsPath,
    tables: HashMap<TypeId, Box<dyn AnyTable>>,
    pub(super) overlay: Overlay,
    /// What planned tasks change in ways that cannot be foretold.
    pub(super) unsettled: Touched,
    /// The same, and the files that are planned to change: the overlay foretells those only for file questions.
    pub(super) planned: Touched,
    pub owners: Owners,
    /// In a prune, the claims of the states whose leftovers are being removed.
    pub inherited_claims: Arc<[PathClaim]>,
    pub documents: Arc<Documents>,
}

impl World {
    pub fn new(account: Account, state_dir: AbsPath) -> Self {
        let (unsettled, planned, owners, inherited_claims, documents) = Default::default();
        Self {
            account,
            state_dir,
            tables: HashMap::new(),
            overlay: Overlay::default(),
            unsettled,
            planned,
            owners,
            inherited_claims,
            documents,
        }
    }

    pub(super) fn table<O: Observation>(&self) -> Option<&Table<O>> {
        (self.tables.get(&TypeId::of::<O>())?.as_ref() as &dyn Any).downcast_ref()
    }

    fn edit<O: Observation>(&mut self, edit: impl FnOnce(&mut Table<O>)) {
        let empty = || {
            Box::new(Table::<O> {
                observed: HashMap::new(),
                assumed: HashMap::new(),
            }) as _
        };
        let table = self.tables.entry(TypeId::of::<O>()).or_insert_with(empty);
        if let Some(table) = (table.as_mut() as &mut dyn Any).downcast_mut() {
            edit(table);
        }
    }

    pub(super) fn assume<O: Observation>(&mut self, question: O, answer: Slot<O::Output>) {
        self.edit(|table| _ = table.assumed.insert(question, answer));
    }

    pub(super) fn learn<O: Observation>(
        &mut self,
        answers: impl IntoIterator<Item = (O, Slot<O::Output>)>,
    ) {
        self.edit(|table| table.observed.extend(answers));
    }

    /// Fetches all open questions at once. The only failure that is not kept as an answer is a lost link.
    pub async fn observe(
        &mut self,
        mut needs: Needs,
        connection: &HostConnection,
    ) -> Result<(), Failure> {
        let examination = Examination::take_from(&mut needs).fetch(connection).boxed();
        let fetches = needs.0.into_values().map(|batch| batch.fetch(connection));
        for answers in join_all(fetches.chain([examination])).await {
            answers?(self);
        }
        Ok(())
    }

    /// Puts a question that needs no resource, and fetches what it asks for until it has its answer.
    pub async fn answer<T>(
        &mut self,
        connection: &HostConnection,
        question: impl Fn(&View) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        loop {
            let needs = RefCell::<Needs>::default();
            match question(&View::new(self, &needs, &NoNeighbours, None, Purpose::Look)) {
                Ok(answer) => return Ok(answer),
                Err(Halt::Need) if !needs.borrow().is_empty() => {}
                Err(Halt::Failed(failure)) => return Err(failure),
                Err(_) => {
                    return Err(Failure::new(
                        "it cannot be told before the host has converged",
                    ));
                }
            }
            self.observe(needs.into_inner(), connection).await?;
        }
    }

    /// Drops the answers to these questions, so that they are asked again.
    pub fn forget(&mut self, questions: Needs) {
        questions
            .0
            .into_values()
            .for_each(|batch| batch.forget(self));
    }

    /// Takes a task that has not been performed as done.
    pub fn foresee_task(&mut self, task: &dyn Task) {
        let mut effects = Effects::default();
        task.effects(&mut effects);
        effects.files.iter().for_each(|op| self.foresee_op(op));
        effects
            .assumptions
            .into_iter()
            .for_each(|assume| assume(self));
        effects
            .unsettled
            .into_iter()
            .for_each(|subject| self.unsettle(subject));
        self.planned.add(Subject::Topic(TASKS));
    }

    /// Takes it that this is going to change, nobody knows how.
    pub fn unsettle(&mut self, subject: Subject) {
        self.unsettled.add(subject.clone());
        self.planned.add(subject);
    }

    /// Whether any change is planned, other than to kst's own records.
    pub fn expects_change(&self) -> bool {
        self.planned.anything()
    }

    /// Takes a file operation that has not been carried out as done.
    pub fn foresee_op(&mut self, op: &Op) {
        if let Some(path) = op.path().filter(|path| !path.starts_with(&self.state_dir)) {
            self.planned.add(Subject::Path(path.clone()));
        }
        super::overlay::foresee(self, op);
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
                    .unsettled
                    .into_iter()
                    .chain(effects.refreshed)
                    .for_each(|subject| touched.add(subject));
                touched.add(Subject::Topic(TASKS));
            }
        }
    }

    fn note_op(&self, op: &Op, touched: &mut Touched) {
        let Some(path) = op.path() else { return };
        let seen = self
            .table::<StatOf>()
            .and_then(|table| table.observed.get(&StatOf(path.clone())));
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
        (self.overlay, self.planned, self.unsettled) = Default::default();
    }

    /// Drops all foresight, and every answer that the changes now made can have altered.
    pub fn changed(&mut self, mut touched: Touched) {
        self.drop_foresight();
        self.owners = Owners::default();
        // A path is also reached through the links that lead from it, and made by what is made below it.
        let mut aliases = Vec::new();
        for (StatOf(path), slot) in self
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
        self.tables
            .values_mut()
            .for_each(|table| table.forget_stale(&touched));
    }
}

type Questions<O> = IndexSet<O, RandomState>;
pub(super) type Answers = Box<dyn FnOnce(&mut World) + Send>;

trait Batch: Any + Send {
    fn fetch(
        self: Box<Self>,
        connection: &HostConnection,
    ) -> BoxFuture<'_, Result<Answers, Failure>>;
    fn forget(self: Box<Self>, world: &mut World);
}

impl<O: Observation> Batch for Questions<O> {
    fn fetch(
        self: Box<Self>,
        connection: &HostConnection,
    ) -> BoxFuture<'_, Result<Answers, Failure>> {
        Box::pin(async move {
            let questions: Vec<O> = self.into_iter().collect();
            let fetched = O::fetch(&questions, connection).await.and_then(|answers| {
                match answers.len() == questions.len() {
                    true => Ok(answers),
                    false => Err(Failure::new("the host gave a wrong number of answers")),
                }
            });
            let answers = fetched
                .unwrap_or_else(|failure| questions.iter().map(|_| Err(failure.clone())).collect());
            let mut failures = answers.iter().filter_map(|answer| answer.as_ref().err());
            if let Some(lost) = failures.find(|failure| failure.kind == FailureKind::LinkLost) {
                return Err(lost.clone());
            }
            let answered = questions
                .into_iter()
                .zip(answers.into_iter().map(Slot::from));
            Ok(Box::new(|world: &mut World| world.learn(answered)) as Answers)
        })
    }

    fn forget(self: Box<Self>, world: &mut World) {
        world.edit::<O>(|table| {
            self.iter()
                .for_each(|question| _ = table.observed.remove(question))
        });
    }
}

/// A set of questions, grouped by type.
#[derive(Default)]
pub struct Needs(IndexMap<TypeId, Box<dyn Batch>, RandomState>);

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of<O: Observation>(&mut self) -> Option<&mut Questions<O>> {
        (self.0.get_mut(&TypeId::of::<O>())?.as_mut() as &mut dyn Any).downcast_mut()
    }

    pub(super) fn add<O: Observation>(&mut self, question: O) {
        let batch = self
            .0
            .entry(TypeId::of::<O>())
            .or_insert_with(|| Box::new(Questions::<O>::default()));
        if let Some(batch) = (batch.as_mut() as &mut dyn Any).downcast_mut::<Questions<O>>() {
            batch.insert(question);
        }
    }
}
