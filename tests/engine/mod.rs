//! The graph, the engine and the command line, on `local` in scratch directories.

mod command_line;
mod commands;
mod encrypted;
mod failures;
mod order;
mod parallel;
mod plans;
mod reactions;
mod rechecking;
mod scheduler;
mod secrets;

use kst_testkit::{Project, Report};

/// A project whose states can write `${root}`.
fn project(states: &str) -> Project {
    let project = Project::new();
    restate(&project, states);
    project
}

fn restate(project: &Project, states: &str) {
    project.states(format!("let root = vars.root\n{states}"));
}

/// Ids without the scratch directory.
fn short(project: &Project, ids: impl IntoIterator<Item = String>) -> Vec<String> {
    let root = format!("{}/", project.root().display());
    ids.into_iter().map(|id| id.replace(&root, "")).collect()
}

fn order(project: &Project, report: &Report) -> Vec<String> {
    short(project, report.resources().into_iter().map(|(id, _)| id))
}
