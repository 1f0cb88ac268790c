//! The kinds that manage nothing, and decide when other resources may go ahead.

mod check;
mod turn;
mod wait;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[wait::KIND, check::KIND, turn::KIND];
