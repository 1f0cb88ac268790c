//! A plan is true: it foresees what it can, and says where it cannot.

use kst_testkit::contract::tree_listing;

use crate::engine::{project, restate, short};

#[test]
fn a_plan_writes_nothing_and_foresees_earlier_changes() {
    let project = project(
        r#"
        link "${root}/current" { target = "v1" }
        dir "${root}/v1" { before = [link["${root}/current"]] }
        file "${root}/current/conf" { mode = "0640" }
        line "a" { path = "${root}/current/conf", line = "a" }
        line "b" { path = "${root}/current/conf", line = "b", above = '^a$' }
        "#,
    );
    let plan = project.plan("local").ok();
    assert_eq!(
        (plan.changed().len(), plan.uncertain().len()),
        (5, 0),
        "{plan}"
    );
    assert_eq!(project.sh("ls"), "");
    assert!(!project.state_dir().exists());
    plan.was_true_of(&project.converge("local").ok());
    assert_eq!(project.sh("cat v1/conf"), "b\na\n");
}

#[test]
fn what_follows_a_command_may_change_and_is_looked_at_again() {
    let project = project(
        r#"
        file "${root}/early" { }
        exec "install" { shell = "cd ${root}; touch installed default-site", creates = "${root}/installed" }
        file "${root}/default-site" { ensure = "absent" }
        "#,
    );
    let plan = project.plan("local").ok();
    assert!(!short(&project, plan.uncertain()).contains(&"file[early]".into()));
    assert_eq!(
        (
            plan.status("default-site"),
            &plan.resource("default-site")["certain"]
        ),
        ("unchanged", &false.into())
    );
    assert!(
        project
            .kst(&["plan", "local"])
            .unwrap()
            .contains("default-site] may change")
    );
    assert_eq!(
        project.converge("local").ok().status("default-site"),
        "changed"
    );
    assert_eq!(project.sh("ls"), "early\ninstalled\n");
    project.plan("local").idle();
}

#[test]
fn a_late_value_is_unknown_in_the_first_plan_and_real_in_the_next() {
    let states = |suffix: &str| {
        format!(
            r#"
            file "${{root}}/id" {{ content = "id=${{exec["id"].stdout}}{suffix}" }}
            exec "id" {{ shell = "touch ${{root}}/made; printf 42", creates = "${{root}}/made" }}
            file "${{root}}/maybe" {{ when = exec["id"].stdout == "41" }}
            "#
        )
    };
    let project = project(&states(""));
    let plan = project.plan("local").ok();
    assert!(
        plan.resource("/id]")
            .to_string()
            .contains("(known after converge)"),
        "{plan}"
    );
    assert_eq!(plan.resource("maybe")["certain"], false);
    assert_eq!(project.converge("local").ok().status("maybe"), "skipped");
    restate(&project, &states("!"));
    let plan = project.plan("local").ok();
    assert!(
        plan.uncertain().is_empty() && plan.resource("/id]").to_string().contains("+id=42!"),
        "{plan}"
    );
}

#[test]
fn a_guard_is_asked_again_after_the_files_before_it_are_written() {
    let project = project(
        r#"
        file "${root}/flag" { content = "on" }
        exec "act" { shell = "touch ${root}/acted", only_if = "grep -q on ${root}/flag", creates = "${root}/acted" }
        "#,
    );
    assert_eq!(
        project.plan("local").ok().resource("exec[act]")["certain"],
        false
    );
    assert_eq!(
        project.converge("local").ok().status("exec[act]"),
        "changed"
    );
}

#[test]
fn run_before_acts_only_ahead_of_a_change() {
    let states = |content: &str| {
        format!(
            r#"
            file "${{root}}/conf" {{ content = "{content}" }}
            exec "drain" {{
              shell = "cat conf >> log || echo none >> log"
              cwd = root, run_before = [file["${{root}}/conf"]]
            }}
            "#
        )
    };
    let project = project(&states("1\\n"));
    project.converge("local").ok();
    project.converge("local").idle();
    restate(&project, &states("2\\n"));
    assert_eq!(project.plan("local").ok().status("drain"), "changed");
    project.converge("local").ok();
    assert_eq!(project.sh("cat log conf"), "none\n1\n2\n");
}

#[test]
fn drift_that_keeps_size_and_time_is_found() {
    let project = project(r#"file "${root}/f" { content = "aaaa" }"#);
    project.converge("local").ok();
    project.sh("cp -p f old; printf bbbb > f; touch -r old f");
    let before = project.sh(&tree_listing("."));
    assert_eq!(project.plan("local").ok().attributes("/f]"), ["content"]);
    assert_eq!(project.sh(&tree_listing(".")), before);
}
