//! Restarts and reloads: made once, and never lost.

use std::process::Stdio;

use kst_testkit::eventually;

use crate::services::{HOST, Server};

fn configured(version: u32, service: &str) -> String {
    format!(
        r#"let a = file["/etc/a.conf"]
           let b = file["/etc/b.conf"]
           for name in ["a", "b"] {{ file "/etc/${{name}}.conf" {{ content = "{version}" }} }}
           service "app" {{ {service} }}
        "#
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn triggers_restart_or_reload_once_and_only_what_runs() {
    let server = Server::running_app();
    let steps = [
        // Enabling a running unit is no start, so the restart is still owed.
        (
            "enabled = true, restart_on = [a, b]",
            vec!["enabled", "state"],
            [2, 0],
        ),
        ("reload_on = [a, b]", vec!["state"], [2, 1]),
        ("reload_on = [a], restart_on = [b]", vec!["state"], [3, 1]),
        ("running = false, restart_on = [a]", vec!["running"], [3, 1]),
        ("restart_on = [a]", vec![], [3, 1]),
        (
            "running = true, restart_on = [a], reload_on = [b]",
            vec!["running"],
            [4, 1],
        ),
    ];
    for (version, (service, attributes, counts)) in (0..).zip(steps) {
        let report = server.settle(configured(version, service));
        assert_eq!(report.attributes("service[app]"), attributes, "{service}");
        assert_eq!(server.starts_and_reloads(), counts, "{service}");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_unit_that_cannot_reload_is_restarted() {
    let server = Server::running_app();
    server
        .host
        .sh("sed -i /ExecReload/d /lib/systemd/system/app.service; systemctl daemon-reload");
    let report = server.settle(configured(1, "reload_on = [a]"));
    assert_eq!(
        report.resource("service[app]")["changes"][0]["to"],
        "restarted"
    );
    assert_eq!(server.starts_and_reloads(), [2, 0]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_failure_before_the_restart_leaves_it_owed() {
    let server = Server::running_app();
    let gate = r#"file "/srv/gate" { content = "", validate = ["test", "-e", "/srv/open", "-a", "-e", "%s"] }"#;
    for (version, (trigger, counts)) in (0..).zip([("restart_on", [2, 0]), ("reload_on", [2, 1])]) {
        let states = configured(
            version,
            &format!(r#"{trigger} = [a], requires = [file["/srv/gate"]]"#),
        ) + gate;
        server.host.sh("rm -f /srv/open /srv/gate");
        assert_eq!(server.converge(&states).status("service[app]"), "skipped");
        server.host.sh("touch /srv/open");
        assert_eq!(
            server.settle(&states).changed(),
            ["file[/srv/gate]", "service[app]"]
        );
        assert_eq!(server.starts_and_reloads(), counts);
    }
}

/// Kills a converge when it first runs systemctl for anything but a question, which is after its writes.
fn kill_at_the_first_command(server: &Server, states: &str) {
    let stall = r#"#!/bin/sh
        case " $* " in *' show '*) exec /srv/systemctl "$@";; esac
        echo $PPID >/srv/stalled
        exec sleep 600"#;
    server.host.sh("mv /usr/bin/systemctl /srv/systemctl");
    server.host.write("/usr/bin/systemctl", stall);
    server.host.sh("chmod +x /usr/bin/systemctl");
    let mut command = server.project.states(states).command(&["converge", HOST]);
    let mut kst = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the run reaches systemctl", || {
        server.host.try_sh("test -s /srv/stalled").success()
    });
    kst.kill().unwrap();
    kst.wait().unwrap();
    eventually("the agent has ended", || {
        !server.host.try_sh("kill -0 $(cat /srv/stalled)").success()
    });
    server
        .host
        .sh("mv /srv/systemctl /usr/bin/systemctl; rm /srv/stalled");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_killed_run_loses_neither_the_restart_nor_the_rereading_of_units() {
    let server = Server::running_app();
    let states = configured(1, "restart_on = [a]");
    kill_at_the_first_command(&server, &states);
    assert_eq!(
        (server.host.read("/etc/a.conf"), server.starts_and_reloads()),
        ("1".into(), [1, 0])
    );
    assert_eq!(server.settle(&states).attributes("service[app]"), ["state"]);
    assert_eq!(server.starts_and_reloads(), [2, 0]);

    let states = r#"service "app" { overrides = { Service = { Nice = 7 } } }"#;
    kill_at_the_first_command(&server, states);
    assert!(
        server
            .host
            .exists("/etc/systemd/system/app.service.d/kst.conf")
    );
    assert_eq!(server.settle(states).attributes("app"), ["state"]);
    assert_eq!(
        (
            server.host.sh("ps -o ni= -C sleep | xargs"),
            server.starts_and_reloads()
        ),
        ("7\n".into(), [3, 0])
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_record_of_a_newer_kst_is_refused_untouched() {
    let server = Server::running_app();
    let states = r#"service "app" { overrides = { Service = { ExecStartPre = "false" } } }"#;
    assert_eq!(server.converge(states).status("app"), "failed");
    let record = server.host.sh(
        "cd /var/lib/kst/units; stat -c %a *; sed -i 's/\"version\":1/\"version\":2/' *; cat *",
    );
    assert!(server.converge(states).error("app").contains("newer kst"));
    assert_eq!(
        format!("600\n{}", server.host.sh("cat /var/lib/kst/units/*")),
        record
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_unit_left_down_by_a_failed_restart_is_not_passed_over_in_silence() {
    let server = Server::running_app();
    let states = |check: &str| {
        format!(r#"service "app" {{ overrides = {{ Service = {{ ExecStartPre = "{check}" }} }} }}"#)
    };
    assert_eq!(server.converge(states("false")).status("app"), "failed");
    let report = server.converge(states("true")).ok();
    assert!(
        report.resource("app").to_string().contains("stays stopped"),
        "{}",
        report.stdout
    );
}
