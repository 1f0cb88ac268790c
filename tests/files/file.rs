//! `file` and `read`.

use crate::files::scene::Scene;

#[test]
fn a_plan_shows_a_mode_and_leaves_it() {
    let scene = Scene::local();
    scene.sh("printf x >f; chmod 600 f");
    let before = scene.snapshot();
    let plan = scene
        .states(r#"file "${r}/f" { content = "x", mode = "0644" }"#)
        .project
        .plan("local");
    assert_eq!(plan.attributes("file["), ["mode"]);
    assert_eq!(scene.snapshot(), before);
}

#[test]
fn a_symlink_stays_and_its_target_is_written() {
    let scene = Scene::local();
    scene.sh("echo old >f; chmod 604 f; ln -s f l");
    scene.settle(r#"file "${r}/l" { content = "new" }"#);
    scene.sh("test -L l; test $(cat f) = new; test $(mode f) = 604");
}

#[test]
fn replace_false_only_creates() {
    let scene = Scene::local();
    scene.sh("echo old >a");
    scene.settle(r#"for f in ["a", "new/b"] { file "${r}/${f}" { content = "new", replace = false, mode = "go=" } }"#);
    scene.sh("test $(cat a) = old; test $(mode a) = 600; test $(cat new/b) = new");
}

#[test]
fn a_failed_validation_leaves_the_old_file_and_no_other() {
    let scene = Scene::local();
    scene.sh("echo old >f");
    let validate = r#"validate = ["grep", "-q", "good", "%s"]"#;
    scene.fails(
        &format!(r#"file "${{r}}/f" {{ content = "bad", {validate} }}"#),
        "grep",
    );
    scene.fails(
        &format!(r#"line "x" {{ path = r + "/f", line = "bad", {validate} }}"#),
        "grep",
    );
    assert_eq!(scene.sh("ls -A; cat f"), "f\nold\n");
    scene.refuses(
        r#"file "/f" { validate = ["true"] }"#,
        "never names the candidate",
    );
}

#[test]
fn a_read_sees_what_the_run_writes() {
    let scene = Scene::local();
    let report = scene.settle(
        r#"file "${r}/b" { content = read["${r}/a"].content + read["${r}/none"].content }
           read "${r}/a" {}
           read "${r}/none" { default = "2" }
           file "${r}/a" { content = "1" }"#,
    );
    assert_eq!(
        (scene.sh("cat b").as_str(), report.changed().len()),
        ("12", 2)
    );
    scene.fails(r#"read "${r}/none" {}"#, "does not exist");
}

#[test]
fn a_secret_read_stays_secret() {
    let scene = Scene::local();
    scene.sh("echo canary >a");
    let output = scene.output(
        r#"read "${r}/a" { secret = true }
           file "${r}/b" { content = read["${r}/a"].content }"#,
    );
    assert!(!output.contains("canary"), "{output}");
    scene.sh("cmp a b; test $(mode b) = 600");
}
