//! The manual says what kst does: its sessions are run, its states are checked, and its links lead somewhere.

mod links;
mod page;
mod session;
mod states;
mod walkthroughs;
