//! `exec`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::{Project, eventually};

use crate::engine::{project, restate};

#[test]
fn exec_keeps_the_contract() {
    let project = Project::new();
    let states = r#"let name = "-a 'b' $c %d\né"
        exec "make" { command = ["touch", "--", name], cwd = vars.root, creates = "${vars.root}/${name}" }"#;
    Contract::new(&project, "local", states, || project.sh(&tree_listing(".")))
        .holds(|| assert!(project.root().join("-a 'b' $c %d\né").exists()))
        .drift("exec[make]", || _ = project.sh("rm ./-a*"))
        .run();
}

#[test]
fn it_runs_only_when_all_guards_agree() {
    for (unless, only_if, runs) in [
        ("false", "true", true),
        ("true", "true", false),
        ("false", "false", false),
        ("/no/such/program", "true", true),
    ] {
        let project = project(&format!(
            r#"exec "x" {{ shell = "touch ${{root}}/ran", unless = ["{unless}"], only_if = "{only_if}" }}"#
        ));
        project.converge("local").ok();
        assert_eq!(
            project.root().join("ran").exists(),
            runs,
            "unless {unless}, only_if {only_if}"
        );
    }
}

#[test]
fn inputs_rerun_it_until_it_has_succeeded_with_them() {
    let states = |inputs: &str| {
        format!(
            r#"exec "x" {{ shell = "cd ${{root}}; test ! -e broken && echo >> log", inputs = {inputs} }}"#
        )
    };
    let project = project(&states(r#"[1, secret("canary")]"#));
    project.converge("local").ok();
    project.converge("local").idle();
    assert_eq!(project.sh("grep -rl canary ../state || true"), "");
    restate(&project, &states("[2]"));
    project.sh("touch broken");
    assert_eq!(project.converge("local").status("exec[x]"), "failed");
    project.sh("rm broken");
    assert_eq!(project.converge("local").ok().changed(), ["exec[x]"]);
    project.converge("local").idle();
    assert_eq!(project.sh("wc -l < log"), "2\n");
}

#[test]
fn an_absent_one_is_skipped_and_runs_anew_when_it_returns() {
    let states = |ensure: &str| {
        format!(
            r#"exec "x" {{ shell = "echo >> ${{root}}/log", inputs = 1, ensure = "{ensure}" }}"#
        )
    };
    let project = project(&states("present"));
    project.converge("local").ok();
    restate(&project, &states("absent"));
    assert_eq!(project.converge("local").ok().status("exec[x]"), "skipped");
    restate(&project, &states("present"));
    assert_eq!(project.converge("local").ok().status("exec[x]"), "changed");
}

#[test]
fn retries_and_timeouts_are_kept() {
    let project = project(
        r#"
        exec "third time" {
          shell = "cd ${root}; echo >> tries; test $(wc -l < tries) = 3"
          retries = 5, retry_delay = 1ms, always = true
        }
        exec "slow" { shell = "sleep 600", timeout = 100ms, always = true }
        "#,
    );
    let report = project.converge("local");
    assert_eq!(
        (report.status("third time"), report.status("slow")),
        ("changed", "failed"),
        "{report}"
    );
    assert_eq!(project.sh("wc -l < tries"), "3\n");
}

#[test]
fn output_shows_while_it_runs_and_cannot_steer_the_terminal() {
    let project = project(
        r#"exec "x" {
             shell = 'printf "\033[31mred\033[0m \033]0;title\007\n"; until [ -e go ]; do sleep 0.05; done'
             cwd = root, always = true
           }"#,
    );
    let mut run = project
        .command(&["converge", "local", "-v"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let line = lines.find(|line| line.contains("exec[x] | ")).unwrap();
    project.sh("touch go");
    assert!(run.wait().unwrap().success());
    assert!(
        line.ends_with(r"local exec[x] | red \u{1b}]0;title\u{7}"),
        "{line}"
    );
}

#[test]
fn an_interrupt_ends_the_command_and_says_what_was_done() {
    let project = project(
        r#"
        file "${root}/done" { }
        exec "long" { shell = "echo $$ > pid.new; mv pid.new pid; exec sleep 600", cwd = root, always = true }
        file "${root}/never" { }
        "#,
    );
    let run = project
        .command(&["converge", "local"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the command runs", || project.root().join("pid").exists());
    project.sh(&format!("kill -INT {}", run.id()));
    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(
        said.contains("/done]") && said.contains("interrupted (1 changed, 1 failed, 1 skipped)"),
        "{said}"
    );
    eventually("the command has ended", || {
        project
            .sh("tr -d '\\0' < /proc/$(cat pid)/cmdline || true")
            .is_empty()
    });
}

#[test]
fn a_command_without_a_guard_is_refused() {
    assert!(
        project(r#"exec "x" { shell = "true" }"#)
            .refused()
            .contains("has no guard")
    );
}

#[test]
fn a_command_may_use_huge_pages_although_kst_does_not() {
    let project = Project::new();
    let setting = "grep THP_enabled /proc/self/status";
    project.states(format!(
        r#"exec "look" {{ shell = "{setting} >seen", cwd = vars.root, always = true }}"#
    ));
    project.converge("local").ok();
    assert_eq!(project.sh("cat seen"), project.sh(setting));
}
