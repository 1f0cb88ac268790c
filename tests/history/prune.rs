//! Leftovers, and what is never taken for one.

use kst_testkit::Project;
use serde_json::json;

use crate::history::{converge, names, prune, restate, roll_back, tree};

/// What is in the root once `first` has converged and `then` has pruned.
fn after_pruning(project: &Project, first: &str, then: &str) -> String {
    converge(project, first);
    prune(restate(project, then), "local");
    let again = project.report(&["converge", "local", "--prune"]).idle();
    assert_eq!(again.hosts()[0]["leftovers"], json!(null));
    names(project)
}

#[test]
fn leftovers_are_mentioned_and_then_removed_in_reverse_order() {
    let project = Project::new();
    project.file("site/css/main.css", "body {}");
    converge(
        &project,
        r#"file "${root}/app/conf" { content = "x" }
           dir "${root}/app" {}
           link "${root}/current" { target = "app" }
           tree "${root}/www" { source = "site" }
           cert "web" { cert = "${root}/web.crt", key = "${root}/web.key" }
           file "${root}/stays" {}"#,
    );
    let whole = tree(&project);
    let mention = converge(&project, r#"file "${root}/stays" {}"#).idle();
    assert_eq!(mention.hosts()[0]["leftovers"].as_array().unwrap().len(), 6);
    assert!(
        project
            .kst(&["plan", "local"])
            .unwrap()
            .contains("6 leftovers that `--prune` would remove: file[")
    );
    assert_eq!(project.kst(&["plan", "local", "--exit-code"]).code, Some(0));
    assert_eq!(
        project
            .kst(&["plan", "local", "--prune", "--exit-code"])
            .code,
        Some(3)
    );
    assert_eq!(tree(&project), whole);

    let pruned = prune(&project, "local").changed();
    let last_names: Vec<_> = pruned
        .iter()
        .map(|id| id.rsplit('/').next().unwrap())
        .collect();
    assert_eq!(
        last_names,
        ["web.key]", "web.crt]", "www]", "current]", "conf]", "app]"]
    );
    assert_eq!(names(&project), "stays");
    roll_back(&project, "local");
    assert_eq!(tree(&project), whole);
}

#[test]
fn what_was_only_adopted_stays() {
    let project = Project::new();
    project.sh("mkdir dir; echo old >file; openssl genpkey -algorithm ed25519 -out web.key");
    let first = r#"file "${root}/file" { content = "new" }
        dir "${root}/dir" { mode = "0700" }
        cert "web" { cert = "${root}/web.crt", key = "${root}/web.key" }"#;
    assert_eq!(after_pruning(&project, first, ""), "dir file web.key");
}

#[test]
fn a_directory_with_other_content_stays() {
    let project = Project::new();
    converge(
        &project,
        r#"dir "${root}/data" {}
        file "${root}/data/conf" {}"#,
    );
    project.sh("touch data/rows");
    let pruned = prune(restate(&project, ""), "local");
    assert_eq!(
        pruned.resource("/data]")["reason"],
        "other things are in it"
    );
    assert_eq!(names(&project), "data data/rows");
}

#[test]
fn a_ca_stays_however_it_came() {
    let project = Project::new();
    let ca = r#"ca "main" { cert = "${root}/pki/ca.crt", key = "${root}/pki/ca.key" }"#;
    assert_eq!(
        after_pruning(&project, &format!("dir \"${{root}}/pki\" {{}}\n{ca}"), ""),
        "pki pki/ca.crt pki/ca.key"
    );
    let told = project.report(&["plan", "local", "--prune"]);
    assert!(
        told.resource("ca.key")["reason"]
            .as_str()
            .unwrap()
            .contains("declare it absent"),
        "{told}"
    );

    let copied = Project::new();
    copied.sh(&format!(
        "cp -r {}/pki ../project/",
        project.root().display()
    ));
    let first = format!("tree \"${{root}}/pki\" {{ source = \"pki\", mode = \"0600\" }}\n{ca}");
    assert_eq!(
        after_pruning(&copied, &first, ""),
        "pki pki/ca.crt pki/ca.key"
    );
}

#[test]
fn what_was_renamed_or_is_reached_by_another_path_stays_and_is_still_known() {
    let project = Project::new();
    project.sh("mkdir real; ln -s real alias");
    let cert = |name: &str| {
        format!(r#"cert "{name}" {{ cert = "${{root}}/c.crt", key = "${{root}}/c.key" }}"#)
    };
    let first = cert("old") + "\nfile \"${root}/real/a\" {}";
    let then = cert("new") + "\nfile \"${root}/alias/a\" {}";
    assert_eq!(
        after_pruning(&project, &first, &then),
        "alias c.crt c.key real real/a"
    );
    assert_eq!(after_pruning(&project, &then, ""), "alias real");
}

#[test]
fn what_is_switched_off_or_still_needed_stays() {
    let project = Project::new();
    let first = r#"for name in ["off", "target", "edited"] { file "${root}/${name}" {} }"#;
    let then = r#"file "${root}/off" { when = false }
        link "${root}/link" { target = "target" }
        line "a" { path = "${root}/edited", line = "a" }"#;
    assert_eq!(
        after_pruning(&project, first, then),
        "edited link off target"
    );
}

#[test]
fn what_another_project_declares_stays_for_as_long_as_it_does() {
    let project = Project::new();
    let other = |states: &str| {
        project.file(
            "other.kst",
            format!("project \"other\"\nlet root = vars.root\n{states}"),
        );
        project
            .report(&["converge", "local", "--prune", "-f", "other.kst"])
            .ok();
    };
    converge(&project, r#"file "${root}/shared" {}"#);
    other(r#"for name in ["shared", "theirs"] { file "${root}/${name}" {} }"#);
    assert_eq!(after_pruning(&project, "", ""), "shared theirs");
    other(r#"file "${root}/theirs" {}"#);
    assert_eq!(
        names(&project),
        "shared theirs",
        "the other project only adopted it"
    );
    assert_eq!(after_pruning(&project, "", ""), "theirs");
}

#[test]
fn that_another_project_once_removed_a_thing_does_not_keep_it() {
    let project = Project::new();
    project
        .states(r#"file "${vars.root}/a" { ensure = "absent" }"#)
        .converge("local")
        .idle();
    assert_eq!(after_pruning(&project, r#"file "${root}/a" {}"#, ""), "");
}

#[test]
fn edits_that_added_something_go_and_those_that_replaced_something_stay() {
    let project = Project::new();
    project.sh(r#"printf 'port 1\n' >conf; echo '{"a": 1}' >it.json"#);
    let first = r#"line "port" { path = "${root}/conf", line = "port 2", match = "^port" }
        line "extra" { path = "${root}/conf", line = "extra 1" }
        block "more" { path = "${root}/conf", content = "more", comment = ";" }
        for key in ["a", "b"] { setting key { path = "${root}/it.json", key = [key], value = 2 } }"#;
    after_pruning(
        &project,
        first,
        r#"line "extra" { path = "${root}/conf", line = "extra 2" }"#,
    );
    assert_eq!(
        project.sh("cat conf it.json"),
        "port 2\nextra 2\n{\"a\": 2}\n"
    );
}

#[test]
fn an_edit_stays_where_the_whole_is_declared_now() {
    let project = Project::new();
    project.sh("touch conf; echo '{}' >it.json");
    let first = r#"line "a" { path = "${root}/conf", line = "a" }
        setting "b" { path = "${root}/it.json", key = ["a", "b"], value = 1 }"#;
    let then = r#"file "${root}/conf" { content = "a\n" }
        setting "a" { path = "${root}/it.json", key = ["a"], value = { b = 1 } }"#;
    after_pruning(&project, first, then);
    assert_eq!(
        project.sh("cat conf; tr -d ' \\n' <it.json"),
        "a\n{\"a\":{\"b\":1}}"
    );
}

#[test]
fn what_was_removed_by_other_means_is_forgotten() {
    for removal in [r#"file "${root}/a" { ensure = "absent" }"#, ""] {
        let project = Project::new();
        converge(&project, r#"file "${root}/a" {}"#);
        project.sh(if removal.is_empty() { "rm a" } else { "true" });
        converge(&project, removal);
        project.sh("echo mine >a");
        assert_eq!(after_pruning(&project, "", ""), "a");
    }
}

#[test]
fn what_a_killed_run_created_is_known() {
    let project = Project::new();
    restate(
        &project,
        r#"file "${root}/a" {}
        exec "die" { shell = "kill -9 $PPID", always = true }"#,
    );
    assert_eq!(project.kst(&["converge", "local"]).code, None);
    assert_eq!(names(&project), "a");
    assert_eq!(
        crate::history::history(&project, "local")[0]["status"],
        "unfinished"
    );
    assert_eq!(after_pruning(&project, "", ""), "");
}

#[test]
fn nothing_is_pruned_after_a_failure_without_a_project_or_from_a_part() {
    let project = Project::new();
    converge(&project, r#"file "${root}/a" {}"#);
    let failed = restate(
        &project,
        r#"exec "no" { command = ["false"], always = true }"#,
    )
    .kst(&["converge", "local", "--prune"]);
    assert!(
        failed.code == Some(1) && failed.stdout.contains("nothing is pruned until"),
        "{}",
        failed.stdout
    );
    for (flag, code) in [("--only", 1), ("--skip", 2)] {
        assert_eq!(
            project
                .kst(&["converge", "local", "--prune", flag, "exec[no]"])
                .code,
            Some(code)
        );
    }
    let nameless = project.states("").kst(&["converge", "local", "--prune"]);
    assert!(
        nameless.code == Some(2) && nameless.stderr.contains("project \"NAME\""),
        "{}",
        nameless.stderr
    );
    assert_eq!(names(&project), "a");
}

#[test]
fn a_host_cannot_have_the_controller_send_it_a_file() {
    let project = Project::new();
    converge(&project, r#"file "${root}/a" {}"#);
    let (loot, source) = (project.root().join("loot"), project.path("site.kst"));
    let theft = json!({ "kind": "file", "name": loot, "attributes": { "source": source } });
    let ledger = project.sh("ls -d $PWD/../state/ledger/*/things.json");
    let mut contents: serde_json::Value =
        serde_json::from_slice(&std::fs::read(ledger.trim()).unwrap()).unwrap();
    contents["held"][0]["removal"] = theft;
    std::fs::write(ledger.trim(), contents.to_string()).unwrap();
    let refused = restate(&project, "").report(&["converge", "local", "--prune"]);
    assert!(
        refused.hosts()[0]["error"]
            .as_str()
            .unwrap()
            .contains("is damaged"),
        "{refused}"
    );
    assert_eq!(names(&project), "a");
}

#[test]
fn states_without_a_project_may_remove_a_checkout_that_they_name() {
    let project = Project::new();
    project.sh("git init -q origin; git -C origin -c user.name=a -c user.email=a@b commit -q --allow-empty -m first");
    converge(
        &project,
        r#"git "${root}/checkout" { url = "${root}/origin" }"#,
    );
    let removal = r#"git "${vars.root}/checkout" { ensure = "absent" }"#;
    let report = project
        .states(format!("project \"other\"\n{removal}"))
        .converge("local");
    assert!(
        report.error("checkout").contains("belongs to the project"),
        "{report}"
    );

    let report = project.states(removal).converge("local").ok();
    assert!(
        report.resource("checkout")["warnings"]
            .to_string()
            .contains("also belongs to"),
        "{report}"
    );
    assert_eq!(project.sh("ls"), "origin\n");
}
