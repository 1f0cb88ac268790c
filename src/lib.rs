//! The engine behind the `kst` program.
//!
//! kst's interface is its command line, its language and its JSON output. These modules are public only so that the
//! program and the tests can reach them; they are no library API and change freely.
//!
//! The stages are listed in order, one to a paragraph. Each knows only those before it.
#![doc(hidden)]

pub mod base;

pub mod value;

pub mod schema;

pub mod syntax;

pub mod data;

pub mod catalog;

pub mod eval;

pub mod inventory;

pub mod pki;

pub mod edit;

pub mod host;

pub mod world;

pub mod system;

pub mod resource;

pub mod graph;

pub mod journal;

pub mod ledger;

pub mod engine;

pub mod report;

pub mod drawing;

pub mod adopt;

pub mod reference;

pub mod lsp;

pub mod cli;
