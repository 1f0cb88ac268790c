//! What a resource keeps to itself while it converges.

use kst_core::AbsPath;

/// Resources whose locks overlap converge in the order of the plan. One that declares none holds the whole host.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Lock {
    /// A path and all below it.
    Path(AbsPath),
    /// A systemd unit, by its full name.
    Unit(String),
    /// The users and groups. Every later resource waits for its holder, whose changes join those of the next holders
    /// in one job.
    Accounts,
    /// The packet filter. Every later resource waits for its holder.
    Firewall,
}
