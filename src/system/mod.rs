//! Talks to the programs and services of a host. Knows nothing of resources.

pub mod http;
