//! Units that a generator makes or alters, and services that a socket activates.

use kst_testkit::assert_has;

use crate::services::{HOST, Server};

fn add_generator(server: &Server, script: &str) {
    server.host.sh("mkdir -p /etc/systemd/system-generators");
    server.host.write(
        "/etc/systemd/system-generators/test",
        format!("#!/bin/sh\n{script}\n"),
    );
    server
        .host
        .sh("chmod +x /etc/systemd/system-generators/test");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_unit_is_generated_before_it_is_called_missing() {
    let server = Server::new();
    add_generator(
        &server,
        r#"printf '[Service]\nExecStart=sleep %s\n' $(cat /etc/containers/systemd/web.container || exit) >$1/made
           test -e /etc/containers/systemd/web.container && mv $1/made $1/web.service"#,
    );
    for seconds in [7001, 7002] {
        let (_, report) = server
            .project
            .states(format!(
                r#"let source = file["/etc/containers/systemd/web.container"]
                   file "/etc/containers/systemd/web.container" {{ content = "{seconds}" }}
                   service "web" {{ running = true, enabled = false, restart_on = [source] }}
                   service "wbe" {{ reload_on = [source] }}"#
            ))
            .settle(HOST);
        assert_eq!(
            server.host.sh("ps -o args= -C sleep"),
            format!("sleep {seconds}\n")
        );
        assert_has(
            &report.resource("service[web]").to_string(),
            &["a generator makes web.service"],
        );
        assert_has(
            &report.resource("service[wbe]").to_string(),
            &["`reload_on` has no effect", "no unit wbe.service"],
        );
    }
    assert_has(
        &server.project.plan(HOST).stdout,
        &["`reload_on` has no effect"],
    );
    assert_eq!(
        server
            .project
            .states(r#"service "wbe" { running = true }"#)
            .plan(HOST)
            .status("wbe"),
        "failed"
    );
}

/// The way of Ubuntu's sshd: a generator turns the daemon's configuration into a drop-in of its socket.
#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_socket_follows_the_configuration_of_its_service() {
    let server = Server::new();
    add_generator(
        &server,
        r#"read port rest </etc/app.conf; test $port != 7000 || exit 0; mkdir $1/app.socket.d
           printf '[Socket]\nListenStream=\nListenStream=%s\n' $port >$1/app.socket.d/port.conf"#,
    );
    server.install("app.socket", "[Socket]\nListenStream=7000\n");
    server.install(
        "app.service",
        "[Service]\nExecStart=sleep infinity\nExecReload=true\n",
    );
    server
        .host
        .sh("echo 7000 >/etc/app.conf; systemctl start app.socket app");
    let ports = || server.host.sh("ss -Hltn | grep -o ':700.' | xargs");
    let configure = |text: &str, service: &str| {
        server.settle(format!(
            r#"let conf = file["/etc/app.conf"]
               file "/etc/app.conf" {{ content = "{text}\n" }}
               service "app" {{ {service} }}"#
        ));
    };
    for (port, trigger) in [
        (7001, "restart_on"),
        (7000, "reload_on"),
        (7002, "reload_on"),
    ] {
        configure(&port.to_string(), &format!("{trigger} = [conf]"));
        assert_eq!(
            (ports(), server.property("app", "ActiveState")),
            (format!(":{port}\n"), "active".into())
        );
    }
    server.project.report(&["rollback", HOST]).ok();
    assert_eq!(ports(), ":7000\n");

    let socket = server.property("app.socket", "InvocationID");
    configure("7000 more", "restart_on = [conf]");
    assert_eq!(server.property("app.socket", "InvocationID"), socket);

    server
        .host
        .sh("systemctl stop app; echo 7003 >/etc/app.conf; systemctl daemon-reload");
    configure("7003 more", "restart_on = [conf]");
    assert_eq!(
        (ports(), server.property("app", "ActiveState")),
        (":7003\n".into(), "inactive".into())
    );
}
