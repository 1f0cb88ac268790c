//! The primitives that kst can ask of a host, their wire format, and their implementation as Linux system calls.
//!
//! The controller links this library, for the protocol and for `local`. Other hosts run it as the program `kst-agent`.

pub mod cleanup;
pub mod convention;
pub mod facts;
mod mounts;
#[cfg(target_os = "linux")]
pub mod native;
pub mod primitive;

pub mod wire;

pub use mounts::{MOUNT_TABLE, Mount, Mounts, unescape};
pub use primitive::*;
