//! A reaction that a change calls for happens once, whatever comes in between.

use std::process::Stdio;

use kst_testkit::{Project, eventually};

use crate::engine::{project, restate};

fn states(content: &str, between: &str) -> String {
    format!(
        r#"
        file "${{root}}/a" {{ content = "{content}", validate = ["grep", "-qv", "bad", "%s"] }}
        file "${{root}}/b" {{ content = "b" }}
        exec "between" {{ shell = "cd ${{root}}; {between}", only_if = "test -e ${{root}}/trouble" }}
        exec "react" {{
          shell    = "echo once >> ${{root}}/log"
          run_on   = [file["${{root}}/a"], file["${{root}}/b"]]
          requires = [exec["between"]]
        }}
        "#
    )
}

fn reactions(project: &Project) -> usize {
    project.sh("cat log 2>/dev/null || true").lines().count()
}

#[test]
fn several_changes_cause_one_reaction() {
    let project = project(&states("1", "true"));
    project.converge("local").ok();
    project.converge("local").idle();
    assert_eq!(reactions(&project), 1);
}

#[test]
fn a_reaction_survives_a_failed_run() {
    let project = project(&states("1", "false"));
    project.sh("touch trouble");
    assert_eq!(project.converge("local").status("react"), "skipped");
    project.sh("rm trouble");
    let plan = project.plan("local").ok();
    assert_eq!(plan.changed(), ["exec[react]"]);
    assert!(
        plan.resource("react").to_string().contains("/a] changed"),
        "{plan}"
    );
    project.converge("local").ok();
    project.converge("local").idle();
    assert_eq!(reactions(&project), 1);
}

#[test]
fn a_reaction_survives_a_killed_run() {
    let project = project(&states("1", "touch reached; sleep 600"));
    project.sh("touch trouble");
    let mut run = project
        .command(&["converge", "local"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the files are written", || {
        project.root().join("reached").exists()
    });
    run.kill().unwrap();
    run.wait().unwrap();
    project.sh("rm trouble");
    assert_eq!(project.converge("local").ok().changed(), ["exec[react]"]);
    assert_eq!(reactions(&project), 1);
}

#[test]
fn a_reaction_survives_being_left_out_of_the_run() {
    let project = project(&states("1", "true"));
    project
        .report(&["converge", "local", "--skip", "exec[react]"])
        .ok();
    assert_eq!(project.converge("local").ok().changed(), ["exec[react]"]);
}

#[test]
fn a_write_that_was_refused_calls_for_none() {
    let project = project(&states("1", "true"));
    project.converge("local").ok();
    restate(&project, &states("bad", "true"));
    assert_eq!(project.converge("local").status("/a]"), "failed");
    restate(&project, &states("1", "true"));
    project.converge("local").idle();
}

#[test]
fn a_record_from_a_newer_kst_is_refused_untouched() {
    let project = project(&states("1", "true"));
    project
        .report(&["converge", "local", "--skip", "exec[react]"])
        .ok();
    let record = std::fs::read_dir(project.state_dir().join("pending"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::write(&record, r#"{"version":99}"#).unwrap();
    assert!(
        project
            .converge("local")
            .error("react")
            .contains("newer kst")
    );
    assert_eq!(
        std::fs::read_to_string(record).unwrap(),
        r#"{"version":99}"#
    );
}
