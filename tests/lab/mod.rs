//! The lab itself: what other tests take for granted.

mod cleanup;
mod cluster;
mod hosts;
