//! The HTTP client, against openssl's TLS server and scripted plain ones on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use kst_system::http::{Client, ClientIdentity, HttpError, Request, Route, Tls, Trust};
use kst_testkit::Project;
use kst_testkit::lab::{Authority, Outcome};
use tempfile::TempDir;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(60);

fn sh(directory: &Path, script: &str) {
    Outcome::of(
        Command::new("sh")
            .args(["-ec", script])
            .current_dir(directory),
        b"",
    )
    .unwrap();
}

async fn get(client: &Client, url: &Url) -> Result<String, HttpError> {
    let response = client.send(&Request::get(url.clone()), 100_000).await?;
    Ok(String::from_utf8(response.body).unwrap())
}

/// `openssl s_server`, whose page describes the session.
struct TlsServer {
    process: Child,
    url: Url,
    files: TempDir,
}

impl TlsServer {
    /// `prepare` may replace the files; the certificate names `api.test` and `127.0.0.1`.
    fn start(prepare: &str, flags: &[&str]) -> Self {
        let files = tempfile::tempdir().unwrap();
        let ca = Authority::generate("test");
        let server = ca.server("DNS:api.test,IP:127.0.0.1");
        for (name, pem) in [
            ("ca.crt", ca.cert),
            ("ca.key", ca.key),
            ("s.crt", server.cert),
            ("s.key", server.key),
        ] {
            std::fs::write(files.path().join(name), pem).unwrap();
        }
        sh(files.path(), prepare);
        let mut process = Command::new("openssl")
            .args([
                "s_server",
                "-accept",
                "127.0.0.1:0",
                "-www",
                "-cert",
                "s.crt",
                "-key",
                "s.key",
            ])
            .args(flags)
            .current_dir(&files)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let address = lines
            .find_map(|line| line.unwrap().strip_prefix("ACCEPT ").map(str::to_owned))
            .unwrap();
        Self {
            process,
            url: format!("https://{address}/").parse().unwrap(),
            files,
        }
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.files.path().join(name)).unwrap()
    }

    fn trusted(&self) -> Tls {
        Tls {
            trust: Trust::Bundle(self.read("ca.crt")),
            ..Tls::default()
        }
    }

    async fn get(&self, tls: Tls) -> Result<String, String> {
        get(&Client::new(Route::Controller, tls, TIMEOUT), &self.url)
            .await
            .map_err(|error| error.to_string())
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[tokio::test]
async fn version_1_client_certificates_work_with_every_kind_of_key() {
    let server = TlsServer::start(
        "",
        &["-Verify", "1", "-verify_return_error", "-CAfile", "ca.crt"],
    );
    for generate in [
        "genrsa -traditional 2048",
        "genrsa 2048",
        "ecparam -genkey -name prime256v1",
        "genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-384",
        "genpkey -algorithm ed25519",
    ] {
        let sign = "openssl req -new -key c.key -subj /CN=visitor | openssl x509 -req -CA ca.crt -CAkey ca.key";
        sh(
            server.files.path(),
            &format!("openssl {generate} >c.key; {sign} >c.crt"),
        );
        let identity = Some(ClientIdentity {
            chain: server.read("c.crt"),
            key: server.read("c.key"),
        });
        let page = server
            .get(Tls {
                identity,
                ..server.trusted()
            })
            .await
            .unwrap();
        assert!(page.contains("visitor"), "{generate}: {page}");
    }
    let identity = Some(ClientIdentity {
        chain: server.read("c.crt"),
        key: server.read("s.key"),
    });
    assert!(
        server
            .get(Tls {
                identity,
                ..server.trusted()
            })
            .await
            .unwrap_err()
            .contains("does not belong")
    );
    assert!(server.get(server.trusted()).await.is_err());
}

#[tokio::test]
async fn the_server_must_have_the_right_issuer_and_name() {
    let server = TlsServer::start("", &[]);
    let named = |name: &str| Tls {
        server_name: Some(name.to_owned()),
        ..server.trusted()
    };
    server.get(named("api.test")).await.unwrap();
    assert!(
        server
            .get(named("other.test"))
            .await
            .unwrap_err()
            .contains("not valid for name")
    );
    let namesake = Trust::Bundle(Authority::generate("test").cert.into());
    for trust in [Trust::System, namesake] {
        assert!(
            server
                .get(Tls {
                    trust,
                    ..Tls::default()
                })
                .await
                .unwrap_err()
                .contains("not signed by a trusted CA")
        );
    }
    server
        .get(Tls {
            trust: Trust::Anyone,
            ..Tls::default()
        })
        .await
        .unwrap();
}

#[tokio::test]
async fn a_self_signed_server_is_trusted_by_its_own_certificate() {
    let prepare = "openssl req -x509 -key s.key -subj /CN=s -addext subjectAltName=IP:127.0.0.1 >s.crt; cp s.crt ca.crt";
    let server = TlsServer::start(prepare, &[]);
    server.get(server.trusted()).await.unwrap();
    assert!(
        server
            .get(Tls {
                server_name: Some("other.test".into()),
                ..server.trusted()
            })
            .await
            .is_err()
    );
}

/// Each inner list is one connection's answers, after which it closes. Yields the head of each request.
fn scripted(address: &str, connections: Vec<Vec<String>>) -> (Url, Receiver<String>) {
    let listener = TcpListener::bind(address).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap())
        .parse()
        .unwrap();
    let (seen, heads) = channel();
    std::thread::spawn(move || {
        for answers in connections {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            for answer in answers {
                let lines = stream
                    .by_ref()
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty());
                let _ = seen.send(lines.collect::<Vec<_>>().join("\n"));
                let _ = stream.get_mut().write_all(answer.as_bytes());
            }
        }
    });
    (url, heads)
}

fn ok(body: &str) -> String {
    format!(
        "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn redirect(location: &str) -> String {
    format!("HTTP/1.1 307 Temporary Redirect\r\nlocation: {location}\r\n\r\n")
}

#[tokio::test]
async fn a_connection_is_kept_and_replaced_once_the_server_closes_it() {
    let (url, _heads) = scripted("[::1]:0", vec![vec![ok("1"), ok("2")], vec![ok("3")]]);
    let client = Client::new(Route::Controller, Tls::default(), TIMEOUT);
    for expected in ["1", "2", "3"] {
        assert_eq!(get(&client, &url).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn bodies_that_are_cut_off_too_long_or_stalled_are_errors() {
    let partial = || ok("whole").replace("whole", "wh");
    let (url, _heads) = scripted(
        "127.0.0.1:0",
        vec![vec![partial()], vec![ok(&"x".repeat(100_001))]],
    );
    let client = Client::new(Route::Controller, Tls::default(), TIMEOUT);
    assert!(matches!(
        get(&client, &url).await,
        Err(HttpError::Broken { .. })
    ));
    assert!(matches!(
        get(&client, &url).await,
        Err(HttpError::TooLarge { .. })
    ));
    let (url, _heads) = scripted("127.0.0.1:0", vec![vec![partial(), String::new()]]);
    let hasty = Client::new(
        Route::Controller,
        Tls::default(),
        Duration::from_millis(200),
    );
    assert!(matches!(
        get(&hasty, &url).await,
        Err(HttpError::TimedOut { .. })
    ));
}

#[tokio::test]
async fn a_redirect_to_another_server_drops_the_password() {
    let (target, second) = scripted("127.0.0.1:0", vec![vec![ok("there")]]);
    let (mut url, first) = scripted("127.0.0.1:0", vec![vec![redirect(target.as_str())]]);
    url.set_username("a").unwrap();
    url.set_password(Some("b c")).unwrap();
    let mut answer = Client::new(Route::Controller, Tls::default(), TIMEOUT)
        .follow(Request::get(url))
        .await
        .unwrap();
    assert_eq!(answer.chunk().await.unwrap().unwrap(), "there");
    assert!(
        first
            .recv()
            .unwrap()
            .contains("authorization: Basic YTpiIGM=")
    );
    assert!(!second.recv().unwrap().contains("authorization"));
}

#[tokio::test]
async fn a_proxy_gets_whole_urls_or_is_asked_for_a_tunnel() {
    let refusal = "HTTP/1.1 403 Forbidden\r\n\r\n".to_owned();
    let (proxy, heads) = scripted("127.0.0.1:0", vec![vec![ok("relayed")], vec![refusal]]);
    let client = Client::with_proxy(
        Route::Controller,
        Tls::default(),
        TIMEOUT,
        Arc::new(move |_| Ok(Some(proxy.clone()))),
    );
    assert_eq!(
        get(&client, &"http://web.test/a?b".parse().unwrap())
            .await
            .unwrap(),
        "relayed"
    );
    assert!(
        heads
            .recv()
            .unwrap()
            .starts_with("GET http://web.test/a?b HTTP/1.1")
    );
    let refused = get(&client, &"https://web.test/".parse().unwrap())
        .await
        .unwrap_err();
    assert!(refused.to_string().contains("403 Forbidden"), "{refused}");
    assert!(
        heads
            .recv()
            .unwrap()
            .starts_with("CONNECT web.test:443 HTTP/1.1")
    );
}

#[test]
fn a_download_chooses_its_proxy_anew_after_a_redirect() {
    let (proxy, heads) = scripted("127.0.0.1:0", vec![vec![ok("relayed")]]);
    let (direct, _heads) = scripted(
        "127.0.0.1:0",
        vec![vec![redirect("http://files.invalid/f")]],
    );
    let project = Project::new()
        .with_env("http_proxy", proxy.as_str())
        .with_env("no_proxy", "other.invalid");
    project
        .states(format!(
            r#"download "${{vars.root}}/f" {{ url = "{direct}" }}"#
        ))
        .converge("local")
        .ok();
    assert_eq!(project.sh("cat f"), "relayed");
    assert!(
        heads
            .recv()
            .unwrap()
            .starts_with("GET http://files.invalid/f ")
    );
}

#[test]
fn a_registry_may_redirect_to_a_mirror() {
    let (mirror, _heads) = scripted(
        "127.0.0.1:0",
        vec![vec![ok(r#"{"config": {"digest": "sha256:0a1b"}}"#)]],
    );
    // The first connection is the attempt at TLS.
    let (registry, _heads) = scripted("127.0.0.1:0", vec![vec![], vec![redirect(mirror.as_str())]]);
    let project = Project::new();
    project
        .sh(r#"printf '#!/bin/sh\necho %s\n' "'[{\"Id\": \"0a1b\"}]'" > podman; chmod +x podman"#);
    let path = format!("{}:/usr/bin:/bin", project.root().display());
    let states = format!(
        r#"image "{}/app:1" {{ pull = true, insecure = true }}"#,
        registry.authority()
    );
    project
        .with_env("PATH", &path)
        .states(states)
        .plan("local")
        .idle();
}
