//! The command line of `kst`, and all that it prints. The layers below it are the crates in `crates/`.
//!
//! kst's interface is its command line, its language and its JSON output. These modules and those crates are public only
//! so that the program and the tests can reach them; they are no library API and change freely.
#![doc(hidden)]

mod adopt;
pub mod cli;
mod drawing;
mod lsp;
mod manifest;
mod modules;
pub mod reference;
mod report;
