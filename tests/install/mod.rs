//! The ways to install kst. `packaging/try-installs` adds those that compile it.

mod packages;
