//! In a long changed line, the changed words are marked and the rest is cut.

use kst_testkit::{Project, assert_has};

use super::{project, report};

/// The plan that takes a file from one text to the other, from its first hunk to its last.
fn diff(old: &str, new: &str) -> (Project, String) {
    let project = project(r#"file "${root}/f" { source = "new" }"#);
    project.file("new", new);
    std::fs::write(project.root().join("f"), old).unwrap();
    let plan = report(&project, &["plan", "local"]);
    let lines = plan
        .lines()
        .filter_map(|line| line.strip_prefix("        "));
    let shown = lines.map(|line| format!("{line}\n")).collect();
    (project, shown)
}

fn flags(count: usize) -> String {
    (0..count)
        .map(|number| format!("--flag{number}=on "))
        .collect()
}

#[test]
fn one_changed_word_is_marked_and_json_keeps_both_lines() {
    let old = flags(140) + "\n";
    let new = old.replace("flag70=on", "flag70=off");
    assert!(old.len() > 1700);
    let (project, shown) = diff(&old, &new);
    assert_eq!(
        shown,
        "@@ -1 +1 @@\n~…lag68=on --flag69=on --flag70=[-on-]{+off+} --flag71=on --flag72=on --fla…\n"
    );
    let plan = project.plan("local");
    assert_eq!(
        plan.resource("/f]")["changes"][0]["diff"],
        format!("@@ -1 +1 @@\n-{old}+{new}")
    );
}

#[test]
fn an_edited_line_is_found_among_others() {
    let (edited, other, context) = (flags(40), "é".repeat(2000), "ü ".repeat(500));
    let old = format!("{context}\nshort\n{other}\n{edited}");
    let edited = edited
        .replace("--flag0=on ", "")
        .replace("flag39=on ", "flag39=on \u{7}");
    let (_, shown) = diff(&old, &format!("{context}\nnew\nlines\n{edited}\n"));
    let signs: String = shown
        .lines()
        .filter_map(|line| line.chars().next())
        .collect();
    assert_eq!(signs, "@ --++~\\", "{shown}");
    assert_has(
        &shown,
        &[
            "é…(1600 characters)…é",
            "flag0=on ",
            "{+\\u{7}+}\n",
            "now ends with a newline",
        ],
    );
    assert!(shown.chars().count() < 900, "{shown}");
}

#[test]
fn huge_lines_give_short_reports() {
    let old = flags(15_000);
    let far_apart = old
        .replace("flag3=on", "flag3=off")
        .replace("flag14000=on", "flag14000=off");
    assert_has(
        &diff(&old, &far_apart).1,
        &["flag3=[-on-]{+off+}", "flag14000=[-on-]{+off+}"],
    );
    let many = old.replace("00=on", "00=off");
    assert_has(
        &diff(&old, &many).1,
        &["flag100=[-on-]{+off+}", "(and 137 more)"],
    );
    let reversed: String = old.split_inclusive(' ').rev().collect();
    assert!(diff(&old, &reversed).1.len() < 12_000);
}

#[test]
fn a_long_value_is_marked_too() {
    let target = "/some/where".repeat(30);
    let project = project(&format!(
        r#"link "${{root}}/l" {{ target = "{target}/new" }}"#
    ));
    project.sh(&format!("ln -s {target}/old l"));
    assert_has(
        &report(&project, &["plan", "local"]),
        &["target: …", "/where/[-old-]{+new+}\n"],
    );
}
