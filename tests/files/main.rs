//! The kinds that manage files, and the editing behind them.

mod archive;
mod contracts;
mod dir;
mod download;
mod edit;
mod edits;
mod file;
mod lab;
mod link;
mod scene;
mod server;
mod tree;
