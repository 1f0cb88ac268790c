//! `trust`, with Debian's own tools; and the choice of store on other systems.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

use crate::identity::states::*;

const ANCHORS: &str = "/usr/local/share/ca-certificates";

fn states(more: &str) -> String {
    format!(
        r#"ca "ca" {{ cert = "/pki/ca.crt", key = "/pki/ca.key" }}
        cert "web" {{ ca = ca["ca"], cert = "/pki/web.crt", key = "/pki/web.key" }}
        trust "-our CA/é" {{ ca = ca["ca"], {more} }}"#
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn keeps_the_contract() {
    let lab = Lab::new();
    let host = lab.light_host("web1");
    // The refresh takes seconds with Mozilla's list.
    host.sh("head -n 12 /etc/ca-certificates.conf > /tmp/few; mv /tmp/few /etc/ca-certificates.conf; update-ca-certificates --fresh");
    let project = Project::in_lab(&lab);
    let trusts = || {
        [
            "-CApath /etc/ssl/certs -no-CAfile",
            "-CAfile /etc/ssl/certs/ca-certificates.crt -no-CApath",
        ]
        .map(|store| {
            host.try_sh(&format!("openssl verify {store} -no-CAstore /pki/web.crt"))
                .code
                == Some(0)
        })
    };
    Contract::new(&project, "web1", states(""), || {
        host.sh(&tree_listing("/etc/ssl/certs"))
    })
    .holds(|| {
        assert_eq!(
            (trusts(), host.sh(&format!("ls {ANCHORS} | wc -l"))),
            ([true; 2], "1\n".into())
        )
    })
    .drift("trust", || {
        _ = host.sh(&format!("rm {ANCHORS}/*; update-ca-certificates --fresh"))
    })
    .drift("trust", || _ = host.sh("rm /pki/ca.*"))
    .drift("trust", || {
        host.sh("rm /pki/ca.*; mv /usr/sbin/update-ca-certificates /root");
        assert_has(
            project.converge("web1").error("trust"),
            &["install the package `ca-certificates`"],
        );
        host.sh("mv /root/update-ca-certificates /usr/sbin");
    })
    .absent(states(ABSENT), || {
        assert_eq!(trusts(), [false; 2]);
        assert_eq!(
            host.sh(&format!("ls {ANCHORS}; find /etc/ssl/certs -xtype l")),
            ""
        );
    })
    .run();
}

/// The refresh programs are stand-ins here.
#[test]
#[ignore = "needs the lab: run tests/run"]
fn each_system_gets_its_directory_and_its_program() {
    let lab = Lab::new();
    let host = lab.light_host("web1");
    let project = Project::in_lab(&lab);
    let two =
        project.sh("for n in a b; do openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=$n; done");
    project
        .file("two.crt", two)
        .states(r#"trust "x" { pem = read("two.crt") }"#);
    for program in ["update-ca-certificates", "update-ca-trust"] {
        host.write(
            &format!("/usr/sbin/{program}"),
            format!("#!/bin/sh\necho {program} \"$@\" >> /tmp/calls\n"),
        );
        host.sh(&format!("chmod +x /usr/sbin/{program}"));
    }
    for (release, files, call) in [
        (
            "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"",
            "/etc/pki/ca-trust/source/anchors/*.crt",
            "update-ca-trust extract",
        ),
        (
            "ID=opensuse-leap\nID_LIKE=\"suse opensuse\"",
            "/etc/pki/trust/anchors/*.crt",
            "update-ca-certificates",
        ),
        (
            "ID=arch",
            "/etc/ca-certificates/trust-source/anchors/*.crt",
            "update-ca-trust extract",
        ),
        (
            "ID=alpine",
            "/usr/local/share/ca-certificates/*.crt",
            "update-ca-certificates",
        ),
        (
            "ID=flatcar\nID_LIKE=coreos",
            "/etc/ssl/certs/kst-*.pem",
            "update-ca-certificates",
        ),
    ] {
        host.write("/etc/os-release", release);
        settle(&project, "web1");
        assert_eq!(
            host.sh(&format!(
                "ls {files} | wc -l; cat /tmp/calls; rm /tmp/calls"
            )),
            format!("2\n{call}\n")
        );
    }
    host.write("/etc/os-release", "ID=nixos");
    assert_has(project.plan("web1").error("trust"), &["names none of them"]);
}

#[test]
fn mistakes_are_refused_before_a_host_is_touched() {
    for (attributes, words) in [
        ("", "nothing to trust"),
        (r#"pem = "/etc/ca.crt""#, "holds no certificate"),
    ] {
        assert_has(
            &Project::new()
                .states(format!("trust \"x\" {{ {attributes} }}"))
                .refused(),
            &[words],
        );
    }
}
