//! What kst knows of a kind before it has a resource of it.

use kst_core::schema::Schema;

use crate::{Attributes, Invalid, Links, Resource};

#[derive(Clone, Copy)]
pub struct Kind {
    pub schema: fn() -> Schema,
    /// States what the resource manages and what it relies on, from whichever attributes are known.
    pub links: fn(&Attributes, &mut Links),
    /// Checks all that the schema cannot. Runs before any host is touched, and again once late values are known.
    pub build: fn(&Attributes) -> Result<Box<dyn Resource>, Invalid>,
    pub footprint: Footprint,
}

/// What a change to a resource can reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Footprint {
    /// Only what it manages.
    Bounded,
    /// Anything on the host: where a plan cannot tell whether it changes, all that follows may change too.
    Unbounded,
    /// Nothing: it only reads or waits.
    ReadOnly,
}
