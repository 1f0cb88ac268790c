//! What a plan is sure of, and what waits for a package.

use crate::services::{HOST, Server};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_idle_host_with_a_ready_check_and_a_guarded_command_has_nothing_uncertain() {
    let server = Server::new();
    server.project.states(
        r#"service "ssh" { running = true, ready = { port = 22 } }
           wait "ssh" { port = 22 }
           exec "guarded" { shell = "touch /srv/ran", unless = "true", requires = [service["ssh"], wait["ssh"]] }"#,
    );
    let plan = server.project.plan(HOST).idle();
    assert!(plan.uncertain().is_empty(), "{plan}");
}

/// Each of the first four needs something that a package brings, and stands above that with no edge.
const BARE_HOST: &str = r##"
    service "nginx" { running = true, enabled = true }
    line "tuned" { path = "/etc/nginx/nginx.conf", line = "# tuned" }
    file "/srv/socket.conf" { content = "x", group = "builders" }
    user "builder" { groups = ["builders"] }
    package "nginx" {}
    package "own" {}
    file "/srv/motd" { content = "hello" }
    dir "/srv/data" { owner = "builder" }
    user "app" { system = true }
    service "app" { running = true, unit = { Service = { ExecStart = "sleep infinity" } } }
    file "/etc/hostname" { mode = "0644" }
"##;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_a_bare_host_lacks_is_certain_and_waits_for_its_package() {
    let server = Server::new();
    // A package that makes a group, from a repository of its own.
    server.host.sh(
        r#"mkdir -p /tmp/p/DEBIAN /srv/own; cd /srv/own
           printf 'Package: own\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: test\n' >/tmp/p/DEBIAN/control
           printf '#!/bin/sh\ngroupadd --system builders\n' >/tmp/p/DEBIAN/postinst; chmod +x /tmp/p/DEBIAN/postinst
           dpkg-deb -Znone --build /tmp/p own.deb; apt-ftparchive packages . >Packages
           echo 'deb [trusted=yes] file:/srv/own ./' >/etc/apt/sources.list.d/own.list"#,
    );
    let plan = server.project.states(BARE_HOST).plan(HOST).ok();
    let mut uncertain = plan.uncertain();
    uncertain.sort();
    assert_eq!(uncertain, ["file[/etc/hostname]", "line[tuned]"], "{plan}");
    for key in &uncertain {
        let resource = plan.resource(key).to_string();
        assert!(resource.contains("package["), "no cause in {resource}");
    }
    for advice in ["create = true", "declare it", "give `unit`"] {
        assert!(!plan.to_string().contains(advice), "{plan}");
    }

    plan.was_true_of(&server.project.converge(HOST).ok());
    assert_eq!(server.property("nginx", "ActiveState"), "active");
    assert_eq!(
        server
            .host
            .sh("tail -1 /etc/nginx/nginx.conf; stat -c %G /srv/socket.conf; id -Gn builder"),
        "# tuned\nbuilders\nbuilder builders\n"
    );
    let plan = server.project.plan(HOST).idle();
    assert!(plan.uncertain().is_empty(), "{plan}");

    // With no package left to wait for, the advice is right.
    let report = server.converge(
        r#"service "none" { running = true }
           line "none" { path = "/etc/none", line = "x" }
           file "/srv/none" { owner = "none" }
           package "hello" {}"#,
    );
    for (key, advice) in [
        ("service[none]", "give `unit`"),
        ("line[none]", "create = true"),
        ("file[/srv/none]", "declare it"),
    ] {
        assert!(report.error(key).contains(advice), "{report}");
    }
}
