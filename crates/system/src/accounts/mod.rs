//! Users and groups.

mod changes;
mod lookup;
mod removal;

pub use changes::{AccountChange, SetPassword, WriteKeys, locks, unassigned_id};
pub use lookup::{Group, GroupOf, User, UserOf};
pub use removal::{LoginLock, ProcessesOf, RemoveUser, Unlock};
