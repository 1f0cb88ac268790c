//! Unit files and drop-ins.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::eventually;

use crate::services::{DAEMON, HOST, Server, UNITS};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn service_keeps_the_contract() {
    let server = Server::new();
    let host = &server.host;
    let states = |ensure: &str| {
        format!(
            r#"service "app" {{
                ensure = "{ensure}", running = true, enabled = true
                unit = {{
                  Service = {{ ExecStart = "/bin/sleep infinity" }}
                  Install = {{ WantedBy = "multi-user.target" }}
                }}
                overrides = {{ Service = {{ Nice = 5 }} }}
            }}"#
        )
    };
    let snapshot = || host.sh(&tree_listing(UNITS)) + &server.property("app", "InvocationID");
    Contract::new(&server.project, HOST, states("present"), snapshot)
        .holds(|| {
            assert_eq!(server.enablement("app"), "enabled");
            assert_eq!(
                host.sh("ps -o ni=,args= -C sleep").trim(),
                "5 /bin/sleep infinity"
            );
        })
        .drift("app", || drop(host.sh("systemctl stop app")))
        .drift("app", || drop(host.sh("systemctl disable app")))
        // systemd goes on calling the unit enabled.
        .drift("app", || {
            drop(host.sh(&format!(
                "systemctl show app; rm {UNITS}/multi-user.target.wants/app.service"
            )))
        })
        .drift("app", || {
            drop(host.sh(&format!("sed -i s/infinity/999/ {UNITS}/app.service")))
        })
        .drift("app", || {
            drop(host.sh(&format!(
                "rm -r {UNITS}/app.service.d; systemctl daemon-reload"
            )))
        })
        .absent(states("absent"), || {
            assert_eq!(
                host.sh(&format!(
                    "find {UNITS} -name 'app.*'; systemctl list-units --all --no-legend 'app.*'"
                )),
                ""
            );
            assert!(!host.try_sh("pgrep -x sleep").success());
        })
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_unit_that_a_later_file_writes_plans_cleanly_and_is_reread() {
    let server = Server::new();
    let states = |extra: &str| {
        format!(
            "service \"app\" {{ running = true, enabled = true }}
             file \"{UNITS}/app.service\" {{ content = '''\n{DAEMON}{extra}''' }}"
        )
    };
    assert_eq!(
        server.settle(states("")).attributes("service[app]"),
        ["enabled", "running"]
    );

    // Without `restart_on` the process stays, but systemd must know the new text.
    let report = server.settle(states("[Unit]\nDescription=second\n"));
    assert_eq!(report.status("service[app]"), "unchanged");
    assert_eq!(server.property("app", "Description"), "second");
    assert_eq!(server.starts_and_reloads(), [1, 0]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_changed_limit_reaches_the_new_process_with_one_restart() {
    let server = Server::running_app();
    let limit = || {
        let pid = server.property("app", "MainPID");
        server
            .host
            .sh(&format!(
                "prlimit --pid {pid} --nofile --output SOFT --noheadings"
            ))
            .trim()
            .to_owned()
    };
    server.settle(r#"service "app" { overrides = { Service = { LimitNOFILE = 777 } } }"#);
    assert_eq!(
        (limit(), server.starts_and_reloads()),
        ("777".into(), [2, 0])
    );

    server.settle(r#"service "app" { overrides = {} }"#);
    assert_eq!(
        (limit(), server.starts_and_reloads()),
        ("1024".into(), [3, 0])
    );

    // systemd does not notice a drop-in in a directory that it has not seen.
    server.host.sh(&format!(
        "rm -r {UNITS}/app.service.d; systemctl daemon-reload"
    ));
    server.settle(format!(
        r#"file "{UNITS}/app.service.d/x.conf" {{ content = "[Service]\nLimitNOFILE=888\n" }}
           service "app" {{ restart_on = [file["{UNITS}/app.service.d/x.conf"]] }}"#
    ));
    assert_eq!(
        (limit(), server.starts_and_reloads()),
        ("888".into(), [4, 0])
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn words_and_variables_arrive_as_they_are() {
    let server = Server::new();
    server.host.write(
        "/srv/my app",
        "#!/bin/sh\nprintf '%s|' \"$@\" \"$ODD\" \"$N\" >/srv/got\n",
    );
    server.host.sh("chmod +x '/srv/my app'");
    let report = server.settle(
        r#"let odd = "-a b \"c\" 'd' $HOME \${HOME} %h 100% \\n \n é"
           service "odd" {
             running = true
             unit = { Service = {
               Type = "oneshot", RemainAfterExit = true, TimeoutSec = 5m, User = null
               Environment = { ODD = odd, N = 3, TOKEN = secret("canary-1") }
               ExecStart = [["/srv/my app", odd, ";", "", 7]]
             } }
           }"#,
    );
    let odd = "-a b \"c\" 'd' $HOME ${HOME} %h 100% \\n \n é";
    assert_eq!(server.host.read("/srv/got"), format!("{odd}|;||7|{odd}|3|"));
    assert_eq!(server.property("odd", "TimeoutStartUSec"), "5min");
    assert_eq!(
        server.host.sh(&format!("stat -c %a {UNITS}/odd.service")),
        "600\n"
    );
    assert!(!report.stdout.contains("canary-1"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_timer_runs_its_service() {
    let server = Server::new();
    server.settle(
        r#"service "tick.timer" {
             running = true, enabled = true
             unit = {
               Timer = { OnActiveSec = 10ms, AccuracySec = 1ms }
               Install = { WantedBy = "timers.target" }
             }
           }
           service "tick" { unit = { Service = { Type = "oneshot", ExecStart = "touch /srv/ticked" } } }"#,
    );
    eventually("the timer has fired", || server.host.exists("/srv/ticked"));
    assert_eq!(server.enablement("tick.timer"), "enabled");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_socket_moves_although_its_service_runs() {
    let server = Server::new();
    let states = |port: u16| {
        format!(
            r#"service "app" {{ unit = {{ Service = {{ ExecStart = "sleep infinity" }} }} }}
               service "app.socket" {{ running = true, unit = {{ Socket = {{ ListenStream = {port} }} }} }}"#
        )
    };
    server.settle(states(7001));
    server.host.sh("systemctl start app");
    server.settle(states(7002));
    let listening = server.host.sh("ss -Hltn");
    assert!(
        listening.contains(":7002") && !listening.contains(":7001"),
        "{listening}"
    );
    assert_eq!(server.property("app", "ActiveState"), "active");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn instances_follow_their_template() {
    let server = Server::new();
    let states = |extra: &str| {
        format!(
            r#"for name in ["a", 'b\x2dc'] {{
                 service "worker@${{name}}" {{ running = true, enabled = true, restart_on = [service["worker@"]] }}
               }}
               service "worker@" {{ unit = '''
{DAEMON}{extra}''' }}"#
        )
    };
    server.settle(states(""));
    assert_eq!(server.enablement(r"worker@b\x2dc"), "enabled");
    server.settle(states("[Service]\nNice=3\n"));
    assert_eq!(server.starts_and_reloads(), [4, 0]);
    assert_eq!(server.host.sh("ps -o ni= -C sleep | xargs"), "3 3\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_user_has_units_of_their_own() {
    let server = Server::new();
    let states = |ensure: &str| {
        format!(
            r#"service "app" {{
                 ensure = "{ensure}", scope = "user", running = true, enabled = true
                 unit = {{ Service = {{ ExecStart = "sleep 4242" }}, Install = {{ WantedBy = "default.target" }} }}
               }}"#
        )
    };
    let converge = |ensure| {
        server
            .project
            .states(states(ensure))
            .converge("deploy@web1")
    };
    assert!(converge("present").error("app").contains("enable-linger"));

    server
        .host
        .sh("loginctl enable-linger deploy; systemctl start user@1000");
    converge("present").ok();
    converge("present").idle();
    assert_eq!(
        server.host.sh("ps -o user=,args= -C sleep | xargs"),
        "deploy sleep 4242\n"
    );
    assert!(
        server
            .host
            .exists("/home/deploy/.config/systemd/user/default.target.wants/app.service")
    );

    converge("absent").ok();
    converge("absent").idle();
    assert_eq!(
        server
            .host
            .sh("find /home/deploy/.config -name 'app*'; pgrep -x sleep || true"),
        ""
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn fifty_services_cost_one_systemctl() {
    let server = Server::new();
    server.install(
        "idle@.service",
        "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n",
    );
    server
        .host
        .sh("systemctl enable --now $(seq -f idle@%g 50); mv /usr/bin/systemctl /srv/systemctl");
    server.host.write(
        "/usr/bin/systemctl",
        "#!/bin/sh\necho >>/srv/calls\nexec /srv/systemctl \"$@\"\n",
    );
    server.host.sh("chmod +x /usr/bin/systemctl");
    server
        .converge(
            r#"for n in range(1, 51) { service "idle@${n}" { running = true, enabled = true } }"#,
        )
        .idle();
    assert_eq!(server.host.read("/srv/calls"), "\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_unit_whose_file_was_deleted_by_hand_can_still_be_removed() {
    for afterwards in ["true", "systemctl daemon-reload"] {
        let server = Server::new();
        server.host.write(&format!("{UNITS}/app.service"), DAEMON);
        server.host.sh(&format!(
            "systemctl enable --now app; rm {UNITS}/app.service; {afterwards}"
        ));
        server.settle(r#"service "app" { ensure = "absent" }"#);
        assert_eq!(server.host.sh(&format!("find {UNITS} -name 'app.*'")), "");
        assert_eq!(server.property("app", "ActiveState"), "inactive");
    }
}
