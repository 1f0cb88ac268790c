//! Outcomes and events as text and as JSON. Knows nothing of how they came about, and never sees a secret.

pub mod commands;
mod diff;
mod digest;
pub mod history;
mod irreversible;
pub mod json;
mod page;
mod progress;
mod resources;
mod summary;
mod terminal;
pub mod text;
mod timings;

pub use digest::plan_digest;
pub use irreversible::irreversible_changes;
pub use progress::Progress;
pub use resources::becomes;
pub use summary::Summary;
pub use terminal::{
    palette, printable, printable_line, stdout_error, styled, to_stderr, to_stdout,
};
pub use timings::Timings;
