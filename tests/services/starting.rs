//! Starts that fail, and waiting until a service is ready.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::services::{DAEMON, HOST, Server, UNITS};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_daemon_that_does_not_stay_up_fails_with_its_journal() {
    let server = Server::new();
    let report = server.converge(
        r#"let dies = "/bin/sh -c 'echo no such option; exit 1'"
           service "plain" { running = true, unit = { Service = { ExecStart = dies } } }
           service "notifying" { running = true, unit = { Service = { ExecStart = dies, Type = "notify" } } }
           service "looping" { running = true, unit = { Service = { ExecStart = dies, Restart = "always" } } }
           service "awaited" { running = true, unit = { Service = { ExecStart = dies } }, ready = { port = 9 } }
           service "hopeless" {
             running = true, ready = { port = 9, timeout = 5m }, crash_timeout = 2s
             unit = { Unit = { StartLimitIntervalSec = 0 }, Service = { ExecStart = dies, Restart = "always" } }
           }
           file "/srv/after" { requires = [service["plain"]] }"#,
    );
    for name in ["plain", "notifying", "looping", "awaited", "hopeless"] {
        assert_eq!(report.status(name), "failed");
        assert!(
            report.resource(name).to_string().contains("no such option"),
            "{report}"
        );
    }
    assert!(!report.error("awaited").contains("gave up"), "{report}");
    assert!(report.error("hopeless").contains("kept ending"), "{report}");
    assert_eq!(report.status("/srv/after"), "skipped");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_cannot_run_says_why() {
    let server = Server::new();
    server.install("broken.service", "[Service]\nUser=nobody\n");
    server.install(
        "once.service",
        "[Service]\nType=oneshot\nExecStart=touch /srv/ran\n",
    );
    server.install(
        "unmet.service",
        "[Unit]\nConditionPathExists=/nowhere\n[Service]\nExecStart=sleep infinity\n",
    );
    server.install(
        "slow.service",
        "[Service]\nType=notify\nExecStart=sleep infinity\n",
    );
    let report = server.converge(
        r#"for name in ["missing", "broken", "once", "unmet"] { service "${name}" { running = true } }
           service "slow" { running = true, timeout = 1s }"#,
    );
    let reasons = [
        ("missing", "no unit missing.service"),
        ("broken", "bad unit file setting"),
        ("once", "RemainAfterExit"),
        ("unmet", "conditions"),
        ("slow", "within 1s"),
    ];
    for (name, reason) in reasons {
        assert!(report.error(name).contains(reason), "{report}");
    }
    assert!(!server.host.exists("/srv/ran"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_without_systemd_says_so() {
    let lab = Lab::new();
    lab.light_host(HOST);
    let report = Project::in_lab(&lab)
        .states(r#"service "ssh" { running = false }"#)
        .converge(HOST);
    assert!(
        report.error("ssh").contains("cannot ask systemd"),
        "{report}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn dependents_wait_until_it_is_ready_and_every_run_checks() {
    let server = Server::new();
    // It fails once before it comes up, as a server does whose peers are not there yet.
    let script = "test -e /srv/tried || { touch /srv/tried; exit 1; }\nsleep 1.2\nexec busybox httpd -f -p 8080 -h /srv\n";
    server.host.write("/srv/slow.sh", script);
    server.host.write("/srv/health", "ok");
    let states = |timeout: &str| {
        format!(
            r#"service "slow" {{
                 running = true
                 unit = {{ Service = {{ ExecStart = "sh /srv/slow.sh", Restart = "always" }} }}
                 ready = {{ url = "http://localhost:8080/health", timeout = {timeout} }}
               }}
               file "/srv/after" {{
                 content = "x", requires = [service["slow"]]
                 validate = ["curl", "--fail", "--referer", "%s", "http://localhost:8080/health"]
               }}"#
        )
    };
    server.settle(states("2m"));

    server.host.sh("rm /srv/health");
    let report = server.converge(states("200ms"));
    assert!(
        report.error("slow").contains("not ready") && report.error("slow").contains("404"),
        "{report}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_plan_doubts_a_start_that_another_unit_may_bring() {
    let server = Server::new();
    server.install("base.service", DAEMON);
    server.install(
        "top.service",
        "[Unit]\nWants=base.service\n[Service]\nExecStart=sleep infinity\n",
    );
    let plan = server
        .project
        .states(r#"for name in ["top", "base"] { service "${name}" { running = true } }"#)
        .plan(HOST);
    assert_eq!(plan.uncertain(), ["service[base]"]);
    plan.was_true_of(&server.project.converge(HOST).ok());
    assert_eq!(server.starts_and_reloads(), [1, 0]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn services_share_their_commands_and_each_answers_for_itself() {
    let server = Server::new();
    for number in 0..8 {
        server.install(&format!("app{number}.service"), DAEMON);
    }
    // Its alias is taken, so it cannot be enabled.
    server.install(
        "clashing.service",
        &format!("{DAEMON}Alias=taken.service\n"),
    );
    server.host.write(&format!("{UNITS}/taken.service"), DAEMON);
    let late = DAEMON.replace(
        "echo >>/srv/starts; exec sleep infinity",
        "sleep 0.7; exit 1",
    );
    server.install("late.service", &late);
    server.host.sh("mv /usr/bin/systemctl /srv/systemctl");
    server.host.write(
        "/usr/bin/systemctl",
        "#!/bin/sh\necho \"$*\" >>/srv/calls\nexec /srv/systemctl \"$@\"\n",
    );
    server.host.sh("chmod +x /usr/bin/systemctl");

    let states = r#"for n in range(0, 8) { service "app${n}" { running = true, enabled = true } }"#;
    server.converge(states).ok();
    assert_eq!(server.starts_and_reloads(), [8, 0]);
    let calls = server.host.read("/srv/calls");
    for verb in [" enable ", " daemon-reload"] {
        assert!((1..=4).contains(&calls.matches(verb).count()), "{calls}");
    }

    server.host.sh("systemctl disable --now app0 app1");
    let report = server.converge(
        r#"for name in ["app0", "clashing", "late", "app1"] { service "${name}" { running = true, enabled = true } }"#,
    );
    assert_eq!(report.changed(), ["service[app0]", "service[app1]"]);
    assert!(
        report
            .error("clashing")
            .contains("`systemctl enable clashing.service`"),
        "{report}"
    );
    assert!(
        report
            .error("late")
            .contains("failed just after it started"),
        "{report}"
    );
    assert_eq!(
        ["app0", "app1"].map(|unit| server.enablement(unit)),
        ["enabled"; 2]
    );
}
