//! Users and groups.

mod changes;
mod lookup;

pub use changes::{AccountChange, WriteKeys, unassigned_id};
pub use lookup::{Group, GroupOf, User, UserOf};
