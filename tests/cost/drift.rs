//! Content is compared, never sizes and times.

use std::fs;
use std::time::Duration;

use kst_testkit::Project;
use kst_testkit::lab::Lab;

/// Changes the first byte of each file in place, and puts its times back.
const SPOIL: &str = r#"spoil() {
    for file; do
        before=$(stat -c '%i %s %y' "$file"); touch -r "$file" "$file.times"
        printf X | dd of="$file" conv=notrunc status=none
        touch -r "$file.times" "$file"; rm "$file.times"
        [ "$(stat -c '%i %s %y' "$file")" = "$before" ]
    done
}"#;

const STATES: &str = r#"
    file "${vars.root}/text" { content = "text\n" }
    file "${vars.root}/large" { source = "large" }
    tree "${vars.root}/tree" { source = "tree" }
"#;

fn add_sources(project: &Project) {
    let large = vec![b'a'; 1 << 20];
    project
        .states(STATES)
        .file("large", &large)
        .file("tree/large", &large)
        .file("tree/small", "small\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn drift_that_keeps_size_and_time_is_repaired() {
    let lab = Lab::new();
    let host = lab.light_host("web1");
    for back_end in ["agent", "shell"] {
        let project =
            Project::in_lab(&lab).with_args(&["--set", "root=/srv", "--back-end", back_end]);
        add_sources(&project);
        project.converge("web1").ok();
        project.converge("web1").idle();
        host.sh(&format!(
            "{SPOIL}; cd /srv; spoil text large tree/large tree/small"
        ));
        assert_eq!(
            project.converge("web1").ok().changed().len(),
            3,
            "{back_end}"
        );
        assert_eq!(
            host.sh("cd /srv; head -qc 1 text large tree/large tree/small"),
            "taas",
            "{back_end}"
        );
    }
}

#[test]
fn a_remembered_digest_ends_with_any_change_to_its_source() {
    let project = Project::new();
    let entries = || {
        fs::read_dir(project.scratch().join("home/.cache/kst/digests-1"))
            .unwrap()
            .flatten()
    };
    add_sources(&project);
    project.converge("local").ok();
    // Only a file that has been left alone for two seconds is remembered.
    std::thread::sleep(Duration::from_millis(2100));
    project.converge("local").idle();
    assert_eq!(
        entries().count(),
        2,
        "the large files, and not the small one"
    );

    project.sh(&format!("{SPOIL}; cd ../project; spoil large tree/large"));
    assert_eq!(project.converge("local").ok().changed().len(), 2);
    assert_eq!(project.sh("head -qc 1 large tree/large"), "XX");

    entries().for_each(|entry| fs::write(entry.path(), b"\xff damaged").unwrap());
    project.converge("local").idle();
}
