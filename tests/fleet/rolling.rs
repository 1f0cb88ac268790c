//! Batches, `--max-fail` and `at_once`.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, Report};

use crate::fleet::fleet;

fn statuses(report: &Report) -> Vec<&str> {
    report
        .hosts()
        .iter()
        .map(|host| host["status"].as_str().unwrap())
        .collect()
}

/// A daemon that takes a moment to become ready, and never does if its configuration is `bad`.
fn daemon(configuration: &str, more: &str) -> String {
    format!(
        r#"
        file "/etc/app.conf" {{ content = "{configuration}" }}
        file "/usr/local/bin/app" {{
          mode    = "0755"
          content = '''
            #!/bin/sh
            rm -f /run/app.ready; date +%s%N > /run/app.down
            grep -q bad /etc/app.conf && exit 1
            sleep 0.3; date +%s%N > /run/app.up; touch /run/app.ready
            exec sleep infinity
            '''
        }}
        service "app" {{
          running    = true
          unit       = {{ Service = {{ ExecStart = "/usr/local/bin/app", ExecStopPost = "/bin/rm -f /run/app.ready" }} }}
          restart_on = [file["/etc/app.conf"], file["/usr/local/bin/app"]]
          ready      = {{ path = "/run/app.ready" }}
          {more}
        }}
        "#
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_bad_configuration_stops_a_rolling_run_and_restarts_never_overlap() {
    let lab = Lab::new();
    let hosts = lab.hosts(["a", "b", "c"]);
    let project = Project::in_lab(&lab);
    project
        .file("inventory.ini", "a\nb\nc\n")
        .states(daemon("1", ""))
        .converge("all")
        .ok();
    let assert_one_at_a_time = || {
        let mut outages: Vec<_> = hosts
            .iter()
            .map(|host| (host.read("/run/app.down"), host.read("/run/app.up")))
            .collect();
        outages.sort();
        assert!(
            outages.windows(2).all(|pair| pair[0].1 < pair[1].0),
            "{outages:?}"
        );
    };
    project
        .states(daemon("2", "at_once = 1"))
        .converge("all")
        .ok();
    assert_one_at_a_time();
    project
        .states(daemon("3", ""))
        .report(&["converge", "all", "--batch", "1"])
        .ok();
    assert_one_at_a_time();
    project.states(daemon("4", "")).converge("all").ok();
    project.report(&["rollback", "all", "--batch", "1"]).ok();
    assert_one_at_a_time();

    let running = || {
        hosts
            .iter()
            .filter(|host| host.try_sh("systemctl is-active app").success())
            .count()
    };
    let rolled = project
        .states(daemon("bad", "timeout = 3s"))
        .report(&["converge", "all", "--batch", "1"]);
    assert_eq!(
        (rolled.code, statuses(&rolled)),
        (1, vec!["failed", "skipped", "skipped"]),
        "{rolled}"
    );
    assert_eq!(
        (running(), hosts[1].read("/etc/app.conf").as_str()),
        (2, "3")
    );

    project.states(daemon("3", "")).converge("a").ok();
    let turns = project
        .states(daemon("bad", "at_once = 1, timeout = 3s"))
        .converge("b,c");
    assert_eq!(
        (
            turns.having("failed").len(),
            turns.having("skipped").len(),
            running()
        ),
        (1, 1, 2),
        "{turns}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn max_fail_lets_that_many_hosts_fail() {
    let (_lab, project, _hosts) = fleet([("web", "a"), ("web", "b"), ("web", "c"), ("web", "d")]);
    project.states(r#"exec "x" { command = [if host.name in ["a", "c"] { "false" } else { "true" }], always = true }"#);
    let run = |flags: &[&str]| project.report(&[&["converge", "all"], flags].concat());
    assert_eq!(
        statuses(&run(&["--batch", "2"])),
        ["failed", "changed", "skipped", "skipped"]
    );
    assert_eq!(
        statuses(&run(&["--batch", "1", "--max-fail", "1"])),
        ["failed", "changed", "failed", "skipped"]
    );
    assert_eq!(
        statuses(&run(&["--batch", "1", "--max-fail", "50%"])),
        ["failed", "changed", "failed", "changed"]
    );
    assert_eq!(
        statuses(&run(&["--jobs", "1", "--max-fail", "0"])),
        ["failed", "skipped", "skipped", "skipped"]
    );
    assert_eq!(
        statuses(&run(&[])),
        ["failed", "changed", "failed", "changed"]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn hosts_with_the_same_changes_are_shown_once() {
    let (_lab, project, _hosts) = fleet([("web", "a"), ("web", "b"), ("db", "c")]);
    project.states(r#"file "/role" { content = "${host.groups[0]}\n" }"#);
    insta::assert_snapshot!(project.kst(&["converge", "all"]).unwrap());
}
