//! Edges, cycles and conflicts.

use crate::engine::{order, project, restate};

#[test]
fn ties_break_by_source_order_and_edges_override_it() {
    let project = project(
        r#"
        file "${root}/a" { requires = [file["${root}/c"]] }
        file "${root}/b" { }
        file "${root}/c" { }
        file "${root}/d" { before = [file["${root}/b"]] }
        "#,
    );
    assert_eq!(
        order(&project, &project.converge("local").ok()),
        ["file[c]", "file[a]", "file[d]", "file[b]"]
    );
}

#[test]
fn actions_run_in_the_reported_order() {
    let project = project(
        r#"
        exec "third" { shell = "cat ${root}/d/two >> ${root}/log", always = true, requires = [file["${root}/d/two"]] }
        exec "first" { shell = "echo one >> ${root}/log", always = true }
        file "${root}/d/two" { content = "two\n" }
        dir "${root}/d" { }
        exec "last" { shell = "echo three >> ${root}/log", always = true }
        "#,
    );
    let report = project.converge("local").ok();
    assert_eq!(
        order(&project, &report),
        [
            "exec[first]",
            "dir[d]",
            "file[d/two]",
            "exec[third]",
            "exec[last]"
        ]
    );
    assert_eq!(project.sh("cat log"), "one\ntwo\nthree\n");
}

#[test]
fn what_is_removed_goes_in_reverse() {
    let states = |ensure: &str| {
        format!(
            r#"
            dir "${{root}}/d" {{ ensure = "{ensure}" }}
            file "${{root}}/d/f" {{ ensure = "{ensure}" }}
            file "${{root}}/g" {{ ensure = "{ensure}", requires = [file["${{root}}/d/f"]] }}
            "#
        )
    };
    let project = project(&states("present"));
    assert_eq!(
        order(&project, &project.converge("local").ok()),
        ["dir[d]", "file[d/f]", "file[g]"]
    );
    restate(&project, &states("absent"));
    assert_eq!(
        order(&project, &project.converge("local").ok()),
        ["file[g]", "file[d/f]", "dir[d]"]
    );
    assert_eq!(project.sh("ls"), "");
}

#[test]
fn an_evident_edge_gives_way_to_a_written_one() {
    let project = project(
        r#"
        dir "${root}/d" { mode = "0700", requires = [file["${root}/d/f"]] }
        file "${root}/d/f" { }
        "#,
    );
    let plan = project.plan("local").ok();
    let converge = project.converge("local").ok();
    assert_eq!(order(&project, &converge), ["file[d/f]", "dir[d]"]);
    plan.was_true_of(&converge);
}

#[test]
fn a_path_that_is_read_waits_for_its_writer() {
    let project = project(
        r#"
        file "${root}/copy" { content = read["${root}/original"].content }
        read "${root}/original" { }
        file "${root}/original" { content = "text" }
        "#,
    );
    let plan = project.plan("local").ok();
    assert!(
        plan.resource("copy").to_string().contains("+text"),
        "{plan}"
    );
    assert_eq!(
        order(&project, &project.converge("local").ok()),
        ["file[original]", "read[original]", "file[copy]"]
    );
    assert_eq!(project.sh("cat copy"), "text");
}

#[test]
fn a_cycle_shows_each_edge() {
    let errors = project(
        r#"
        file "/a" { requires = [file["/b"]] }
        file "/b" { content = exec["c"].stdout }
        exec "c" { shell = "true", always = true }
        file "/d" { requires = [file["/a"]], before = [exec["c"]] }
        "#,
    )
    .refused();
    insta::assert_snapshot!(errors);
}

#[test]
fn a_resource_cannot_wait_for_itself() {
    assert!(
        project(r#"file "/a" { requires = [file["/a"]] }"#)
            .refused()
            .contains("file[/a] → file[/a]")
    );
}

#[test]
fn a_missing_reference_offers_the_nearest() {
    let errors = project(
        r#"
        file "/etc/app.conf" { }
        dir "/etc/app" { }
        file "/x" { requires = [file["/etc/app.cnf"], file["/etc/app"], exec["nothing"]] }
        "#,
    )
    .refused();
    insta::assert_snapshot!(errors);
}

#[test]
fn two_claims_on_one_path_conflict_in_any_spelling() {
    let errors = project(
        r#"
        file "/etc/pki/a.crt" { content = "x" }
        cert "a" { cert = "/etc//pki/./b/../a.crt", key = "/etc/pki/a.key" }
        file "/etc/motd" { content = "whole" }
        line "part" { path = "/etc/motd", line = "part" }
        "#,
    )
    .refused();
    insta::assert_snapshot!(errors);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let project = project(
        r#"
        exec "0" { shell = "true", creates = "/" }
        for n in range(1, 20000) { file "/f${n}" { requires = [if n == 1 { exec["0"] } else { file["/f${n - 1}"] }] } }
        "#,
    );
    assert_eq!(
        project.kst(&["check"]).unwrap(),
        "ok: 20000 resources on 1 host\n"
    );
}
