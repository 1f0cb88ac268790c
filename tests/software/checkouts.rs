//! `git`, on `local` with the real git.

use kst_testkit::Project;
use kst_testkit::contract::{Contract, tree_listing};

const WORK: &str = "-a 'b' $c %d é";

/// `origin` has the tag v1, and one more commit on main.
fn project() -> Project {
    let project = Project::new();
    project.sh("git init -q -b main origin");
    commit(&project, "1");
    project.sh("git -C origin -c user.name=lab -c user.email=lab@example.com tag -a -m first v1");
    commit(&project, "2");
    project
}

fn commit(project: &Project, text: &str) {
    project.sh(&format!(
        "cd origin; echo {text} > file; git add .; git -c user.name=lab -c user.email=lab@example.com commit -qm {text}"
    ));
}

fn states(attributes: &str) -> String {
    format!(r#"git "${{vars.root}}/{WORK}" {{ url = "${{vars.root}}/origin", {attributes} }}"#)
}

fn content(project: &Project) -> String {
    std::fs::read_to_string(project.root().join(WORK).join("file")).unwrap()
}

#[test]
fn git_keeps_the_contract() {
    let project = project();
    Contract::new(&project, "local", states(r#"revision = "v1""#), || project.sh(&tree_listing(".")))
        .holds(|| assert_eq!(content(&project), "1\n"))
        .drift("git[", || _ = project.sh("cd ./-a*; git checkout -q origin/main"))
        .absent(states(r#"ensure = "absent""#), || assert_eq!(project.sh("ls"), "origin\n"))
        .run();
}

#[test]
fn edits_are_no_drift_and_are_given_up_only_by_force() {
    let project = project();
    project.states(states(r#"revision = "main""#)).converge("local").ok();
    project.sh("cd ./-a*; echo edited > file");
    project.converge("local").idle();
    commit(&project, "3");
    assert!(project.converge("local").error("git[").contains("force = true"));
    assert!(project.states(states(r#"ensure = "absent""#)).converge("local").error("git[").contains("force = true"));
    assert_eq!(content(&project), "edited\n");
    project.states(states("force = true")).converge("local").ok();
    assert_eq!(content(&project), "3\n");
}

#[test]
fn a_commit_may_be_short_and_its_field_is_whole() {
    let project = project();
    let first = project.sh("git -C origin rev-parse main~1").trim().to_owned();
    let record = format!(r#"file "${{vars.root}}/commit" {{ content = git["${{vars.root}}/{WORK}"].commit }}"#);
    project.states(format!("{}\n{record}", states(&format!("revision = \"{}\"", &first[..9]))));
    project.settle("local");
    assert_eq!(project.sh("cat commit"), first);
    assert!(project.states(states(r#"revision = "nowhere""#)).plan("local").error("git[").contains("no branch or tag"));
}

#[test]
fn a_directory_with_other_files_is_left_alone() {
    let project = project();
    std::fs::create_dir(project.root().join(WORK)).unwrap();
    project.sh("cd ./-a*; echo mine > file");
    assert!(project.states(states("")).converge("local").error("git[").contains("is no checkout"));
    project.states(states(r#"ensure = "absent""#)).converge("local").idle();
    assert_eq!(content(&project), "mine\n");
}

#[test]
fn a_repository_without_a_commit_keeps_its_files_unless_it_is_a_checkout_that_was_cut_off() {
    let project = project();
    std::fs::create_dir(project.root().join(WORK)).unwrap();
    project.sh("cd ./-a*; git init -q; echo mine > file");
    for attributes in ["", r#"ensure = "absent""#] {
        assert!(project.states(states(attributes)).converge("local").error("git[").contains("force = true"));
        assert_eq!(content(&project), "mine\n");
    }
    project.sh("cd ./-a*; git fetch -q ../origin");
    project.states(states("")).converge("local").ok();
    assert_eq!(content(&project), "2\n");
}
