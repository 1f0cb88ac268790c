//! `wait`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use kst_testkit::lab::{Lab, eventually};
use kst_testkit::{Project, assert_has};

use crate::kubernetes::bench::{Bench, CLUSTER};

/// Answers each request with the status and body that `answer` gives for its path.
fn answer_all(
    listener: TcpListener,
    mut answer: impl FnMut(&str) -> (u16, Vec<u8>) + Send + 'static,
) -> String {
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = answer(
                head.first()
                    .and_then(|line| line.split(' ').nth(1))
                    .unwrap_or_default(),
            );
            let head = format!(
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}

/// A web server in the lab with these files.
pub fn serve(lab: &Lab, files: Vec<(&'static str, Vec<u8>)>) -> String {
    answer_all(lab.listen(), move |path| {
        files
            .iter()
            .find(|(name, _)| path.ends_with(name))
            .map_or((404, Vec::new()), |(_, body)| (200, body.clone()))
    })
}

#[test]
fn a_url_is_polled_until_it_answers_well_and_a_plan_does_not_wait() {
    let mut statuses = [503, 302, 204, 401].into_iter();
    let url = answer_all(TcpListener::bind("127.0.0.1:0").unwrap(), move |_| {
        (statuses.next().unwrap_or(500), Vec::new())
    });
    let project = Project::new();
    project
        .states(format!(r#"wait "up" {{ url = "{url}/health" }}"#))
        .plan("local")
        .idle();
    project.converge("local").idle();
    project
        .states(format!(
            r#"wait "up" {{ url = "{url}", status = [200, 401] }}"#
        ))
        .converge("local")
        .idle();
    let states = format!(
        r#"wait "up" {{ url = "{url}", timeout = 200ms }}
           file "${{vars.root}}/after" {{ requires = [wait["up"]] }}"#
    );
    let run = project.states(states).converge("local");
    assert_has(
        run.error("wait[up]"),
        &["gave up after 200ms", "answers 500"],
    );
    assert_eq!(run.status("after"), "skipped");
}

#[tokio::test]
async fn a_port_is_awaited() {
    // Until it listens, a bound socket refuses connections and keeps others from taking its port.
    let (project, socket) = (Project::new(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    let states =
        |more: &str| format!(r#"wait "port" {{ address = "127.0.0.1", port = {port}, {more} }}"#);
    assert_has(
        project
            .states(states("timeout = 200ms"))
            .converge("local")
            .error("port"),
        &["gave up", "refused"],
    );
    project
        .states(states(r#"ensure = "absent""#))
        .converge("local")
        .idle();
    let _listener = socket.listen(8).unwrap();
    project.states(states("")).converge("local").idle();
}

#[test]
fn a_path_is_awaited_and_can_then_be_read() {
    let project = Project::new();
    project.states(
        r#"
        file "${vars.root}/started" {}
        wait "token" { path = "${vars.root}/token", requires = [file["${vars.root}/started"]] }
        read "${vars.root}/token" { requires = [wait["token"]] }
        file "${vars.root}/copy" { content = read["${vars.root}/token"].content }
        "#,
    );
    let plan = project.plan("local").ok();
    assert_eq!(plan.status("copy"), "changed");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| project.converge("local"));
        eventually("the run has started", || {
            run.is_finished() || project.root().join("started").exists()
        });
        project.sh("echo word >new; mv new token");
        plan.was_true_of(&run.join().unwrap().ok());
    });
    assert_eq!(project.sh("cat copy"), "word\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_url_is_asked_from_the_host_with_the_certificates_in_its_files() {
    let bench = Bench::new("waiting");
    let client = CLUSTER.ca().client("/O=system:masters/CN=probe");
    for (path, pem) in [
        ("/ca.crt", &CLUSTER.ca().cert),
        ("/probe.crt", &client.cert),
        ("/probe.key", &client.key),
    ] {
        bench.host.write(path, pem);
    }
    let states = r#"
        wait "ssh" { port = 22 }
        wait "api" { url = "https://lab:6443/api/v1/namespaces/default", ca_cert = "/ca.crt", client_cert = "/probe.crt", client_key = "/probe.key" }
        wait "anonymous" { url = "https://lab:6443/api/v1/namespaces/default", ca_cert = "/ca.crt", status = 403 }
        wait "untrusted" { url = "https://lab:6443/readyz", timeout = 1s }
    "#;
    let run = bench.converge(states);
    assert_eq!(run.having("failed"), ["wait[untrusted]"]);
    assert_has(run.error("untrusted"), &["not signed by a trusted CA"]);
    bench
        .host
        .sh("mkdir -p /etc/ssl/certs; cat /ca.crt >>/etc/ssl/certs/ca-certificates.crt");
    bench.converge(&states.replace("1s", "1m")).idle();
}
