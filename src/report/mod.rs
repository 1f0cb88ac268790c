//! Outcomes and events as text and as JSON. Knows nothing of how they came about, and never sees a secret.

mod diff;
mod digest;
pub mod history;
pub mod json;
mod lasting;
mod page;
mod progress;
mod resources;
mod summary;
mod terminal;
pub mod text;
mod timings;

pub use digest::plan_digest;
pub use lasting::lasting_changes;
pub use progress::Progress;
pub use resources::becomes;
pub use summary::Summary;
pub use terminal::{
    counted, first_few, palette, printable, printable_line, stdout_error, styled, to_stderr,
    to_stdout,
};
pub use timings::Timings;
