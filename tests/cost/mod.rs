//! What a run costs, counted and never timed, and that no saving hides drift or risks data.

mod counting;
mod drift;
mod login;
mod meter;
mod syncing;
