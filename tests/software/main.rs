//! Packages, repositories, checkouts and images, with the real programs on lab hosts.

mod apt;
mod checkouts;
mod images;
mod other_managers;
mod web_server;

use kst_testkit::Project;
use kst_testkit::lab::{Host, Lab};

/// A light host named `h`.
fn host() -> (Host, Project) {
    let lab = Lab::new();
    (lab.light_host("h"), Project::in_lab(&lab))
}

/// Makes a signing key on the host, and gives its public half.
fn signing_key(host: &Host) -> String {
    host.sh(
        "gpg --batch --passphrase '' --quick-generate-key lab@example.com ed25519 sign 2>/dev/null
         gpg --armor --export",
    )
}
