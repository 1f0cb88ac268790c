//! Who owns each path of a host. All that removes or replaces files asks here.
//!
//! A claim counts wherever its path leads: through symlinks, through links that the states declare, and at each place
//! where a bind mount shows the same file. Working that out takes round trips which an unchanged host is spared. So a
//! resource first decides by the spelling of the states alone; if it would change something, the engine resolves the
//! claims and has it decide again.

mod claim;
mod index;
mod queries;
mod resolver;

pub use claim::{AtLink, Management, Owner, PathClaim, Presence, Role};
pub use index::{Index, Owners, Place};
pub use queries::OwnersBelow;
