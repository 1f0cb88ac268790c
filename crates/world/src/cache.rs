//! The answers observed so far, and the questions still open.

use std::any::{Any, TypeId};
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use futures_util::future::BoxFuture;
use indexmap::{IndexMap, IndexSet};

use super::{Failure, FailureKind, HostConnection, Observation, Touched};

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
    fn forget_assumed(&mut self);
    fn duplicate(&self) -> Box<dyn AnyTable>;
}

impl<O: Observation> AnyTable for Table<O> {
    fn forget_stale(&mut self, touched: &Touched) {
        if touched.everything() {
            // A new map, since even an empty one takes as long to search through as it once was large.
            self.observed = HashMap::new();
        }
        // Any change may be what a failed look was missing.
        self.observed
            .retain(|question, slot| matches!(slot, Slot::Known(_)) && !question.is_stale(touched));
    }

    fn forget_assumed(&mut self) {
        self.assumed.clear();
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

/// One table for each type of question.
#[derive(Clone, Default)]
pub(super) struct Cache {
    tables: HashMap<TypeId, Box<dyn AnyTable>>,
}

impl Cache {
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

    pub fn observed<O: Observation>(&self, question: &O) -> Option<&Slot<O::Output>> {
        self.table::<O>()?.observed.get(question)
    }

    pub fn forget(&mut self, questions: Needs) {
        for batch in questions.0.into_values() {
            batch.forget(self);
        }
    }

    pub fn forget_stale(&mut self, touched: &Touched) {
        for table in self.tables.values_mut() {
            table.forget_stale(touched);
        }
    }

    pub fn forget_assumed(&mut self) {
        for table in self.tables.values_mut() {
            table.forget_assumed();
        }
    }
}

type Questions<O> = IndexSet<O, RandomState>;

pub(super) type Answers = Box<dyn FnOnce(&mut Cache) + Send>;

trait Batch: Any + Send {
    fn fetch(
        self: Box<Self>,
        connection: &HostConnection,
    ) -> BoxFuture<'_, Result<Answers, Failure>>;
    fn forget(self: Box<Self>, cache: &mut Cache);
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
            Ok(Box::new(|cache: &mut Cache| cache.learn(answered)) as Answers)
        })
    }

    fn forget(self: Box<Self>, cache: &mut Cache) {
        cache.edit::<O>(|table| {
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

    /// One fetch for each type of question.
    pub(super) fn fetch(
        self,
        connection: &HostConnection,
    ) -> impl Iterator<Item = BoxFuture<'_, Result<Answers, Failure>>> {
        self.0.into_values().map(|batch| batch.fetch(connection))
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
