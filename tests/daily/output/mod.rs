//! What a plan or a run prints for people.

mod logging;
mod long_lines;
mod reports;
mod terminal;

use kst_testkit::Project;

/// A project whose states can write `${root}`.
fn project(states: &str) -> Project {
    let project = Project::new();
    project.states(format!("let root = vars.root\n{states}"));
    project
}

/// Standard output, without the scratch directory and the digest.
fn report(project: &Project, arguments: &[&str]) -> String {
    let text = project
        .kst(arguments)
        .stdout
        .replace(&format!("{}/", project.root().display()), "");
    text.split("plan digest: ").next().unwrap().to_owned()
}
