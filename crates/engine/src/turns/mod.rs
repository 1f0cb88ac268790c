//! `at_once`: one count of the hosts on which a resource is out of service, for every command that changes it.
//!
//! A host counts while this run changes the resource there, after that has failed, and whenever a look at the host
//! finds it [down](health). What a later run must know is in a [`record`] on each host.

mod change;
mod declared;
mod examine;
mod health;
mod queue;
mod record;
mod request;
mod shared;

pub use change::{ChangeEnd, Permission, TrackedChange, ask, ask_again, record_update};
pub use declared::{Declared, Peer, Ready};
pub use examine::is_down;
pub use shared::Turns;
