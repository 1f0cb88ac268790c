//! What a failure takes with it, and what it does not.

use std::process::Stdio;

use kst_testkit::eventually;

use crate::engine::{project, short};

#[test]
fn a_failure_skips_its_dependents_only() {
    let project = project(
        r#"
        file "${root}/before" { }
        file "${root}/bad" { content = "x", validate = ["sh", "-c", "echo no good >&2; false", "%s"] }
        file "${root}/child" { requires = [file["${root}/bad"]] }
        file "${root}/grandchild" { requires = [file["${root}/child"]] }
        file "${root}/after" { }
        "#,
    );
    let report = project.converge("local");
    assert_eq!(report.code, 1);
    assert_eq!(report.host("local")["status"], "failed");
    assert!(report.error("/bad]").contains("no good"), "{report}");
    assert_eq!(
        short(&project, report.having("skipped")),
        ["file[child]", "file[grandchild]"]
    );
    assert!(
        report.resource("grandchild")["reason"]
            .as_str()
            .unwrap()
            .ends_with("/bad] failed")
    );
    assert_eq!(
        report.json["summary"],
        serde_json::json!({ "changed": 2, "unchanged": 0, "failed": 1, "skipped": 2 })
    );
    assert_eq!(project.sh("ls -A"), "after\nbefore\n");
}

#[test]
fn many_failures_among_queued_writes_lose_no_other() {
    let project = project(
        r#"
        for n in range(0, 60) {
          file "${root}/${n}" { content = "${n}", validate = if n % 3 == 0 { ["false", "%s"] } else { null } }
        }
        "#,
    );
    let report = project.converge("local");
    assert_eq!(
        (report.changed().len(), report.having("failed").len()),
        (40, 20),
        "{report}"
    );
    assert_eq!(project.sh("ls -A | wc -l").trim(), "40");
}

#[test]
fn when_false_leaves_a_resource_and_skips_only_those_that_read_it() {
    let project = project(
        r#"
        exec "off" { shell = "touch ${root}/ran", always = true, when = false }
        file "${root}/ordered" { requires = [exec["off"]] }
        file "${root}/reader" { content = exec["off"].stdout }
        "#,
    );
    let report = project.converge("local").ok();
    assert_eq!(
        short(&project, report.having("skipped")),
        ["exec[off]", "file[reader]"]
    );
    assert_eq!(project.sh("ls"), "ordered\n");
}

#[test]
fn invalid_states_touch_nothing() {
    let project = project(r#"file "${root}/good" { }  file "${root}/bad" { mode = 644 }"#);
    let outcome = project.kst(&["converge", "local"]);
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
    assert_eq!(project.sh("ls"), "");
    assert!(!project.state_dir().exists());
}

#[test]
fn states_that_the_facts_prove_invalid_touch_nothing() {
    let project =
        project("file \"${root}/good\" { }\nassert facts.cpus < 0, \"too many processors\"");
    project.kst(&["check"]).unwrap();
    let outcome = project.kst(&["converge", "local"]);
    assert_eq!(outcome.code, Some(2));
    assert!(
        outcome.stderr.contains("too many processors"),
        "{}",
        outcome.stderr
    );
    assert_eq!(project.sh("ls"), "");
    assert!(!project.state_dir().exists());
}

#[test]
fn a_late_value_of_the_wrong_shape_fails_at_its_line() {
    let project = project(
        r#"exec "mode" { shell = 'printf nonsense', always = true }
           file "${root}/f" { mode = exec["mode"].stdout }"#,
    );
    let report = project.converge("local");
    assert!(report.error("/f]").contains("site.kst:3"), "{report}");
    assert_eq!(project.sh("ls"), "");
}

#[test]
fn resources_that_undo_each_other_fail_rather_than_change_on_every_run() {
    let project = project(
        r#"
        file "${root}/one" { content = "1" }
        file "${root}/alias" { content = "2" }
        "#,
    );
    project.sh("ln -s one alias");
    assert!(
        project
            .converge("local")
            .error("/one]")
            .contains("each would undo the other")
    );
    project.sh("test ! -e one");
}

#[test]
fn a_resource_that_still_differs_after_its_change_fails() {
    let project = project(
        r#"file "${root}/one" { content = "1", validate = ["sh", "-c", "echo 2 >$0", "%s"] }"#,
    );
    assert!(
        project
            .converge("local")
            .error("/one]")
            .contains("still differs")
    );
}

#[test]
fn a_second_converge_is_refused_and_told_who_holds_the_lock() {
    let project = project(
        r#"exec "hold" {
             shell = "touch held; until [ -e go ]; do sleep 0.05; done"
             cwd = root, creates = "${root}/held"
           }"#,
    );
    let mut first = project
        .command(&["converge", "local"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the first run holds the lock", || {
        project.root().join("held").exists()
    });
    let second = project.converge("local");
    let plan = project.plan("local");
    project.sh("touch go");
    assert!(first.wait().unwrap().success());
    assert_eq!(second.code, 1);
    assert!(
        second.host("local")["error"]
            .as_str()
            .unwrap()
            .contains(&format!("process {}", first.id())),
        "{second}"
    );
    plan.ok();
    project.converge("local").idle();
}
