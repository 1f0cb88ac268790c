//! The kinds that manage nothing, and decide when other resources may go ahead.

mod check;
mod probe;
mod turn;
mod wait;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    wait::KIND,
    check::KIND,
    probe::KIND,
    probe::WAITING,
    turn::KIND,
];
