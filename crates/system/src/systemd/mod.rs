//! systemd, through `systemctl`: the names and files of units, their state, and changing it.

mod manager;
mod name;
mod shared;
mod sockets;
mod state;
mod transition;
mod unit_text;
mod watch;

pub use manager::Manager;
pub use name::UnitName;
pub use state::{Activity, Enablement, EnablementOf, Load, Staleness, UnitOf, UnitState};
pub use transition::{Step, Transition};
pub use unit_text::UnitText;

/// What every change to a unit touches.
const TOPIC: &str = "units";

/// In a plan, the units that an earlier change starts, perhaps only as a dependency.
pub const STARTED: &str = "units started";

/// In a plan, the units that an earlier change stops, perhaps only as a dependent.
pub const STOPPED: &str = "units stopped";
