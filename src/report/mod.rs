//! Outcomes and events as text and as JSON. Knows nothing of how they came about, and never sees a secret.

mod digest;
pub mod history;
pub mod json;
mod lasting;
mod progress;
mod summary;
mod terminal;
pub mod text;

pub use digest::plan_digest;
pub use lasting::lasting_changes;
pub use progress::Progress;
pub use summary::Summary;
pub use terminal::{
    counted, first_few, palette, printable, printable_line, stdout_error, styled_line, to_stderr,
    to_stdout,
};
