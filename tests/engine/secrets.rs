//! No secret reaches the output, in any format.

use kst_testkit::Project;

use crate::engine::{project, restate};

/// All that a plan in each format, and then a converge, print.
pub fn all_output(project: &Project) -> String {
    let runs = [
        ["plan", "text"],
        ["plan", "json"],
        ["plan", "jsonl"],
        ["converge", "text"],
    ];
    let outcomes =
        runs.map(|[command, format]| project.kst(&[command, "local", "--format", format]));
    assert!(
        outcomes
            .iter()
            .all(|outcome| matches!(outcome.code, Some(0 | 1))),
        "{outcomes:?}"
    );
    outcomes
        .map(|outcome| outcome.stdout + &outcome.stderr)
        .concat()
}

#[track_caller]
pub fn assert_hidden(output: &str) {
    assert!(
        !output.contains("canary") && output.contains("(secret"),
        "{output}"
    );
}

#[test]
fn a_file_with_a_secret_is_private_and_shows_no_diff_now_or_later() {
    let project = project(r#"file "${root}/f" { content = "password=${secret("canary-1")}\n" }"#);
    assert_hidden(&all_output(&project));
    assert_eq!(
        project.sh("stat -c %a f; cat f"),
        "600\npassword=canary-1\n"
    );
    restate(&project, r#"file "${root}/f" { content = "open\n" }"#);
    assert_hidden(&all_output(&project));
    restate(&project, r#"file "${root}/f" { content = "still open\n" }"#);
    assert!(all_output(&project).contains("-open\n"));
}

#[test]
fn a_secret_that_kst_only_found_in_place_is_remembered_too() {
    let project = project(r#"file "${root}/f" { content = secret("canary-1") }"#);
    project.sh("printf canary-1 > f; chmod 600 f");
    project.converge("local").idle();
    restate(
        &project,
        r#"line "x" { path = "${root}/f", line = "x", match = '^c.*' }"#,
    );
    assert_hidden(&all_output(&project));
}

#[test]
fn a_private_key_is_secret_without_being_declared_so() {
    let project = project(r#"file "${root}/key" { content = "gone\n" }"#);
    project.sh(
        "printf -- '-----BEGIN PRIVATE KEY-----\\ncanary\\n-----END PRIVATE KEY-----\\n' > key",
    );
    assert_hidden(&all_output(&project));
}

#[test]
fn what_a_program_says_of_a_secret_is_withheld() {
    let project = project(
        r#"
        let password = secret("canary-1")
        file "${root}/checked" { content = password, validate = ["sh", "-c", 'rev "$0" | rev >&2; false', "%s"] }
        exec "given" { shell = 'echo "$P"; false', env = { P = password }, always = true }
        file "${root}/kept" { content = password }
        exec "stumbles" { shell = "cat ${root}/kept; false", always = true }
        "#,
    );
    assert_hidden(&all_output(&project));
}

#[test]
fn what_is_read_back_from_a_secret_is_secret() {
    let project = project(
        r#"
        exec "derive" { shell = 'printf "canary-%s" "$(cat)"', stdin = secret("2"), always = true }
        file "${root}/derived" { content = exec["derive"].stdout }
        file "${root}/copy" { content = upper(read["${root}/derived"].content) }
        read "${root}/derived" { }
        "#,
    );
    let output = all_output(&project).replace("canary-%s", "");
    assert_hidden(&output.to_lowercase());
    assert_eq!(
        project.sh("stat -c %a derived copy; cat copy"),
        "600\n600\nCANARY-2"
    );
}

#[test]
fn stored_output_stays_secret_when_the_secret_leaves_the_states() {
    let exec = |env: &str| format!(r#"exec "print" {{ shell = 'echo "$P"', inputs = 1, {env} }}"#);
    let project = project(&exec(r#"env = { P = secret("canary-1") }"#));
    project.converge("local").ok();
    for name in ["out", "upgraded"] {
        restate(
            &project,
            &(exec("")
                + &format!("\nfile \"${{root}}/{name}\" {{ content = exec[\"print\"].stdout }}")),
        );
        assert_hidden(&all_output(&project));
        assert_eq!(
            project.sh(&format!("stat -c %a {name}; cat {name}")),
            "600\ncanary-1\n"
        );

        // As the first release wrote the record.
        project.sh(
            r#"grep -q '"secret"' ../state/exec/*; sed -i 's/,"secret":true//' ../state/exec/*"#,
        );
        restate(&project, &exec(r#"env = { P = secret("canary-1") }"#));
        project.converge("local").idle();
    }
}

#[test]
fn the_mark_of_a_secret_follows_the_real_file() {
    for (written, other) in [
        ("link", "real/f"),
        ("real/f", "link"),
        ("alias/f", "real/f"),
        ("link", "alias/f"),
    ] {
        let secret = format!(
            r#"file "${{root}}/{written}" {{ content = secret("canary-1\n"), mode = "0644" }}"#
        );
        let reader = format!(
            r#"read "${{root}}/{other}" {{ requires = [file["${{root}}/{written}"]] }}
               file "${{root}}/copy" {{ content = upper(read["${{root}}/{other}"].content) }}"#
        );
        let project = project(&format!("{secret}\n{reader}"));
        project.sh("mkdir real; : > real/f; ln -s real/f link; ln -s real alias");
        assert_hidden(&all_output(&project).to_lowercase());
        for (sort, path) in [("file", written), ("file", other), ("dir", "real")] {
            let adopted = project
                .kst(&[
                    "adopt",
                    "local",
                    sort,
                    project.root().join(path).to_str().unwrap(),
                ])
                .unwrap();
            assert!(
                adopted.contains("written a secret") && !adopted.contains("canary"),
                "{adopted}"
            );
        }
        for (content, is_shown) in [("open", false), ("still open", true)] {
            restate(
                &project,
                &format!(r#"file "${{root}}/{other}" {{ content = "{content}\n" }}"#),
            );
            let output = all_output(&project);
            assert!(
                !output.contains("canary") && output.contains("+still open") == is_shown,
                "{output}"
            );
        }
    }
}

#[test]
fn a_secret_that_a_rollback_brings_back_is_marked_again() {
    let project = project(r#"file "${root}/f" { content = secret("canary-1") }"#);
    project.converge("local").ok();
    restate(&project, r#"file "${root}/f" { content = "open" }"#);
    project.converge("local").ok();
    project.kst(&["rollback", "local"]).unwrap();
    assert_eq!(project.sh("cat f"), "canary-1");
    assert_hidden(&all_output(&project));
}

#[test]
fn a_conflict_does_not_name_a_secret_thing() {
    for states in [
        r#"for name in ["a", "b"] { keypair name { key = secret("/canary"), public = "/${name}.pub" } }"#,
        r#"for name in ["a", "b"] { label name { key = secret("canary"), value = name } }"#,
    ] {
        let errors = project(states).refused();
        assert!(
            errors.contains("both manage (secret)") && !errors.contains("canary"),
            "{errors}"
        );
    }
}

#[test]
fn a_secret_script_is_in_no_argument_list() {
    let project = project(
        r#"exec "look" {
             shell = ": ${secret("canary-1")}; cat /proc/$$/cmdline > seen; env >> seen"
             cwd = root, always = true
           }"#,
    );
    assert_hidden(&all_output(&project));
    let seen = project.sh("tr '\\0' ' ' < seen");
    assert!(
        seen.starts_with("sh -c") && !seen.contains("canary"),
        "{seen}"
    );
    restate(
        &project,
        r#"exec "look" { command = ["echo", secret("canary-1")], always = true }"#,
    );
    let errors = project.refused();
    assert!(
        errors.contains("process list") && !errors.contains("canary"),
        "{errors}"
    );
}
