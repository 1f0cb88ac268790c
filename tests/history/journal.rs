//! What `kst history` tells.

use kst_testkit::Project;
use serde_json::json;

use crate::history::{converge, history, restate, run_of};

#[test]
fn a_run_is_on_record_with_who_when_and_which_commit() {
    let project = Project::new().with_env("USER", "ann");
    let git = |words: &str| {
        project.sh(&format!(
            "git -C ../project -c user.name=a -c user.email=a@b {words}"
        ))
    };
    restate(&project, r#"file "${root}/motd" { content = "one\n" }"#);
    _ = ["init -q", "add .", "commit -qm states"].map(git);
    let first = project.converge("local").ok();
    let second = converge(
        &project,
        r#"file "${root}/motd" { content = "one\n", mode = "0600" }"#,
    );
    project.converge("local").idle();

    let runs = history(&project, "local");
    assert_eq!(
        runs.iter().map(|run| &run["id"]).collect::<Vec<_>>(),
        [&run_of(&second), &run_of(&first)]
    );
    assert_eq!(
        (&runs[0]["modified"], &runs[1]["modified"]),
        (&json!(true), &json!(false))
    );
    assert_eq!(runs[1]["commit"], git("rev-parse HEAD").trim());
    assert_eq!(runs[0]["project"], "shop");
    assert!(runs[0]["by"].as_str().unwrap().starts_with("ann@"));
    let age = project.sh(&format!(
        "echo $(($(date +%s) - $(date -d {} +%s)))",
        runs[0]["started"]
    ));
    assert!((0..600).contains(&age.trim().parse().unwrap()), "{age}");
    let changes = json!([{ "attribute": "mode", "from": "0644", "to": "0600", "cause": "states" }]);
    assert_eq!(runs[0]["resources"][0]["changes"], changes);

    let brief = project.kst(&["history", "local"]).unwrap();
    assert!(
        brief.contains("with local edits") && brief.contains("/motd]: mode\n"),
        "{brief}"
    );
    let whole = project
        .kst(&["history", "local", "--run", &run_of(&second)])
        .unwrap();
    assert!(
        whole.contains("mode: 0644 → 0600 (states)") && !whole.contains(&run_of(&first)),
        "{whole}"
    );
    assert_eq!(
        project.kst(&["history", "local", "--run", "00000000"]).code,
        Some(2)
    );
}

#[test]
fn only_what_happened_is_on_record() {
    let project = Project::new();
    let refused = r#"file "${root}/b" { content = "x", validate = ["false", "%s"] }"#;
    restate(&project, refused).plan("local").ok();
    assert!(!project.state_dir().exists(), "a plan writes nothing");
    assert_eq!(project.converge("local").code, 1);
    let nothing = format!(
        "local: no run is on record in {}\n",
        project.state_dir().display()
    );
    assert_eq!(project.kst(&["history", "local"]).unwrap(), nothing);

    let dependent = r#"file "${root}/c" { requires = [file["${root}/b"]] }"#;
    restate(
        &project,
        &format!("file \"${{root}}/a\" {{}}\n{refused}\n{dependent}"),
    )
    .converge("local");
    let run = &history(&project, "local")[0];
    assert_eq!(run["status"], "failed");
    let [only] = run["resources"].as_array().unwrap().as_slice() else {
        panic!("{run}")
    };
    assert!(only["name"].as_str().unwrap().ends_with("/a"));

    restate(&project, r#"file "${root}/d" {}"#)
        .report(&["converge", "local", "--no-history"])
        .ok();
    assert!(project.root().join("d").exists());
    assert_eq!(history(&project, "local").len(), 1);
}

#[test]
fn the_journal_is_private_and_keeps_the_last_hundred_runs() {
    let project = Project::new();
    converge(&project, r#"file "${root}/a" { content = "1" }"#);
    let in_journal = |script: &str| project.sh(&format!("cd ../state/journal; {script}"));
    in_journal("for n in $(seq 2 104); do cp -a 000001-* $(printf '%06d-%08x' $n $n); done");
    in_journal(r#"echo '{"version": 99}' >000002-00000002/begin.json"#);
    converge(&project, r#"file "${root}/a" { content = "2" }"#);
    assert_eq!(
        in_journal("ls | wc -l; ls | head -2"),
        "101\n000002-00000002\n000006-00000006\n"
    );
    assert_eq!(
        project.sh("find ../state -type f -perm /077; stat -c %a ../state ../state/journal"),
        "700\n700\n"
    );
}

#[test]
fn old_runs_go_when_their_copies_take_too_much_room() {
    let project = Project::new();
    for content in ["1", "2", "3", "4"] {
        converge(
            &project,
            &format!(r#"file "${{root}}/a" {{ content = "{content}" }}"#),
        );
        project.sh("cd ../state/journal; truncate -s 200M $(ls | tail -1)/sparse");
    }
    assert_eq!(
        project.sh("ls ../state/journal | cut -c6 | paste -s"),
        "2\t3\t4\n"
    );
}
