//! Flags, exit codes and the shape of the output.

use kst_testkit::Project;
use serde_json::{Value, json};

use crate::engine::{order, project, restate, short};

const THREE: &str = r#"
    file "${root}/a" { }
    file "${root}/b" { requires = [file["${root}/a"]] }
    file "${root}/c" { }
"#;

#[test]
fn the_json_document_has_the_promised_shape() {
    let project = project(r#"file "${root}/motd" { mode = "0644" }"#);
    project.sh("touch motd; chmod 600 motd");
    let path = format!("{}/motd", project.root().display());
    let report = project.converge("local").ok();
    let resource = report.resource("motd");
    assert_eq!(
        (&report.json["version"], &report.host("local")["status"]),
        (&json!(1), &json!("changed"))
    );
    assert_eq!(
        [
            &resource["id"],
            &resource["kind"],
            &resource["name"],
            &resource["status"]
        ],
        [&format!("file[{path}]"), "file", &path, "changed"]
    );
    let change = &resource["changes"][0];
    assert_eq!(
        [&change["attribute"], &change["from"], &change["to"]],
        ["mode", "0600", "0644"]
    );
    assert_eq!(
        report.json["summary"],
        json!({ "changed": 1, "unchanged": 0, "failed": 0, "skipped": 0 })
    );
}

#[test]
fn the_text_shows_only_what_changes() {
    let project = project(
        r#"
        file "${root}/same" { content = "same\n" }
        file "${root}/edited" { content = "one\n2\nthree\n", mode = "0640" }
        file "${root}/new" { content = "new\n" }
        file "${root}/old" { ensure = "absent" }
        "#,
    );
    project.sh(
        "echo same > same; printf 'one\\ntwo\\nthree\\n' > edited; chmod 644 edited; touch old",
    );
    let text = project
        .kst(&["plan", "local"])
        .unwrap()
        .replace(project.root().to_str().unwrap(), "");
    insta::assert_snapshot!(text.split("plan digest: ").next().unwrap());
}

#[test]
fn jsonl_streams_events_and_ends_with_the_summary() {
    let output = project(THREE)
        .kst(&["converge", "local", "--format", "jsonl"])
        .unwrap();
    let events: Vec<Value> = output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let names: Vec<_> = events
        .iter()
        .map(|event| event["event"].as_str().unwrap())
        .collect();
    assert_eq!(
        names,
        [
            "started", "resource", "resource", "resource", "finished", "summary"
        ]
    );
    assert_eq!(events[5]["summary"]["changed"], 3);
}

#[test]
fn exit_code_tells_whether_something_would_change() {
    let project = project(THREE);
    assert_eq!(project.kst(&["plan", "local"]).code, Some(0));
    assert_eq!(project.kst(&["plan", "local", "--exit-code"]).code, Some(3));
    project.converge("local").ok();
    assert_eq!(project.kst(&["plan", "local", "--exit-code"]).code, Some(0));
}

#[test]
fn only_takes_what_is_needed_and_skip_leaves_what_depends() {
    let project = project(THREE);
    let id = |name: &str| format!("file[\"{}//{name}\"]", project.root().display());
    assert_eq!(
        order(
            &project,
            &project.report(&["plan", "local", "--only", &id("b")]).ok()
        ),
        ["file[a]", "file[b]"]
    );
    let report = project
        .report(&["converge", "local", "--skip", &id("a")])
        .ok();
    assert_eq!(
        short(&project, report.having("skipped")),
        ["file[a]", "file[b]"]
    );
    assert_eq!(project.sh("ls"), "c\n");
    let wrong = project.kst(&["converge", "local", "--only", &id("z")]);
    assert!(
        wrong.code == Some(2) && wrong.stderr.contains("no target declares"),
        "{wrong:?}"
    );
}

#[test]
fn expect_converges_only_the_plan_that_was_reviewed() {
    let project = project(r#"file "${root}/f" { content = "1" }"#);
    let digest = || {
        project.plan("local").ok().json["digest"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let reviewed = digest();
    assert!(project.kst(&["plan", "local"]).unwrap().contains(&reviewed));
    restate(&project, r#"file "${root}/f" { content = "2" }"#);
    assert_eq!(
        project
            .kst(&["converge", "local", "--expect", &reviewed])
            .code,
        Some(2)
    );
    let reviewed = digest();
    project.sh("echo drift > f");
    assert_eq!(
        project
            .kst(&["converge", "local", "--expect", &reviewed])
            .code,
        Some(2)
    );
    project.sh("rm f");
    project
        .report(&["converge", "local", "--expect", &reviewed])
        .ok();
    assert_eq!(project.sh("cat f"), "2");
}

#[test]
fn mistakes_come_as_json_too() {
    let project = project("file \"/a\" {\n  mode = 644\n}");
    for command in [&["check"][..], &["plan", "local"]] {
        let outcome = project.kst(&[command, &["--format", "json"]].concat());
        let document: Value = serde_json::from_str(&outcome.stdout).unwrap();
        let error = document["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["severity"] == "error")
            .unwrap();
        assert_eq!(outcome.code, Some(2));
        assert_eq!(
            (&error["places"][0]["line"], &error["places"][0]["column"]),
            (&json!(3), &json!(10))
        );
    }
}

#[test]
fn check_takes_the_output_of_facts() {
    let project = project("assert facts.arch == \"vax\", \"needs a VAX\"\nfile \"${root}/a\" { }");
    project.kst(&["check"]).unwrap();
    let facts = project.kst(&["facts", "local"]).unwrap();
    project
        .file("facts.json", &facts)
        .file("by-host.json", format!("{{ \"local\": {facts} }}"));
    for file in ["facts.json", "by-host.json"] {
        assert!(
            project
                .kst(&["check", "--facts", file])
                .stderr
                .contains("needs a VAX")
        );
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let project = Project::new();
    assert!(project.kst(&["check"]).stderr.contains("no site.kst"));
    project.file("states/site.kst", "");
    project.kst(&["check"]).unwrap();
    for arguments in [
        &["converge"][..],
        &["converge", ""],
        &["converge", "local", "--batch", "0"],
        &["plan", "local", "-f", "missing.kst"],
    ] {
        assert_eq!(project.kst(arguments).code, Some(2), "{arguments:?}");
    }
}
