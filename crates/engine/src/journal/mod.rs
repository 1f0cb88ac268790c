//! What each run changed on a host, with what it replaced, and from that the way back. Runs no resource itself.
//!
//! The [`Recorder`] writes each batch of changes down before it is made, so a run that is killed can be undone too.
//! An [`Undoing`] folds a run's entries into steps: nodes for the engine, or a script for the host's own watchdog.

mod format;
mod nodes;
mod quota;
mod recorder;
mod restore;
mod scan;
mod storage;
mod undoing;
mod watchdog;

pub use format::{Begin, ChangedResource, Entry, Moment, NotedChange, RunId, Showing};
pub use quota::QuotaForecast;
pub use recorder::{OpenEntries, Origin, PlannedEntry, Recorder, Revision};
pub use restore::LaterChanges;
pub(crate) use storage::MOST_RUNS;
pub use storage::{Ending, RecordedRun, RunDirectory};
pub use undoing::{Undoing, reactions};
