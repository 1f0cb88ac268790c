//! A key and its certificate change together.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

use crate::identity::states::*;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_full_disk_under_the_public_half_leaves_the_key_alone() {
    let lab = Lab::new();
    let host = lab.light_host("web1");
    let files = |name: &str| format!(r#"cert = "/public/{name}.crt", key = "/private/{name}.key""#);
    let old = format!(
        r#"cert "web" {{ {}, algorithm = "ecdsa-p256" }}"#,
        files("web")
    );
    let new = old.replace("ecdsa-p256", "ed25519")
        + &format!("\nca \"ca\" {{ {} }}\n", files("ca"))
        + r#"keypair "sa" { public = "/public/sa.pub", key = "/private/sa.key" }"#;
    host.sh("mkdir /public; mount -t tmpfs -o size=64k none /public");
    for back_end in ["agent", "shell"] {
        let project = Project::in_lab(&lab).with_args(&["--back-end", back_end]);
        project
            .file("inventory.ini", "web1")
            .states(&old)
            .converge("web1")
            .ok();
        host.sh("! cat /dev/zero > /public/filler");
        let listing = "cd /; ls -A private public; cat private/* public/*.crt";
        let before = host.sh(listing);
        let report = project.states(&new).converge("web1");
        for resource in ["cert[web]", "ca[ca]", "keypair[sa]"] {
            assert_has(report.error(resource), &["/public/", "No space left"]);
        }
        assert_eq!(host.sh(listing), before);

        host.sh("rm /public/filler");
        project.settle("web1");
        let halves = [
            "pkey -in /private/web.key -pubout",
            "x509 -in /public/web.crt -noout -pubkey",
        ];
        let [private, public] = halves.map(|half| host.sh(&format!("openssl {half}")));
        assert_eq!(private, public);
        host.sh("rm -r /private /public/* /var/lib/kst");
    }
}

#[test]
fn two_paths_to_one_file_are_refused() {
    let project = Project::new();
    project.sh("ln -s web.key web.crt");
    assert_has(
        &refusal(project.states(self_signed("web", "")), "cert[web]"),
        &["lead to one file"],
    );
}

#[test]
fn the_listing_checks_each_pair() {
    let project = settled(pair("", ""));
    for name in ["web", "ca"] {
        for (damage, words) in [
            ("openssl genpkey -algorithm ed25519 >", "is not the key of"),
            ("rm", "does not exist"),
        ] {
            project.sh(&format!("cp -p {name}.key good; {damage} {name}.key"));
            let outcome = project.kst(&["certs", "local"]);
            assert_eq!(outcome.code, Some(1));
            assert_has(&outcome.stderr, &[&format!("{name}.key {words}")]);
            assert_has(&outcome.stdout, &["1 certificate\n"]);
            project.sh(&format!("mv good {name}.key"));
        }
    }
    assert_has(
        &project.kst(&["certs", "local"]).unwrap(),
        &["2 certificates"],
    );

    project.states(
        r#"cert "web" { cert = "${vars.root}/web.crt", key = secret("${vars.root}/canary.key") }"#,
    );
    let said = project.kst(&["certs", "local"]).stderr;
    assert!(
        said.contains("(secret) does not exist") && !said.contains("canary"),
        "{said}"
    );
}
