//! Packages, repositories, checkouts and images, with the real programs on lab hosts.

mod apt;
mod checkouts;
mod images;
mod other_managers;
mod web_server;

use kst_testkit::Project;
use kst_testkit::lab::{Host, Lab};

/// A light host named `h`.
fn host() -> (Lab, Host, Project) {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    (lab, host, project)
}

/// Runs a daemon on the host until the lab ends, and waits for its port.
fn start(host: &Host, command: &str, port: u16) {
    host.sh(&format!("setsid -f {command} </dev/null >/dev/null 2>&1"));
    kst_testkit::eventually("the server answers", || {
        host.try_sh(&format!("curl -s http://127.0.0.1:{port}/")).success()
    });
}

/// Serves `/srv/repo` on the host's own port 8000.
fn serve(host: &Host) {
    start(host, "busybox httpd -f -p 8000 -h /srv/repo", 8000);
}

/// Makes a signing key on the host, and gives its public half.
fn signing_key(host: &Host) -> String {
    host.sh("gpg --batch --passphrase '' --quick-generate-key lab@example.com ed25519 sign 2>/dev/null; gpg --armor --export")
}
