//! What a run that changes nothing costs, counted and never timed, and that no saving hides drift.

mod counting;
mod drift;
mod login;
mod meter;
