//! Edits of one file that undo each other, and many that do not.

use crate::files::scene::Scene;

/// Asserts that a plan and a converge refuse `one` and `two` in either order, and that nothing is written.
#[track_caller]
fn assert_rivals(scene: &Scene, one: &str, two: &str) {
    let before = scene.snapshot();
    for (first, second) in [(one, two), (two, one)] {
        scene.states(&format!("{first}\n{second}"));
        for report in [scene.project.plan("local"), scene.project.converge("local")] {
            let names_both = |key: &String| {
                ["one", "two", "undo each other"]
                    .iter()
                    .all(|it| report.error(key).contains(it))
            };
            assert!(
                report.code == 1 && report.having("failed").iter().any(names_both),
                "{first}\n{second}\n{report}"
            );
            assert_eq!(scene.snapshot(), before);
        }
    }
}

#[test]
fn any_two_edits_that_undo_each_other_are_refused_before_the_file_is_written() {
    let scene = Scene::local();
    scene.sh(
        r"printf '[s]\nk = 0\n' >f.ini; echo 'a: {b: 0}' >f.yml; ln -s f.ini l.ini; ln -s . alias",
    );
    let edit = |kind: &str, name: &str, file: &str, rest: &str| {
        format!(r#"{kind} "{name}" {{ path = r + "/{file}", {rest} }}"#)
    };
    let (port, set_k) = (r#"line = "Port 22""#, r#"key = ["s", "k"], value = 1"#);
    for ((kind, file, rest), (other_kind, other_file, other_rest)) in [
        (
            ("line", "f.ini", port),
            ("line", "f.ini", r#"match = '^Port', ensure = "absent""#),
        ),
        (
            ("line", "f.ini", port),
            ("line", "l.ini", r#"line = "Port 22", ensure = "absent""#),
        ),
        (
            ("line", "f.ini", r#"line = "k = 1", match = '^k'"#),
            ("line", "f.ini", r#"line = "k = 2", match = '^k '"#),
        ),
        (
            ("line", "f.ini", port),
            (
                "line",
                "f.ini",
                r#"line = "Port 23", match = '^Port', only = true"#,
            ),
        ),
        (
            ("block", "f.ini", r#"content = "x""#),
            ("line", "f.ini", r#"match = '^x', ensure = "absent""#),
        ),
        (
            ("block", "f.ini", r#"content = "x""#),
            ("line", "f.ini", r#"match = 'END', ensure = "absent""#),
        ),
        (
            ("block", "f.ini", r#"content = "k = 2""#),
            ("setting", "alias/f.ini", set_k),
        ),
        (
            ("line", "f.ini", r#"line = "k = 0""#),
            ("setting", "f.ini", set_k),
        ),
        (
            ("setting", "f.ini", set_k),
            ("setting", "l.ini", r#"key = ["s", "k"], value = 2"#),
        ),
        (
            ("setting", "f.yml", r#"key = ["a", "c"], value = 1"#),
            ("setting", "alias/f.yml", r#"key = ["a"], value = 1"#),
        ),
    ] {
        assert_rivals(
            &scene,
            &edit(kind, "one", file, rest),
            &edit(other_kind, "two", other_file, other_rest),
        );
    }
}

#[test]
fn a_shared_kubeconfig_is_an_editor_too() {
    let scene = Scene::local();
    scene.sh("ln -s one two");
    let kubeconfig = |file: &str, user: &str| {
        format!(
            r#"kubeconfig "${{r}}/{file}" {{ server = "https://a", user = "{user}", exclusive = false, current = true }}"#
        )
    };
    scene.settle(&kubeconfig("one", "first"));
    assert_rivals(&scene, &kubeconfig("one", "a"), &kubeconfig("two", "b"));
    let setting = r#"setting "two" { path = r + "/one", format = "yaml", key = ["current-context"], value = "other" }"#;
    assert_rivals(&scene, &kubeconfig("one", "a"), setting);
    scene.settle(&format!(
        "{}\n{}",
        kubeconfig("one", "a"),
        setting.replace("current-context", "note")
    ));
}

#[test]
fn rivals_are_found_through_a_link_or_in_a_file_that_the_run_has_yet_to_make() {
    let scene = Scene::local();
    scene.sh("touch f");
    let rivals = |one: &str, two: &str| {
        format!(
            r#"line "one" {{ path = r + "/{one}", line = "Port 22" }}
               line "two" {{ path = r + "/{two}", match = '^Port', ensure = "absent" }}
               line "other" {{ path = r + "/{one}", line = "x" }}"#
        )
    };
    for (maker, one, two) in [
        (r#"link "${r}/l" { target = "." }"#, "f", "l/f"),
        (
            r#"exec "x" { command = ["touch", r + "/g"], creates = r + "/g" }"#,
            "g",
            "g",
        ),
    ] {
        scene.states(&format!("{maker}\n{}", rivals(one, two)));
        for report in [scene.project.plan("local"), scene.project.converge("local")] {
            assert!(
                report
                    .error("line[one]")
                    .contains("line[one] and line[two] undo each other"),
                "{report}"
            );
            assert!(
                report.error("line[other]").contains("is not edited"),
                "{report}"
            );
        }
        assert_eq!(scene.sh(&format!("cat {one}")), "");
    }
}

#[test]
fn edits_that_are_at_odds_only_in_an_empty_file_wait_for_the_real_one() {
    let scene = Scene::local();
    scene.settle(
        r#"exec "x" { shell = "echo list: >${r}/f.yml", creates = r + "/f.yml" }
           setting "a" { path = r + "/f.yml", key = ["a"], value = 1 }
           line "item" { path = r + "/f.yml", line = "  - item", after = '^list:' }"#,
    );
    assert_eq!(scene.sh("cat f.yml"), "list:\n  - item\na: 1\n");
}

#[test]
fn edits_that_overlap_but_agree_converge() {
    let scene = Scene::local();
    scene.sh(r"printf '[s]\nk = 0\nPort 80\n' >f.ini; ln -s f.ini l.ini");
    scene.settle(
        r#"setting "k" { path = r + "/f.ini", key = ["s", "k"], value = 1 }
           line "same" { path = r + "/l.ini", line = "k = 1" }
           line "new" { path = r + "/f.ini", line = "Port 22", match = '^Port' }
           line "old" { path = r + "/f.ini", line = "Port 80" }
           line "off" { path = r + "/f.ini", match = '.', ensure = "absent", when = false }"#,
    );
    assert_eq!(scene.sh("cat f.ini"), "[s]\nk = 1\nPort 22\nPort 80\n");
}

#[test]
fn many_edits_make_one_write_and_each_shows_its_own_lines() {
    let scene = Scene::local();
    scene.sh("(echo '[s]'; seq -f 'k%g = old' 0 19) >f.ini");
    let states = r#"let check = ["sh", "-c", 'echo >>"$0"', r + "/writes", "%s"]
        for i in range(0, 40) {
          setting "s${i}" { path = r + "/f.ini", key = ["s", "k${i}"], value = i, validate = check }
          line "l${i}" { path = r + "/f.ini", line = "; ${i}", validate = check }
        }
        line "twin" { path = r + "/f.ini", line = "; 7", validate = check }
        exec "react" { command = ["true"], run_on = [line["l${i}"] for i in range(1, 40)] }"#;
    let report = scene.settle(states);
    assert_eq!(
        (report.changed().len(), report.status("twin")),
        (81, "unchanged")
    );
    assert_eq!(
        report.resource("setting[s9]")["changes"][0]["diff"],
        "@@ -11 +11 @@\n-k9 = old\n+k9 = 9\n"
    );
    assert_eq!(
        scene.sh("wc -l <writes; grep -c '^k.* = [0-9]' f.ini; grep -c '^;' f.ini"),
        "1\n40\n40\n"
    );
}

#[test]
fn many_edits_of_a_file_with_a_secret_show_no_lines() {
    let scene = Scene::local();
    scene.sh("seq -f 'k%g = canary' 0 19 >f");
    let output = scene.output(
        r#"for i in range(0, 20) { line "${i}" { path = r + "/f", match = "^k${i} ", line = "k${i} = 1" } }
           line "secret" { path = r + "/f", line = secret("password") }"#,
    );
    assert!(
        !output.contains("canary") && !output.contains("password"),
        "{output}"
    );
    assert_eq!(scene.sh("grep -c ' = 1' f"), "20\n");
}
