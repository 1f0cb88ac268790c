//! Starting a project, adopting what a host has, and drawing the graph.

mod adopt;
mod graph;
mod init;
