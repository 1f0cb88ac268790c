//! Planning and converging a graph. Knows how to reach a host only through [`Surroundings`], and prints nothing.
//!
//! Each host has a [`scheduler`], which says what may happen next and does no I/O. The `driver` carries its requests
//! out: the `planner` decides a resource, with what the `observer` fetches for it, and the `executor` runs the jobs
//! that result, side by side where their locks allow it. Every change goes into the host's `records` first. A plan,
//! a prune and a rollback drive the same scheduler.

mod batches;
mod constraints;
mod cross_host;
mod decide;
mod driver;
mod edits;
mod event;
mod executor;
mod fleet;
mod follow_up;
pub mod graph;
mod grouping;
mod host_run;
mod host_slots;
mod job;
pub mod journal;
mod ledger;
mod live;
mod non_targets;
mod observer;
mod outcome;
mod pending_reaction;
mod plan;
mod planner;
mod prune;
mod reading;
mod recheck;
mod records;
mod redact;
mod results;
mod rollback;
mod rolling;
mod rounds;
mod run;
mod safety;
pub mod scheduler;
mod state;
mod step;
mod stop;
mod turns;
mod verify;

pub use batches::Share;
pub use event::{Event, Listener};
pub use outcome::{HostOutcome, HostStatus, Outcome, ShownChange, Status, Timing};
pub use run::{Afterwards, DEFAULT_PARALLEL, Mode, Pace, Run, Surroundings};
pub use safety::{Leftovers, OnFailure, Rollback, Safety};
pub use turns::Peer;
