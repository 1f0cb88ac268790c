//! Rolling back and pruning services, accounts, packages and the rest, on a lab host.

use kst_testkit::Project;
use kst_testkit::lab::{Host, Lab};

use crate::history::{prune, roll_back};

const HOST: &str = "web1";

fn server() -> (Host, Project) {
    let lab = Lab::new();
    (lab.host(HOST), Project::in_lab(&lab))
}

/// A service that notes the configuration which it starts with, and is ready only with a good one.
fn app(configuration: &str) -> String {
    let script = "cat /etc/app.conf >>/srv/starts; \
                  grep good /etc/app.conf >/run/app/next && mv /run/app/next /run/app/up; exec sleep infinity";
    format!(
        r#"file "/etc/app.conf" {{ content = "{configuration}\n", owner = "deploy" }}
           service "app" {{
               unit = {{
                   Service = {{
                       RuntimeDirectory = "app"
                       ExecStart = "/bin/sh -c '{script}'"
                   }}
                   Install = {{ WantedBy = "multi-user.target" }}
               }}
               running = true
               enabled = true
               restart_on = [file["/etc/app.conf"]]
               ready = {{ path = "/run/app/up" }}
               timeout = 5s
           }}"#
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_service_follows_its_configuration_back_and_goes_with_the_run_that_brought_it() {
    let (host, project) = server();
    project.states(app("good 1")).converge(HOST).ok();
    project
        .states(app("good 2").replace("deploy", "root"))
        .converge(HOST)
        .ok();
    assert_eq!(
        roll_back(&project, HOST).attributes("service[app]"),
        ["state"]
    );
    assert_eq!(
        host.sh("cat /srv/starts; stat -c %U /etc/app.conf"),
        "good 1\ngood 2\ngood 1\ndeploy\n"
    );
    project.states(app("good 1")).converge(HOST).idle();

    project
        .states(r#"service "app" { ensure = "absent" }"#)
        .converge(HOST)
        .ok();
    roll_back(&project, HOST);
    assert_eq!(
        host.sh("systemctl is-active app; systemctl is-enabled app"),
        "active\nenabled\n"
    );

    roll_back(&project, HOST);
    let left = "find /etc -name 'app.*'; systemctl show --value -p LoadState -p ActiveState app";
    assert_eq!(host.sh(left), "not-found\ninactive\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_service_that_does_not_become_ready_gets_its_old_configuration_back() {
    let (host, project) = server();
    project.states(app("good")).converge(HOST).ok();
    let crashing = app("good").replace("exec sleep infinity", "exit 1");
    for (states, starts) in [
        (app("bad"), "good\nbad\ngood\n"),
        (crashing, "good\nbad\ngood\ngood\ngood\n"),
    ] {
        let failed = project
            .states(states)
            .report(&["converge", HOST, "--rollback-on-failure"]);
        assert_eq!((failed.code, failed.status("service[app]")), (1, "failed"));
        let undone = failed.host(HOST)["rollback"].as_array().unwrap();
        assert!(
            undone.iter().all(|step| step["status"] == "changed"),
            "{undone:?}"
        );
        assert_eq!(
            host.sh("cat /srv/starts /run/app/up; systemctl is-active app"),
            format!("{starts}good\nactive\n")
        );
        project.states(app("good")).converge(HOST).idle();
    }
}

const SYSTEM: &str = r#"
    sysctl "net.ipv4.ip_default_ttl" { value = 77 }
    firewall "inner" { port = 8001, from = "10.77.0.12" }
    ca "own" { cert = "/srv/ca.crt", key = "/srv/ca.key" }
    trust "own" { ca = ca["own"] }
    service "ssh" { overrides = { Service = { Environment = "MARK=1" } } }
"#;

fn system(host: &Host) -> String {
    host.sh(
        "nft list ruleset; cksum /etc/ssl/certs/ca-certificates.crt; systemctl show -p Environment -p ActiveState ssh
             find /etc/sysctl.d /etc/systemd/system /usr/local/share/ca-certificates -type f | sort
             grep -E '^(ann|staff2):' /etc/passwd /etc/group || true
             dpkg-query -W -f '${Package} ${db:Status-Abbrev}\n' hello tree 2>/dev/null | grep ' ii' || true",
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn kernel_settings_firewall_rules_and_trust_go_back() {
    let (host, project) = server();
    let start = system(&host);
    project.states(SYSTEM).converge(HOST).ok();
    assert_ne!(system(&host), start);
    roll_back(&project, HOST);
    assert_eq!(system(&host), start);
    assert_eq!(host.read("/proc/sys/net/ipv4/ip_default_ttl"), "64\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_whole_server_is_pruned_but_for_what_is_needed() {
    let (host, project) = server();
    let restate = |states: &str| project.states(format!("project \"shop\"\n{states}"));
    let start = system(&host);
    let accounts = r#"group "staff2" {}
        user "ann" { groups = ["staff2"] }
        package "hello" {}
        package "curl" {}
        user "deploy" {}"#;
    restate(&[SYSTEM, accounts, &app("good")].join("\n"))
        .converge(HOST)
        .ok();

    host.sh("mkdir -p /tmp/p/DEBIAN; cd /tmp
        printf 'Package: mine\nVersion: 1\nArchitecture: all\n\
                Maintainer: lab\nDescription: x\nDepends: hello\n' >p/DEBIAN/control
        dpkg-deb -Znone --build p mine.deb; dpkg -i mine.deb");
    let partly =
        restate(r#"file "/srv/hers" { owner = "ann" }"#).report(&["converge", HOST, "--prune"]);
    assert_eq!(partly.having("failed"), ["package[hello]"], "{partly}");
    assert!(
        partly
            .error("package[hello]")
            .contains("mine depends on hello"),
        "{partly}"
    );
    assert_eq!(
        host.sh("dpkg-query -W -f '${db:Status-Abbrev}' hello mine curl; id -un ann deploy"),
        "ii ii ii ann\ndeploy\n"
    );

    host.sh("dpkg -r mine");
    assert_eq!(
        prune(restate(""), HOST).changed(),
        ["package[hello]", "file[/srv/hers]", "user[ann]"]
    );
    assert_eq!(system(&host), start);
    assert_eq!(
        host.sh("ls /srv; systemctl show --value -p LoadState app"),
        "apt\nca.crt\nca.key\nstarts\nnot-found\n"
    );
}
