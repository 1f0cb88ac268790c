//! Devices: what is on them, and where they are mounted.

mod contents;
mod format;
mod mounting;

pub use contents::{ChangeContents, Contents, ContentsOf, Recipe};
pub use format::Format;
pub use mounting::{ActiveSwaps, ChangeMount, Device, DeviceOf, RELOAD_FSTAB};
