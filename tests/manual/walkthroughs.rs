//! The pages that a reader follows from top to bottom.

use std::process::Command;

use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, Project, binary, repository};

use crate::manual::page::Page;
use crate::manual::session::follow;

#[test]
fn the_readmes_first_command_works_and_stays_below_target() {
    let project = Project::new();
    project.sh(&format!(
        "cp -r '{}' states",
        repository().join("states").display()
    ));
    let readme = Page::read("README.md");
    let first = &readme.blocks_in("sh").next().unwrap().text;
    let command = first.replace("cargo run --", &format!("'{}'", binary().display()));
    let home = project.scratch().join("home");
    let run = || {
        Outcome::of(
            Command::new("sh")
                .args(["-c", &command])
                .current_dir(project.root())
                .env("HOME", &home),
            b"",
        )
        .unwrap()
    };
    assert!(run().ends_with("local: 5 changed\n"));
    assert_eq!(run(), "local: 0 changed, 5 unchanged\n");
    project.sh(
        "cd target/hello; openssl verify -x509_strict -CAfile pki/ca.crt pki/admin.crt; grep -q 'valid until 2' motd",
    );
    assert_eq!(
        project.sh("ls -A . ../home target | xargs"),
        ".: states target ../home: target: hello\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_readmes_session() {
    let lab = Lab::new();
    let web1 = lab.host("web1");
    follow(&Page::read("README.md"), &lab);
    web1.sh("systemctl start nginx; curl --silent --cacert /etc/pki/ca.crt https://web1");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_tutorial() {
    let lab = Lab::new();
    let web1 = lab.host("web1");
    follow(&Page::read("docs/start/tutorial.md"), &lab);
    assert!(
        web1.read("/etc/nginx/nginx.conf")
            .contains("worker_connections 768;")
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn drift_checks() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    follow(&Page::read("docs/guides/drift.md"), &lab);
    assert_eq!(web1.read("/etc/motd"), "Managed by kst.\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_conversion() {
    let lab = Lab::new();
    let web1 = lab.host("web1");
    follow(&Page::read("docs/migrating.md"), &lab);
    assert_eq!(
        web1.read("/etc/motd"),
        "Welcome to web1, on Debian.\nAsk ops.\n"
    );
}
