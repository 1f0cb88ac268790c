//! A converge that succeeds leaves an empty plan, and runs no guard much more often than it has to.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::engine::{project, short};

#[test]
fn what_a_command_undoes_is_repaired_and_reacted_to_before_the_run_ends() {
    let project = project(
        r#"
        file "${root}/default" { ensure = "absent" }
        file "${root}/conf" { content = "ours" }
        exec "reload" { shell = "cat conf >>log", cwd = root, run_on = [file["${root}/conf"]] }
        exec "tidy" { shell = "rm junk", only_if = "test -e junk", cwd = root }
        exec "install" { shell = "touch installed default junk; echo theirs >conf", cwd = root, creates = "${root}/installed" }
        "#,
    );
    let report = project.converge("local").ok();
    let changed = [
        "file[default]",
        "file[conf]",
        "exec[reload]",
        "exec[tidy]",
        "exec[install]",
    ];
    assert_eq!(short(&project, report.changed()), changed);
    assert_eq!(project.sh("ls; cat log"), "conf\ninstalled\nlog\noursours");
    project.plan("local").idle();
}

#[test]
fn a_file_that_its_own_reaction_undoes_fails() {
    let project = project(
        r#"
        file "${root}/conf" { content = "ours" }
        exec "spoil" { shell = "echo theirs >conf", cwd = root, run_on = [file["${root}/conf"]] }
        "#,
    );
    assert!(
        project
            .converge("local")
            .error("/conf]")
            .contains("still differs")
    );
}

#[test]
fn each_guard_runs_about_twice() {
    const COMMANDS: usize = 60;
    let guard_runs = |guard: &str, more: &str, between: &str| {
        let project = project(&format!(
            r#"for n in range(0, {COMMANDS}) {{
                     {between}
                     exec "${{n}}" {{ shell = "touch ran${{n}}", unless = "echo >>guards; {guard}", cwd = root{more} }}
                   }}"#
        ));
        project.converge("local").ok();
        assert_eq!(project.sh("ls ran* | wc -l"), format!("{COMMANDS}\n"));
        project.sh("wc -l <guards").trim().parse::<usize>().unwrap()
    };
    let own = "test -e ran${n}";
    let enabled_by_the_last = "test -e ran${n} || test ${n} != 0 -a ! -e ran${n - 1}";
    for (guard, more, between) in [
        (own, "", ""),
        (own, "", r#"file "${root}/file${n}" { }"#),
        (own, r#", touches = ["${root}/ran${n}"]"#, ""),
        (own, r#", touches = ["${root}/shared"]"#, ""),
        (enabled_by_the_last, "", ""),
    ] {
        let runs = guard_runs(guard, more, between);
        assert!(
            runs <= 2 * COMMANDS + COMMANDS / 4,
            "{runs} runs of `{guard}`{more} {between}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_absent_file_above_the_package_that_brings_it_is_removed() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    project.states(
        r#"file "/etc/nginx/sites-enabled/default" { ensure = "absent" }
           service "nginx" { running = true, reload_on = [file["/etc/nginx/sites-enabled/default"]] }
           package "nginx" { }"#,
    );
    let plan = project.plan("web1").ok();
    assert_eq!(plan.resource("default]")["certain"], false, "{plan}");
    assert_eq!(project.converge("web1").ok().changed().len(), 3);
    assert_eq!(
        host.sh("ls /etc/nginx/sites-enabled; systemctl is-active nginx"),
        "active\n"
    );
    assert!(project.plan("web1").idle().uncertain().is_empty());
}
