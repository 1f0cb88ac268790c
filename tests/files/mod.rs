//! The kinds that manage files, and the editing behind them.

mod archive;
mod contracts;
mod dialects;
mod dir;
mod download;
mod edit;
mod edits;
mod file;
mod lab;
mod leftover_edits;
mod link;
mod modes;
mod replacing;
mod rivals;
mod scene;
mod server;
mod tree;
