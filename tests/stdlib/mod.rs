//! The standard library, and its examples in `states/`, against real hosts.

mod addon;
mod certificates;
mod databases;
mod nodes;
mod prelude;
mod release;
mod router;
mod servers;
