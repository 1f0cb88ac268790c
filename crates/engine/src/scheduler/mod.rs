//! What may happen next on one host. A state machine with no I/O, clock or randomness, which knows a resource only by
//! its position in the host's order and by its [`Constraints`].
//!
//! A resource is decided once all that it has an edge to is done, and all earlier resources whose locks conflict with
//! its own. So the order of the plan holds wherever it can matter, and the rest runs side by side.

mod locks;
mod machine;

pub use locks::{Access, LockId};
pub use machine::{Constraints, Input, Queue, Request, Scheduler};
