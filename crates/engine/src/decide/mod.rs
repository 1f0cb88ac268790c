//! What is to become of one resource, given what is known. Plan and converge share this, and it does no I/O.

mod answers;
mod claims;
mod context;
mod guard;
mod impact;
mod replies;
mod verdict;

pub use context::{Context, Lookups, Reactions};
pub use impact::{done_so_far, has_opaque_task, ops_outside};
pub use verdict::{Proposal, RecordOps, Verdict};
