//! What users add themselves: probes, kinds, functions, modules and tests.

mod functions;
mod kinds;
mod modules;
mod outcomes;
mod probes;
mod testing;

use kst_testkit::Project;

/// States for `local`, in which `@` stands for the directory of its resources.
fn local(states: &str) -> Project {
    let project = Project::new();
    write(&project, states);
    project
}

fn write(project: &Project, states: &str) {
    let root = project.root().display().to_string();
    project.states(format!(
        "let _root = vars.root\n{}",
        states.replace('@', &root)
    ));
}

/// The key of a resource that is named by a path in that directory.
fn key(project: &Project, id: &str) -> String {
    id.replace('@', &project.root().display().to_string())
}

fn sh(project: &Project, script: &str) -> String {
    project.sh(&key(project, &format!("cd @; {script}")))
}
