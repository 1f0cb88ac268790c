//! `line`, `block` and `setting` as resources.

use crate::files::scene::Scene;

#[test]
fn a_line_that_no_longer_fits_its_pattern_is_written_once() {
    let scene = Scene::local();
    scene.sh("echo old >f");
    scene.settle(r#"line "x" { path = r + "/f", match = '^old$', line = "new" }"#);
    assert_eq!(scene.sh("cat f"), "new\n");
}

#[test]
fn a_crlf_file_stays_one() {
    let scene = Scene::local();
    scene.sh(r"printf 'a\r\nb\r\n' >f");
    scene.settle(r#"line "x" { path = r + "/f", after = '^a$', line = "x" }"#);
    assert_eq!(scene.sh("cat f"), "a\r\nx\r\nb\r\n");
}

#[test]
fn an_edit_goes_through_a_symlink_and_an_idle_one_writes_nothing() {
    let scene = Scene::local();
    scene.sh("echo a >f; ln -s f l");
    let before = scene.snapshot();
    scene.settle(r#"line "x" { path = r + "/l", match = 'none', ensure = "absent" }"#);
    assert_eq!(scene.snapshot(), before);
    scene.settle(r#"line "x" { path = r + "/l", line = "b" }"#);
    assert_eq!(scene.sh("readlink l; cat f"), "f\na\nb\n");
}

#[test]
fn several_edits_make_one_write() {
    let scene = Scene::local();
    // The validation counts the writes, and accepts only the last text.
    let report = scene.settle(
        r#"let check = ["sh", "-c", 'echo >>"$0"; grep -q END "$1"', r + "/writes", "%s"]
           line "a" { path = r + "/f", line = "[s]", create = true, validate = check }
           setting "b" { path = r + "/f", format = "ini", key = ["s", "k"], value = 1, validate = check }
           block "c" { path = r + "/f", content = "j = 2", validate = check }"#,
    );
    assert_eq!(report.changed().len(), 3);
    assert_eq!(
        scene.sh("wc -l <writes; cat f"),
        "1\n[s]\nk = 1\n# BEGIN c\nj = 2\n# END c\n"
    );
}

#[test]
fn a_missing_file_is_created_only_on_request() {
    let scene = Scene::local();
    scene.fails(
        r#"line "x" { path = r + "/f", line = "x" }"#,
        "create = true",
    );
    scene.settle(r#"setting "x" { path = r + "/f.json", key = ["a"], ensure = "absent" }"#);
    assert_eq!(scene.paths(), "");
    scene.settle(r#"setting "x" { path = r + "/f.yml", key = ["a", "b"], value = secret("s") }"#);
    assert_eq!(scene.sh("mode f.yml; cat f.yml"), "600\na:\n  b: s\n");
}

#[test]
fn a_broken_file_is_left_alone() {
    let scene = Scene::local();
    scene.sh("echo '{ canary' >f.json");
    let report = scene.fails(
        r#"setting "x" { path = r + "/f.json", key = ["a"], value = 1 }"#,
        "not valid JSON: line 1",
    );
    assert!(!report.stdout.contains("canary"));
    assert_eq!(scene.sh("cat f.json"), "{ canary\n");
}

#[test]
fn a_secret_line_is_in_no_diff_then_or_later() {
    let scene = Scene::local();
    scene.sh(r"printf 'key=canary-0\nnext=1\n' >f; echo old >plain");
    let mut output = scene.output(
        r#"line "key" { path = r + "/f", match = '^key=', line = secret("key=canary-1") }"#,
    );
    output +=
        &scene.output(r#"line "next" { path = r + "/f", match = '^next=', line = "next=2" }"#);
    assert!(!output.contains("canary"), "{output}");
    assert_eq!(scene.sh("cat f"), "key=canary-1\nnext=2\n");
    assert!(
        scene
            .output(r#"line "x" { path = r + "/plain", match = '.', line = "new" }"#)
            .contains("-old")
    );
}

#[test]
fn mistakes_are_found_without_a_host() {
    let scene = Scene::local();
    for (states, reason) in [
        (r#"line "x" { path = "/f", line = "a\nb" }"#, "line break"),
        (
            r#"line "x" { path = "/f", line = "a", match = '(' }"#,
            "not a regular expression",
        ),
        (
            r#"line "x" { path = "/f", ensure = "absent" }"#,
            "which lines",
        ),
        (
            r#"line "x" { path = "/f", line = "a", only = true }"#,
            "add `match`",
        ),
        (
            r#"line "x" { path = "/f", line = "a", match = "a", after = ".", only = true }"#,
            "its own region",
        ),
        (
            r#"for v in ["1", "2"] { line "${v}" { path = "/f", match = '^k', line = "k" + v } }"#,
            "both manage",
        ),
        (
            r#"for e in ["present", "absent"] { line "${e}" { path = "/f", line = "k", ensure = e } }"#,
            "both manage",
        ),
        (
            r##"block "x" { path = "/f", content = "# END x" }"##,
            "own marker",
        ),
        (
            r#"setting "x" { path = "/f", key = ["a"], value = 1 }"#,
            "format",
        ),
        (
            r#"setting "x" { path = "/f.json", key = [], value = 1 }"#,
            "at least one segment",
        ),
        (
            r#"setting "x" { path = "/f.ini", key = ["a", "b"], value = "1\n[c]" }"#,
            "INI cannot hold",
        ),
        (
            r#"setting "x" { path = "/f.toml", key = ["a"], value = [null] }"#,
            "no null",
        ),
        (
            r#"for k in [["a"], ["a", "b"]] { setting "${length(k)}" { path = "/f.json", key = k, value = {} } }"#,
            "both manage",
        ),
    ] {
        scene.refuses(states, reason);
    }
}

#[test]
fn another_line_that_fits_and_is_no_comment_is_a_warning() {
    let scene = Scene::local();
    let states = r#"line "x" { path = r + "/f", match = '^#?Port', line = "Port 2" }"#;
    scene.sh(r"printf 'Port 1\n#Port 0\n' >f");
    for _ in ["changed", "unchanged"] {
        let report = scene.states(states).project.converge("local");
        assert!(
            report.resource("x")["warnings"]
                .to_string()
                .contains("line 1 also fits `match`"),
            "{report}"
        );
    }
    assert_eq!(scene.sh("cat f"), "Port 1\nPort 2\n");
    scene.sh(r"printf '#Port 0\nPort 1\n' >f");
    assert!(!scene.output(states).contains("also fits"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_manuals_example_keeps_root_out() {
    let manual = include_str!("../../docs/guides/files.md");
    let example = &manual[manual.find("line \"no root login\"").unwrap()..];
    let example = example[..example.find("\n}\n").unwrap() + 2]
        .replace("\"/etc/ssh/sshd_config\"", "r + \"/config\"");
    let scene = Scene::remote(None);
    for config in [
        r"PermitRootLogin yes\n#PermitRootLogin prohibit-password\n",
        r"  permitrootlogin=yes\nPermitRootLogin no\n",
        r"match User nobody\n  PermitRootLogin no\nPermitRootLogin no\n",
    ] {
        scene.sh(&format!("printf '{config}' >config"));
        scene.settle(&example);
        assert_eq!(
            scene.sh("/usr/sbin/sshd -T -f config -C user=root | grep permitrootlogin"),
            "permitrootlogin no\n"
        );
    }
}
