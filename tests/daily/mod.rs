//! Starting a project, adopting what a host has, drawing the graph, and reading what a run prints.

mod adopt;
pub mod facts;
mod graph;
mod init;
mod output;
mod run;
