//! The ways to install kst. `packaging/try-installs` adds those that compile it.

mod crate_files;
mod packages;
