//! Operations on any values: at once where the operands are known, else once they are. Knows no scope or host.

mod access;
mod apply;
mod later;
pub mod stored;

pub use access::{Missing, item_type};
pub use apply::{Check, Collection, Operation, refuse_unusable};
pub use later::{Later, agree, apply, is_later, is_placeholder, iterations};
