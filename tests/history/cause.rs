//! Why each change is made.

use kst_testkit::{Project, Report};

use crate::history::{converge, restate};

/// `attribute:cause` for each change of a resource.
fn causes(report: &Report, key: &str) -> String {
    let changes = report.resource(key)["changes"].as_array().unwrap().iter();
    let told = changes.map(|it| {
        format!(
            "{}:{}",
            it["attribute"].as_str().unwrap(),
            it["cause"].as_str().unwrap_or("?")
        )
    });
    told.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_attribute_has_its_own_cause() {
    let project = Project::new();
    let states = |mode: &str| format!(r#"file "${{root}}/a" {{ content = "x", mode = "{mode}" }}"#);
    assert_eq!(
        causes(&converge(&project, &states("0644")), "/a]"),
        "ensure:? content:? mode:?"
    );
    project.sh("echo edited >a");
    let plan = restate(&project, &(states("0600") + "\ndir \"${root}/new\" {}")).plan("local");
    assert_eq!(causes(&plan, "/a]"), "content:drift mode:states");
    assert_eq!(causes(&plan, "/new]"), "ensure:states");
    assert!(
        project
            .kst(&["plan", "local"])
            .unwrap()
            .contains("content: (drift)\n")
    );
    project.converge("local").ok();
    project.sh("rm a");
    assert_eq!(
        causes(&project.plan("local"), "/a]"),
        "ensure:drift content:drift mode:drift"
    );
}

#[test]
fn a_source_counts_as_the_states_wherever_the_checkout_is() {
    let project = Project::new();
    project.file("one.txt", "1").file("site/index", "1");
    converge(
        &project,
        r#"file "${root}/a" { source = "one.txt" }
        tree "${root}/www" { source = "site" }"#,
    );
    project.sh("cp -r ../project ../elsewhere; echo edited | tee a >www/index");
    let plan = project.report(&["plan", "local", "-f", "../elsewhere/site.kst"]);
    assert_eq!(
        [causes(&plan, "/a]"), causes(&plan, "/www]")].map(|it| it.ends_with(":drift")),
        [true; 2],
        "{plan}"
    );
    let plan = project
        .file("one.txt", "2")
        .file("site/index", "2")
        .plan("local");
    assert_eq!(
        [causes(&plan, "/a]"), causes(&plan, "/www]")].map(|it| it.ends_with(":states")),
        [true; 2],
        "{plan}"
    );
}

#[test]
fn a_change_that_failed_is_still_the_states_next_time() {
    let project = Project::new();
    let states = |content: &str| {
        let validate = r#"["test", "!", "-e", "${root}/no", "-a", "%s"]"#;
        format!(r#"file "${{root}}/a" {{ content = "{content}", validate = {validate} }}"#)
    };
    converge(&project, &states("1"));
    project.sh("touch no");
    assert_eq!(restate(&project, &states("2")).converge("local").code, 1);
    assert_eq!(causes(&project.plan("local"), "/a]"), "content:states");
}

#[test]
fn what_follows_another_resource_is_not_called_drift() {
    let project = Project::new();
    let states = |content: &str| {
        format!(
            r#"file "${{root}}/a" {{ content = "{content}" }}
               exec "react" {{ command = ["true"], run_on = [file["${{root}}/a"]] }}
               exec "tick" {{ command = ["true"], always = true }}"#
        )
    };
    converge(&project, &states("1"));
    let second = converge(&project, &states("2"));
    assert!(
        ["exec[react]", "exec[tick]"]
            .iter()
            .all(|id| causes(&second, id).ends_with(":?")),
        "{second}"
    );
}
