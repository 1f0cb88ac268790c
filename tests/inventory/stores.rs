//! Secrets that other programs keep: files that the real SOPS has written, and `secret_from`.

use kst_testkit::lab::part;
use kst_testkit::{Project, assert_has};
use serde_json::{Value, json};

const DATA: &str = r#"# A comment
token: "canary {{ a }} ${b:c}"
é key: {port: 5432, ratio: 1.5, whole: 2.0, on: true, word: "yes", empty: "", none: null}
all:
  # Among the items
  - [one]
  - {name: two}
url_unencrypted: "http://{{ inventory_hostname }}"
more_unencrypted: [1, false, 0.25, "no"]
"#;

/// A project whose `group_vars/all.sops.FORMAT` is for two keys, of which it has the second.
fn project(format: &str, options: &str) -> Project {
    let project = Project::new();
    let (file, root) = (
        project.path(&format!("group_vars/all.sops.{format}")),
        project.root(),
    );
    project
        .file("group_vars/.keep", "")
        .file("plain.yaml", DATA);
    project.sh(&format!(
        "age-keygen -o other; age-keygen -o own
        {} --encrypt {options} --age $(age-keygen -y other),$(age-keygen -y own) --output-type {format} --output {} {}",
        part("sops").join("bin/sops").display(),
        file.display(),
        project.path("plain.yaml").display()
    ));
    project.states(format!(
        "file \"{}/out\" {{ content = to_json(vars) }}",
        root.display()
    ));
    project.with_env("SOPS_AGE_KEY_FILE", root.join("own").to_str().unwrap())
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_file_of_sops_has_its_values_and_they_are_secret() {
    for (format, options) in [
        ("yaml", ""),
        ("json", ""),
        ("yaml", "--mac-only-encrypted"),
        ("yaml", "--encrypted-regex ^token$"),
    ] {
        let project = project(format, options);
        let path = format!("group_vars/all.sops.{format}");
        let saved = std::fs::read_to_string(project.path(&path)).unwrap();
        project.file(&path, format!("\u{feff}{}", saved.replace('\n', "\r\n")));
        let shown = project.kst(&["converge", "local"]).unwrap()
            + &project.kst(&["vars", "local"]).unwrap();
        assert!(
            !shown.contains("canary") && shown.contains("http://local"),
            "{shown}"
        );
        let mut found: Value = serde_json::from_str(&project.sh("cat out")).unwrap();
        found.as_object_mut().unwrap().remove("root");
        let expected = json!({
            "token": "canary {{ a }} ${b:c}",
            "é key": { "port": 5432, "ratio": 1.5, "whole": 2, "on": true, "word": "yes", "empty": "", "none": null },
            "all": [["one"], { "name": "two" }],
            "url_unencrypted": "http://local",
            "more_unencrypted": [1, false, 0.25, "no"],
        });
        assert_eq!(found, expected, "{format} {options}");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_file_of_sops_that_was_changed_is_refused() {
    let project = project("yaml", "");
    let saved = std::fs::read_to_string(project.path("group_vars/all.sops.yaml")).unwrap();
    let token = saved.lines().find(|it| it.starts_with("token:")).unwrap();
    for (old, new) in [
        ("http://", "https://"),
        (token, ""),
        (token, "token: mine"),
        ("token:", "other:"),
        ("sops:", "added: 1\nsops:"),
        ("lastmodified: \"2", "lastmodified: \"1"),
    ] {
        project.file("group_vars/all.sops.yaml", saved.replacen(old, new, 1));
        assert_has(
            &project.refused(),
            &["changed without SOPS", "all.sops.yaml:"],
        );
    }
    project
        .file("group_vars/all.sops.yaml", saved)
        .sh("rm own; age-keygen -o own");
    assert_has(&project.refused(), &["none of the age identities"]);
}

#[test]
fn a_command_gives_its_secret_once_and_only_to_a_run() {
    let project = Project::new();
    let root = project.root().display().to_string();
    project
        .file(
            "inventory.ini",
            "a ansible_connection=local\nb ansible_connection=local\n",
        )
        .file("stored", "hunter2\n");
    project.states(format!(
        r#"fn password() -> Secret = secret_from(["sh", "-c", "echo once >>{root}/calls; cat stored"])
        file "{root}/${{host}}" {{ content = "${{password()}} ${{password()}}" }}
        if facts.os.family == "plan9" {{ file "/a" {{ content = secret_from(["false"]) }} }}"#
    ));
    project.kst(&["check"]).unwrap();
    assert!(
        !project
            .kst(&["converge", "all", "--jobs", "1"])
            .unwrap()
            .contains("hunter2")
    );
    assert_eq!(project.sh("cat calls a"), "once\nhunter2 hunter2");

    for (command, reason) in [
        (r#"["sh", "-c", "cat stored; exit 4"]"#, "status: 4"),
        (r#"["true"]"#, "printed nothing"),
        (r#"["no-such"]"#, "No such file"),
        (r#"["echo", secret("a")]"#, "holds a secret"),
        ("[]", "empty"),
    ] {
        let outcome = project
            .states(format!(
                "file \"/a\" {{ content = secret_from({command}) }}"
            ))
            .kst(&["plan", "a"]);
        assert_eq!(outcome.code, Some(2));
        assert_has(&outcome.stderr, &[reason, "site.kst:1:"]);
        assert!(!outcome.stderr.contains("hunter2"));
    }
}
