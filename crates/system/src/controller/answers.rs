//! Answers that all hosts of a run share.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use kst_core::locked;
use kst_world::HostConnection;
use tokio::sync::OnceCell;

struct Answers<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Where the run keeps its one answer to a question that no host has a say in.
pub fn answer_for<K, V>(connection: &HostConnection, question: K) -> Arc<OnceCell<V>>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    let answers = connection.per_run.get::<Answers<K, V>>();
    locked(&answers.0).entry(question).or_default().clone()
}
