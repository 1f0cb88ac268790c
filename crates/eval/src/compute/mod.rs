//! Arithmetic, comparison and text on known values, within the limits. Knows no scope, file or host.

mod compare;
mod fault;
mod meter;
pub mod operators;
mod text;

pub use compare::{alike, equal, order};
pub use fault::{Cause, Fault, Location, Outcome};
pub use meter::{Cost, Meter, Summary};
pub use operators::{concatenate, contains};
pub use text::{interpolate, printed};
