//! The few types that both the controller and the agent need.

mod facts;
mod mutex;
mod path;

pub use facts::{Facts, OsFacts};
pub use mutex::locked;
pub use path::{AbsPath, InvalidPath};
