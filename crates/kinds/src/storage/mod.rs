//! Disks: file systems and their mounts.

mod filesystem;
mod fstab;
mod live;
mod mount;
mod options;
mod public;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[filesystem::KIND, mount::KIND];
