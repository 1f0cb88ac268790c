//! Short ways to declare things under a project's root.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::{Project, Report};

pub const ABSENT: &str = r#"ensure = "absent""#;

fn with_files(kind: &str, name: &str, more: &str) -> String {
    format!(
        "{kind} \"{name}\" {{\n cert = \"${{vars.root}}/{name}.crt\"\n key = \"${{vars.root}}/{name}.key\"\n {more}\n}}\n"
    )
}

/// A CA in `NAME.crt` and `NAME.key`.
pub fn ca(name: &str, more: &str) -> String {
    with_files("ca", name, more)
}

pub fn self_signed(name: &str, more: &str) -> String {
    with_files("cert", name, more)
}

/// A leaf of `ca["ca"]`.
pub fn leaf(name: &str, more: &str) -> String {
    self_signed(name, &format!("ca = ca[\"ca\"]\n {more}"))
}

/// `ca["ca"]` and `cert["web"]`.
pub fn pair(of_ca: &str, of_leaf: &str) -> String {
    ca("ca", of_ca) + &leaf("web", of_leaf)
}

pub fn contract(project: &Project, states: String) -> Contract<'_> {
    Contract::new(project, "local", states, || snapshot(project))
}

pub fn snapshot(project: &Project) -> String {
    project.sh(&tree_listing("."))
}

/// Plans with certainty, converges as planned, and finds nothing more to do. Gives the plan.
#[track_caller]
pub fn settle(project: &Project, target: &str) -> Report {
    let plan = project.plan(target).ok();
    assert_eq!(plan.uncertain(), [""; 0], "{plan}");
    let converge = project.converge(target).ok();
    plan.was_true_of(&converge);
    assert!(!converge.stdout.contains("PRIVATE KEY") && !plan.stdout.contains("PRIVATE KEY"));
    project.converge(target).idle();
    plan
}

#[track_caller]
pub fn settled(states: impl AsRef<str>) -> Project {
    let project = Project::new();
    settle(project.states(states), "local");
    project
}

/// The error of `key` in a converge that leaves every file alone.
#[track_caller]
pub fn refusal(project: &Project, key: &str) -> String {
    let before = snapshot(project);
    let error = project.converge("local").error(key).to_owned();
    assert_eq!(snapshot(project), before, "{error}");
    error
}
