//! The host interface: one conformance suite for every back end, then what is particular to SSH, sudo and the protocol.

#[macro_use]
mod subject;

mod commands;
mod endings;
mod facts;
mod logging;
mod looking;
mod protocol;
mod session;
mod ssh;
mod starting;
mod sudo;
mod writing;
