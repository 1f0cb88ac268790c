//! Causes, `--brief`, `--timings` and `--parallel`.

use kst_testkit::assert_has;
use serde_json::{Value, json};

use super::{project, report};

#[test]
fn the_cause_of_uncertain_resources_is_named_once() {
    let project = project(
        r#"
        exec "install" { shell = "touch installed", cwd = root, creates = "${root}/installed" }
        file "${root}/a" { ensure = "absent" }
        file "${root}/b" { ensure = "absent" }
        line "c" { path = "${root}/conf", line = "c" }
        "#,
    );
    let plan = report(&project, &["plan", "local"]);
    let group = "  3 resources may change, depending on exec[install]\n    ? file[a]\n    ? file[b]\n    ? line[c]\n\n";
    assert_has(&plan, &[group]);
    // The command may well make the file, so nobody is told to.
    assert!(!plan.contains("create = true"), "{plan}");
}

#[test]
fn brief_gives_a_line_for_each_resource() {
    let project = project(
        r#"
        file "${root}/same" {}
        file "${root}/edited" { content = "2\n", mode = "0640" }
        file "${root}/new" { content = "new\n" }
        file "${root}/old" { ensure = "absent" }
        exec "fail" { shell = "echo one; echo two; exit 3", always = true }
        file "${root}/a" { requires = [exec["fail"]] }
        file "${root}/b" { requires = [exec["fail"]] }
        "#,
    );
    project.sh("touch same old; echo 1 > edited; chmod 600 edited");
    insta::assert_snapshot!(report(&project, &["converge", "local", "--brief"]));
    let rollback = report(&project, &["rollback", "local", "--plan", "--brief"]);
    assert_has(&rollback, &["file[edited]"]);
    assert!(!rollback.contains("@@"), "{rollback}");
}

#[test]
fn timings_list_the_slowest_resources_and_the_critical_path() {
    let project = project(
        r#"
        exec "aside" { shell = "touch aside", cwd = root, always = true, touches = [] }
        exec "slow" { shell = "until [ -e aside ]; do sleep 0.05; done; sleep 0.5", cwd = root, always = true, touches = [] }
        exec "last" { shell = "true", always = true, touches = [], requires = [exec["slow"]] }
        "#,
    );
    assert_eq!(project.converge("local").json.get("timings"), None);
    let timings = project.report(&["converge", "local", "--timings"]).json["timings"].clone();
    let jobs = |list: &str| timings[list].as_array().unwrap().iter();
    let lengths: Vec<_> = jobs("slowest")
        .map(|job| job["duration_ms"].as_u64().unwrap())
        .collect();
    assert!(
        lengths.len() == 3 && lengths[0] >= 500 && lengths.iter().rev().is_sorted(),
        "{timings}"
    );
    let path = Value::from_iter(jobs("critical_path").map(|job| job["ids"].clone()));
    assert_eq!(path, json!([["exec[slow]"], ["exec[last]"]]));

    let text = report(
        &project,
        &["converge", "local", "--timings", "--parallel", "1"],
    );
    let path = text.split_once("critical path:\n").unwrap().1.lines();
    let path: Vec<_> = path
        .map(|line| line.split_once("s  local  ").unwrap().1)
        .collect();
    assert_eq!(path, ["exec[aside]", "exec[slow]", "exec[last]"]);

    let events = project
        .kst(&["converge", "local", "--timings", "--format", "jsonl"])
        .unwrap();
    let summary: Value = serde_json::from_str(events.lines().last().unwrap()).unwrap();
    assert_eq!(summary["timings"]["slowest"].as_array().unwrap().len(), 3);
}

#[test]
fn every_command_that_runs_resources_takes_parallel() {
    let project = project("project \"p\"\nfile \"${root}/f\" {}");
    for command in [
        &["plan", "local", "--timings"][..],
        &["graph", "local", "--plan"],
        &["converge", "local", "--prune"],
        &["rollback", "local", "--timings"],
    ] {
        let refused = project.kst(&[command, &["--parallel", "0"]].concat());
        assert!(
            refused.code == Some(2) && refused.stderr.contains("--parallel <N>"),
            "{refused:?}"
        );
        project
            .kst(&[command, &["--parallel", "2"]].concat())
            .unwrap();
    }
}
