//! Rolling turns: the steps before and after some changes, around the permission that [`crate::turns`] gives.
//!
//! A turn begins when a resource that it covers is about to change, and ends when the scheduler comes to the turn
//! itself, which is after all of them. A rollback takes the turns of its run again, from the hosts' records.

mod converge;
mod record;
mod rollback;
mod steps;

pub use converge::{OpenTurns, TurnState};
pub use rollback::RetakenTurns;
