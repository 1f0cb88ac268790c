//! Whether a resource is in service on a host.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Up,
    /// It is not meant to run.
    Idle,
    /// It is meant to run, and has no unit.
    Missing,
    /// It runs, and fails a check that it has never passed, which may fit only its next configuration.
    Unproven,
    /// With what is wrong, to follow the host's name.
    Down(&'static str),
    Unreachable,
}
