//! `kst adopt`.

mod certificates;
mod files;
mod hosts;
mod secrets;
mod whole;

use std::fs::{self, OpenOptions};

use kst_testkit::Project;

/// Appends to `site.kst` as a shell's `>>` does, and gives what kst said on standard error.
#[track_caller]
fn append(project: &Project, arguments: &[&str]) -> String {
    let site = OpenOptions::new()
        .create(true)
        .append(true)
        .open(project.path("site.kst"))
        .unwrap();
    let output = project
        .command(&[&["adopt"], arguments].concat())
        .stdout(site)
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    said
}

/// Appends, and asserts that the states are tidy and that their plan is empty. Gives the states.
#[track_caller]
fn adopt(project: &Project, arguments: &[&str]) -> String {
    let said = append(project, arguments);
    let states = fs::read_to_string(project.path("site.kst")).unwrap();
    println!("{states}{said}");
    assert!(!said.contains("will change"));
    project.kst(&["fmt", "--check", "site.kst"]).unwrap();
    project
        .report(&["plan", arguments[0], "--exit-code"])
        .idle();
    states
}

/// Asserts the exit code and that nothing was printed as states. Gives the error on one line.
#[track_caller]
fn refused(project: &Project, code: i32, arguments: &[&str]) -> String {
    let outcome = project.kst(&[&["adopt"], arguments].concat());
    assert_eq!(
        (outcome.code, outcome.stdout.as_str()),
        (Some(code), ""),
        "{}",
        outcome.stderr
    );
    outcome
        .stderr
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// A path below the project's root on `local`.
fn at(project: &Project, relative: &str) -> String {
    project
        .root()
        .join(relative)
        .to_str()
        .unwrap()
        .trim_end_matches('/')
        .to_owned()
}

/// The text of every file in the project.
fn everything(project: &Project) -> String {
    project.sh("find ../project -type f -exec cat {} + | tr -cd '[:print:]\\n'")
}
