//! The journal and the ledger: history, rollback, causes and pruning.

mod cause;
mod cluster;
mod confirm;
mod formats;
mod journal;
mod prune;
mod prune_only;
mod rollback;
mod server;

use kst_testkit::{Project, Report};
use serde_json::Value;

/// States of the project `shop` for `local`, which can write `${root}`.
fn restate<'a>(project: &'a Project, states: &str) -> &'a Project {
    project.states(format!("project \"shop\"\nlet root = vars.root\n{states}"))
}

fn converge(project: &Project, states: &str) -> Report {
    restate(project, states).converge("local").ok()
}

/// Runs a command that has a plan, and asserts that the plan was true.
#[track_caller]
fn as_planned(project: &Project, plan: &[&str], command: &[&str]) -> Report {
    let (plan, done) = (project.report(plan).ok(), project.report(command).ok());
    plan.was_true_of(&done);
    done
}

#[track_caller]
fn roll_back(project: &Project, target: &str) -> Report {
    as_planned(
        project,
        &["rollback", target, "--plan"],
        &["rollback", target],
    )
}

#[track_caller]
fn prune(project: &Project, target: &str) -> Report {
    as_planned(
        project,
        &["plan", target, "--prune"],
        &["converge", target, "--prune"],
    )
}

/// The runs of the first host, latest first.
#[track_caller]
fn history(project: &Project, target: &str) -> Vec<Value> {
    let outcome = project
        .kst(&["history", target, "-n", "1000", "--format", "json"])
        .unwrap();
    serde_json::from_str::<Value>(&outcome).unwrap()["hosts"][0]["runs"]
        .as_array()
        .unwrap()
        .clone()
}

fn run_of(report: &Report) -> String {
    report.hosts()[0]["run"].as_str().unwrap().to_owned()
}

/// All that a rollback must restore below the project's root.
fn tree(project: &Project) -> String {
    project
        .sh("find . -printf '%p %y %m %U %G %l\\n' | sort; find . -type f -exec cksum {} + | sort")
}

fn names(project: &Project) -> String {
    project
        .sh("find . -mindepth 1 -printf '%P\\n' | LC_ALL=C sort | paste -sd' '")
        .trim_end()
        .to_owned()
}
