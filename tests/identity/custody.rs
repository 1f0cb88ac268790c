//! Private keys stay on their hosts, judged by a recording of all that passes through ssh.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD, Engine};
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has};

const RECORDING_SSH: &str = r#"#!/bin/bash
exec /usr/bin/ssh "$@" < <(tee "${0%/*}/$$.sent" 2>&-) > >(tee "${0%/*}/$$.received" 2>&-)
"#;

pub struct Recording {
    directory: PathBuf,
    /// The secret number of each key that the hosts have had.
    secrets: BTreeSet<Vec<u8>>,
}

impl Recording {
    pub fn of(project: Project) -> (Project, Self) {
        let directory = project.scratch().join("wire");
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("ssh"), RECORDING_SSH).unwrap();
        fs::set_permissions(directory.join("ssh"), fs::Permissions::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", directory.display(), std::env::var("PATH").unwrap());
        (
            project.with_env("PATH", &path),
            Self {
                directory,
                secrets: BTreeSet::new(),
            },
        )
    }

    pub fn note_keys(&mut self, hosts: &[Host]) {
        let script = r"for key in $(grep -rls 'PRIVATE KEY' /etc/kubernetes /var/lib/kst); do
            openssl pkey -in $key -text -noout 2>&- | sed -n '/^priv:/,/^pub:/p; /^prime1:/,/^prime2:/p' | grep '^ ' | tr -d ' :\n'; echo
        done";
        for host in hosts {
            self.secrets.extend(
                host.sh(script)
                    .split_whitespace()
                    .map(|number| hex::decode(number).unwrap()),
            );
        }
    }

    fn holds(&self, needles: impl IntoIterator<Item = Vec<u8>>) -> bool {
        let pattern = AhoCorasick::new(needles).unwrap();
        fs::read_dir(&self.directory)
            .unwrap()
            .any(|file| pattern.is_match(&fs::read(file.unwrap().path()).unwrap()))
    }

    /// As bytes, in hexadecimal, in Base64 as PEM has it, and in Base64 again as a kubeconfig has it.
    pub fn shows_a_key(&self, least_keys: usize) -> bool {
        assert!(
            self.secrets.len() >= least_keys,
            "only {} keys",
            self.secrets.len()
        );
        assert!(
            self.holds([b"BEGIN CERTIFICATE".to_vec()]),
            "the recording is not readable"
        );
        let pieces = self
            .secrets
            .iter()
            .flat_map(|secret| [&secret[1..16], &secret[17..32]]);
        self.holds(pieces.flat_map(|piece| {
            let (digits, once) = (hex::encode(piece), in_base64(piece));
            let twice = Vec::from_iter(once.iter().flat_map(|text| in_base64(text)));
            [
                vec![piece.to_vec(), digits.to_uppercase().into(), digits.into()],
                once,
                twice,
            ]
            .concat()
        }))
    }
}

/// Wherever a group of three bytes may begin.
fn in_base64(bytes: &[u8]) -> Vec<Vec<u8>> {
    Vec::from_iter((0..3).map(|skip| {
        BASE64_STANDARD
            .encode(&bytes[skip..skip + (bytes.len() - skip) / 3 * 3])
            .into()
    }))
}

const KUBECONFIG: &str = r#"
kubeconfig "/etc/kubernetes/node.conf" { server = "https://api.example.com", client = issued.node }
"#;

fn no_key_passes_with(back_end: &str) {
    let lab = Lab::new();
    let hosts = ["m1", "m2", "w1"].map(|name| lab.light_host(name));
    let (project, mut recording) =
        Recording::of(Project::in_lab(&lab).with_args(&["--back-end", back_end]));
    project
        .copy("states/certificates")
        .file("inventory.ini", "[masters]\nm1\nm2\n[workers]\nw1\n");
    let example = fs::read_to_string(project.path("site.kst")).unwrap();
    let states = example.split_once("service \"").unwrap().0.to_owned() + KUBECONFIG;
    project.states(&states).settle("all");
    recording.note_keys(&hosts);
    assert!(!recording.shows_a_key(7), "in the first run");
    for command in [
        &["certs", "all"][..],
        &["certs", "renew", "all"],
        &["certs", "rotate-ca", "kubernetes", "all"],
    ] {
        project.kst(command).unwrap();
    }
    project.report(&["converge", "all", "--keys-stay"]).idle();
    recording.note_keys(&hosts);
    let [m1, m2, w1] = &hosts;
    m2.sh("rm /etc/kubernetes/ssl/ca.key");
    assert_has(
        project
            .report(&["plan", "m2", "--keys-stay"])
            .error("ca[kubernetes]"),
        &["would be copied here"],
    );
    project.converge("m2").ok();
    assert_eq!(
        m1.read("/etc/kubernetes/ssl/ca.key"),
        m2.read("/etc/kubernetes/ssl/ca.key")
    );
    w1.sh(
        "cd /etc/kubernetes; openssl verify -CAfile ssl/ca.crt ssl/node-w1.crt
        sed -n 's/ *client-key-data: //p' node.conf | base64 -d | cmp - ssl/node-w1.key",
    );
    assert!(!recording.shows_a_key(8));

    project.states(states + r#"file "/root/copy" { content = cert["kubernetes node"].key_pem }"#);
    assert_has(
        project
            .report(&["plan", "w1", "--keys-stay"])
            .error("file[/root/copy]"),
        &["--keys-stay"],
    );
    assert!(!recording.shows_a_key(8));
    project.converge("w1").ok();
    assert!(recording.shows_a_key(8), "the states have read one");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn no_key_passes_through_the_controller() {
    no_key_passes_with("agent");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn nor_does_one_with_the_shell_and_openssl() {
    no_key_passes_with("shell");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_without_the_agent_and_openssl_works_and_says_so() {
    let lab = Lab::new();
    let (host, project) = (
        lab.light_host("h"),
        Project::in_lab(&lab).with_args(&["--back-end", "shell"]),
    );
    host.sh("mv /usr/bin/openssl /root/");
    project.states(
        r#"ca "ca" { cert = "/pki/ca.crt", key = "/pki/ca.key" }
        cert "web" { ca = ca["ca"], cert = "/pki/web.crt", key = "/pki/web.key" }"#,
    );
    assert_has(
        project
            .report(&["converge", "h", "--keys-stay"])
            .error("ca[ca]"),
        &["OpenSSL 3", "--keys-stay"],
    );
    let first = project.kst(&["converge", "h"]);
    assert_has(&first.stderr, &["private keys pass through this machine"]);
    first.unwrap();
    project.converge("h").idle();
    host.sh("/root/openssl verify -CAfile /pki/ca.crt /pki/web.crt");
}
