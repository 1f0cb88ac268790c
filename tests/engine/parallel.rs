//! What runs side by side on one host, and what keeps its order.

use std::process::Stdio;

use kst_testkit::lab::Lab;
use kst_testkit::{Project, eventually};

use crate::engine::{order, project, restate, short};

/// Ends only once eight have begun.
const RENDEZVOUS: &str = "until test $(ls begun | wc -l) = 8; do sleep 0.02; done";

fn eight_commands(script: &str, touches: &str) -> String {
    format!(
        r#"dir "${{root}}/begun" {{ }}
           for n in range(0, 8) {{
             exec "${{n}}" {{ shell = "{script}", cwd = root, always = true, timeout = 60s{touches} }}
             file "${{root}}/after${{n}}" {{ requires = [exec["${{n}}"]] }}
           }}"#
    )
}

/// Each command notes when it begins and when it ends, and the first ones take longest.
const LOGGED: &str = "echo +${n} >>log; sleep 0.0${9 - n}; echo -${n} >>log";

fn one_after_the_other() -> String {
    (0..8).map(|n| format!("+{n}\n-{n}\n")).collect()
}

#[test]
fn eight_commands_with_touches_overlap_and_are_reported_in_order() {
    let project = project(&eight_commands(
        &format!("touch begun/${{n}}; {RENDEZVOUS}"),
        ", touches = []",
    ));
    let plan = project.plan("local").ok();
    let converge = project.converge("local").ok();
    assert_eq!(converge.changed().len(), 17);
    assert_eq!(order(&project, &converge), order(&project, &plan));

    // The jobs share a batch of the journal, from which a rollback takes all their files back.
    project.sh("rm begun/*");
    project.report(&["rollback", "local"]).ok();
    assert_eq!(project.sh("ls"), "");
}

#[test]
fn parallel_bounds_the_jobs_and_one_keeps_the_order() {
    let project = project(&eight_commands(LOGGED, ", touches = []"));
    project
        .report(&["converge", "local", "--parallel", "1"])
        .ok();
    assert_eq!(project.sh("cat log; rm log"), one_after_the_other());

    project
        .report(&["converge", "local", "--parallel", "3"])
        .ok();
    let mut running = 0;
    for line in project.sh("cat log").lines() {
        running += if line.starts_with('+') { 1 } else { -1 };
        assert!(running <= 3);
    }
}

#[test]
fn plain_commands_and_those_that_touch_one_path_keep_their_order() {
    for touches in ["", r#", touches = ["${root}/log"]"#] {
        let states = eight_commands(LOGGED, touches);
        let project = project(&format!(
            "exec \"other\" {{ shell = \"true\", always = true, touches = [] }}\n{states}"
        ));
        project.converge("local").ok();
        assert_eq!(project.sh("cat log"), one_after_the_other(), "{touches}");
    }
}

#[test]
fn a_command_in_the_background_holds_up_only_its_paths_and_plain_commands() {
    let project = project(
        r#"
        file "${root}/above" { content = "above\n" }
        exec "slow" {
          shell = "until test -e free; do sleep 0.02; done; sleep 0.1; mkdir src; cp above src/made"
          cwd = root, always = true, timeout = 60s, touches = ["${root}/src"]
        }
        file "${root}/free" { }
        line "tuned" { path = "${root}/src/made", line = "tuned" }
        exec "plain" { shell = "cp src/made copy", cwd = root, always = true }
        "#,
    );
    project.converge("local").ok();
    assert_eq!(project.sh("cat copy"), "above\ntuned\n");
}

#[test]
fn a_failure_or_an_interrupt_among_jobs_is_reported_for_each() {
    let project = project(&eight_commands(
        "echo ${n} >>tries; test ${n} != 3",
        ", touches = []",
    ));
    let report = project.converge("local");
    assert_eq!(report.having("failed"), ["exec[3]"]);
    assert_eq!(short(&project, report.having("skipped")), ["file[after3]"]);
    assert_eq!(
        project.sh("sort tries | paste -s"),
        "0\t1\t2\t3\t4\t5\t6\t7\n"
    );

    restate(
        &project,
        &eight_commands(
            "echo $$ >pid${n}; mv pid${n} begun; exec sleep 600",
            ", touches = []",
        ),
    );
    let run = project
        .command(&["converge", "local"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("all commands run", || {
        project.sh("ls begun | wc -l") == "8\n"
    });
    project.sh(&format!("kill -INT {}", run.id()));
    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(130) && said.contains("8 failed"),
        "{said}"
    );
    let alive = "for pid in $(cat begun/*); do tr -d '\\0' </proc/$pid/cmdline || true; done";
    eventually("the commands have ended", || project.sh(alive).is_empty());
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn eight_services_overlap_and_one_that_needs_the_one_above_it_still_starts() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    let services = |name: &str, script: &str| {
        format!(
            r#"dir "/srv/begun" {{ }}
               for n in range(0, 8) {{
                 file "/srv/{name}${{n}}.sh" {{ content = "cd /srv; {script}" }}
                 service "{name}${{n}}" {{
                   running = true, timeout = 60s
                   unit = {{ Service = {{ Type = "oneshot", RemainAfterExit = "yes", ExecStart = "sh -e -c '. /srv/{name}${{n}}.sh'" }} }}
                 }}
               }}"#
        )
    };
    project.states(services(
        "meet",
        &format!("touch begun/${{n}}; {RENDEZVOUS}"),
    ));
    assert_eq!(project.converge("web1").ok().changed().len(), 17);
    project.plan("web1").idle();

    project.states(services("ordered", LOGGED));
    project
        .report(&["converge", "web1", "--parallel", "1"])
        .ok();
    assert_eq!(host.read("/srv/log"), one_after_the_other());

    // The first is up only after the second has been tried.
    let script = "case ${n} in 0) until test -e tried; do sleep 0.02; done; touch up;; 1) test -e up || { touch tried; false; };; esac";
    project.states(services("needy", script));
    assert_eq!(
        project.converge("web1").ok().attributes("service[needy1]")[0],
        "ensure"
    );
    assert_eq!(host.sh("systemctl is-active needy1"), "active\n");
}
