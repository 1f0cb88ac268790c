//! A service's `validate`, with nginx.

use kst_testkit::{assert_has, eventually};

use crate::services::{HOST, Server};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_configuration_that_fails_as_a_whole_is_put_back_and_never_loaded() {
    let server = Server::new();
    let (host, project) = (&server.host, &server.project);
    host.sh("apt-get install -y nginx");
    let states = |text: &str, more: &str| {
        format!(
            r#"file "/etc/nginx/conf.d/a.conf" {{ content = "server {{ listen 81 default_server; return 200 {text}; }}" }}
               file "/srv/unrelated" {{ content = "{text}" }}
               state more() {{ {more} }}
               more "it" {{}}
               service "nginx" {{ running = true, validate = ["nginx", "-t"], reload_on = [file["/etc/nginx/conf.d/a.conf"], more["it"]] }}"#
        )
    };
    let serves = |text: &str| {
        eventually("nginx answers", || {
            host.try_sh("curl -s localhost:81").stdout == text
        })
    };
    project.states(states("old", "")).settle(HOST);
    serves("old");
    let files = || host.sh("cd /etc/nginx/conf.d; grep '' *");
    let good = files();

    let rival =
        r#"file "/etc/nginx/conf.d/b.conf" { content = "server { listen 81 default_server; }" }"#;
    let report = server.converge(states("new", rival));
    assert_has(
        report.error("service[nginx]"),
        &["`validate` exited with 1", "duplicate default server"],
    );
    assert_eq!(
        (report.code, files(), host.read("/srv/unrelated")),
        (1, good, "new".into()),
        "{report}"
    );
    serves("old");

    project.report(&["rollback", HOST]).ok();
    assert_eq!(host.read("/srv/unrelated"), "old");
    project.states(states("new", "")).settle(HOST);
    serves("new");
}
