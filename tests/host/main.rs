//! The host interface: one conformance suite for every back end, then what is particular to SSH, sudo and the protocol.

#[macro_use]
mod subject;

mod commands;
mod looking;
mod session;
mod writing;
