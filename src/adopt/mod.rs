//! From what a host has to `.kst` that declares it. Changes nothing on the host.
//!
//! Each of the [`kinds`] turns observations into [`Draft`]s. The [`trial`] has the real kinds decide about those, so
//! that what a plan would change is said beforehand. [`text`] writes them out, and [`copies`] saves the files that are
//! no short text. Whatever [`sensitive`] recognises stays on the host.

mod answers;
pub mod copies;
mod draft;
mod kinds;
mod named;
mod options;
mod sensitive;
mod survey;
pub mod text;
mod trial;
mod whole;

pub use draft::Draft;
pub use kinds::Request;
pub use named::adopt;
pub use options::{Kind, Options};
pub use whole::adopt_whole;
