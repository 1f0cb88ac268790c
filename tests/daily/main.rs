//! Starting a project, adopting what a host has, and drawing the graph.

mod init;
