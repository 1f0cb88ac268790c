//! The standard library, and its examples in `states/`, against real hosts.

mod certificates;
mod nodes;
mod router;
