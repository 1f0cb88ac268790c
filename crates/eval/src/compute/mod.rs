//! Operations on values, now or once their operands are known. Knows no scope, file or host.

mod access;
mod compare;
mod fault;
mod later;
mod meter;
mod operation;
mod operators;

pub(super) use access::{Missing, item_type};
pub(super) use compare::{agree, equal, order};
pub(super) use fault::{Cause, Fault, Outcome, Site};
pub(super) use later::{Later, is_blank, is_later, turns};
pub(super) use meter::{Cost, Meter, Summary};
pub(super) use operation::{Check, Collection, Operation, Reach, printed, refuse_unusable};
pub(super) use operators::{concatenate, contains};
