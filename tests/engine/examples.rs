//! What the README and the manual's pages on fleets and software show.

use std::process::Command;

use kst_testkit::{Outcome, Project, binary, repository};

/// The code blocks of a page that are in this language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(String::from).collect()
}

#[test]
fn the_readmes_first_command_works_and_stays_below_target() {
    let project = Project::new();
    project.sh(&format!("cp -r '{}' states", repository().join("states").display()));
    let command = blocks("README.md", "sh").remove(0).replace("cargo run --", &format!("'{}'", binary().display()));
    let home = project.scratch().join("home");
    let run = || {
        Outcome::of(Command::new("sh").args(["-c", &command]).current_dir(project.root()).env("HOME", &home), b"")
            .unwrap()
    };
    assert!(run().ends_with("local: 5 changed\n"));
    assert_eq!(run(), "local: 0 changed, 5 unchanged\n");
    project.sh(
        "cd target/hello; openssl verify -x509_strict -CAfile pki/ca.crt pki/admin.crt; grep -q 'valid until 2' motd",
    );
    assert_eq!(project.sh("ls -A . ../home target | xargs"), ".: states target ../home: target: hello\n");
}

#[test]
fn the_examples_pass_check() {
    for page in ["README.md", "docs/fleets.md", "docs/software.md"] {
        let project = Project::new();
        project.file("inventory.ini", "[masters]\nm\n[workers]\nw\n").file("keys/ann.pub", "ssh-ed25519 AAAAC3 ann");
        project.file("files/vendor.asc", "-----BEGIN PGP PUBLIC KEY BLOCK-----");
        let states = blocks(page, "kst").concat();
        assert!(!states.is_empty());
        project.states(states + "file \"/etc/etcd.yaml\" {}\nfile \"/etc/indexer.conf\" {}").kst(&["check"]).unwrap();
    }
}
