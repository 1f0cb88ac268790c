//! Programs: installing, fetching, building and running them.

mod exec;

use super::Kind;

pub const KINDS: &[Kind] = &[exec::KIND];
