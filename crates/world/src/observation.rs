//! A typed question about a host.

use std::future::Future;
use std::hash::Hash;

use super::{Fetched, HostConnection, Touched};

/// The value is the question, and the key under which its answer is kept. Fetching must change nothing on the host.
///
/// Questions are also asked ahead of their resource's turn, so a fetch must not wait for things to appear: it fails
/// with [`Failure::transient`], or answers and lets the resource say [`super::Halt::Waiting`].
pub trait Observation: Clone + Eq + Hash + Send + Sync + 'static {
    type Output: Send + Sync + 'static;

    /// Answers all questions of this type at once: one command or request for the lot.
    fn fetch(
        batch: &[Self],
        connection: &HostConnection,
    ) -> impl Future<Output = Fetched<Self::Output>> + Send;

    /// Whether these changes can have altered the answer. After unknown effects it is not asked: all is stale.
    fn is_stale(&self, touched: &Touched) -> bool;

    /// Whether a plan must doubt the answer because of these changes.
    fn is_doubtful(&self, planned: &Touched) -> bool {
        self.is_stale(planned)
    }
}
