//! Enabling and masking, for every sort of unit.

use crate::services::{DAEMON, Server, UNITS};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn enabled_until_the_next_boot_is_neither_enabled_nor_disabled() {
    let mut server = Server::new();
    server.install("app.service", DAEMON);
    server.host.sh("systemctl enable --runtime app");
    assert_eq!(
        server
            .settle(r#"service "app" { enabled = true }"#)
            .attributes("app"),
        ["enabled"]
    );
    server.host.reboot();
    assert_eq!(server.property("app", "ActiveState"), "active");

    server.host.sh("systemctl enable --runtime app");
    server.settle(r#"service "app" { enabled = false }"#);
    assert_eq!(server.enablement("app"), "disabled");
    assert_eq!(server.property("app", "ActiveState"), "active");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn static_alias_linked_and_sysv_units_settle() {
    let server = Server::new();
    server.install("fixed.service", "[Service]\nExecStart=sleep infinity\n");
    server.install("real.service", &format!("{DAEMON}Alias=other.service\n"));
    server.host.write("/opt/linked.service", DAEMON);
    let script = "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: old\n# Required-Start:\n# Required-Stop:\n\
                  # Default-Start: 2 3 4 5\n# Default-Stop: 0 1 6\n### END INIT INFO\n";
    server.host.write("/etc/init.d/old", script);
    server
        .host
        .sh("chmod +x /etc/init.d/old; update-rc.d old defaults-disabled; systemctl enable real /opt/linked.service");

    let report = server.settle(
        r#"service "fixed" { enabled = true }
           service "other" { enabled = true, running = true }
           service "linked" { enabled = false }
           service "old" { enabled = true }
           service "missing" { enabled = false, running = false }"#,
    );
    assert_eq!(
        report.changed(),
        ["service[other]", "service[linked]", "service[old]"]
    );
    assert!(
        report
            .resource("fixed")
            .to_string()
            .contains("nothing in [Install]"),
        "{}",
        report.stdout
    );
    assert_eq!(server.property("real", "ActiveState"), "active");
    assert_eq!(
        ["linked", "old"].map(|unit| server.enablement(unit)),
        ["linked", "enabled"]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_changed_install_section_moves_the_link() {
    let server = Server::new();
    for target in ["multi-user", "graphical"] {
        server.settle(format!(
            r#"service "app" {{
                 enabled = true
                 unit = {{ Service = {{ ExecStart = "true" }}, Install = {{ WantedBy = "{target}.target" }} }}
               }}"#
        ));
        let links = server
            .host
            .sh(&format!("find {UNITS} -type l -name app.service"));
        assert_eq!(
            links,
            format!("{UNITS}/{target}.target.wants/app.service\n")
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_mask_is_set_and_lifted_only_when_asked() {
    let server = Server::running_app();
    server.host.sh("systemctl enable app");
    let report =
        server.settle(r#"service "app" { masked = true, running = false, enabled = false }"#);
    assert_eq!(report.attributes("app"), ["masked", "enabled", "running"]);
    assert_eq!(
        (
            server.enablement("app"),
            server.property("app", "ActiveState")
        ),
        ("masked".into(), "inactive".into())
    );

    assert!(
        server
            .converge(r#"service "app" { running = true }"#)
            .error("app")
            .contains("`masked = false`")
    );
    server.settle(r#"service "app" { masked = false, running = true, enabled = true }"#);
    assert_eq!(
        (server.enablement("app"), server.starts_and_reloads()),
        ("enabled".into(), [2, 0])
    );

    server.host.sh("systemctl mask --runtime app");
    server.settle(r#"service "app" { masked = true }"#);
    assert_eq!(server.enablement("app"), "masked");

    // The mask is a link at the very path that `unit` writes.
    server.settle(
        r#"service "app" { masked = false, unit = { Service = { ExecStart = "sleep 777" } } }"#,
    );
    assert_eq!(server.host.sh("ps -o args= -C sleep"), "sleep 777\n");
    assert_eq!(server.host.read("/lib/systemd/system/app.service"), DAEMON);
    assert!(
        server
            .converge(r#"service "app" { masked = true }"#)
            .error("app")
            .contains("cannot be masked")
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_absent_service_keeps_the_file_of_its_package() {
    let server = Server::running_app();
    server.host.sh("systemctl enable app");
    server.settle(r#"service "app" { ensure = "absent" }"#);
    assert_eq!(
        (
            server.enablement("app"),
            server.property("app", "ActiveState")
        ),
        ("disabled".into(), "inactive".into())
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_unit_with_only_also_stands_for_the_units_that_it_names() {
    let server = Server::new();
    server.install(
        "app.service",
        "[Service]\nExecStart=sleep infinity\n[Install]\nAlso=one.service two.service\n",
    );
    server.install("one.service", DAEMON);
    server.install("two.service", DAEMON);
    for (by_hand, wanted, word) in [("enable", true, "enabled"), ("disable", false, "disabled")] {
        server.host.sh(&format!("systemctl {by_hand} one"));
        let report = server.settle(format!(r#"service "app" {{ enabled = {wanted} }}"#));
        assert_eq!(report.attributes("app"), ["enabled"]);
        assert_eq!(
            ["one", "two"].map(|unit| server.enablement(unit)),
            [word; 2]
        );
    }
    server.settle(
        r#"service "new" { enabled = true, unit = { Service = { ExecStart = "true" }, Install = { Also = "one.service" } } }"#,
    );
    assert_eq!(server.enablement("one"), "enabled");
}
