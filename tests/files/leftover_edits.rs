//! Pruning an edit removes only what kst made.

use std::fs;

use crate::files::scene::Scene;

const EDITS: &str = r#"project "p"
    line "brace" { path = r + "/conf", line = "}" }
    block "b" { path = r + "/conf", content = "one" }
    setting "json" { path = r + "/f.json", key = ["a"], value = { x = [1, "2"] } }
    setting "ini" { path = r + "/f.ini", key = ["s", "k"], value = 1 }
    setting "bare" { path = r + "/f.ini", key = ["s", "on"], bare = true }"#;

fn edited() -> Scene {
    let scene = Scene::local();
    scene.sh("echo '{' >conf");
    scene.settle(EDITS);
    scene
}

fn prune(scene: &Scene, states: &str) -> kst_testkit::Report {
    scene.states(&format!("project \"p\"\n{states}"));
    // The ledger must remember across a run that prunes nothing.
    scene.project.converge("local").ok();
    let plan = scene.project.report(&["plan", "local", "--prune"]).ok();
    let report = scene.project.report(&["converge", "local", "--prune"]).ok();
    plan.was_true_of(&report);
    report
}

#[test]
fn what_is_as_kst_made_it_goes() {
    let scene = edited();
    assert_eq!(prune(&scene, "").changed().len(), 5);
    assert_eq!(scene.sh("cat conf f.json f.ini"), "{\n{}\n[s]\n");
}

#[test]
fn what_has_changed_or_has_a_twin_stays_with_the_reason() {
    let scene = edited();
    scene.sh(r"sed -i 's/^one/one\ntwo/' conf; printf 'mine {\n}\n' >>conf; sed -i s/1/5/ f.json f.ini; sed -i 's/^on/on = 0/' f.ini");
    let before = scene.snapshot();
    let report = prune(&scene, "");
    assert_eq!(scene.snapshot(), before);
    assert!(
        report
            .resource("brace")
            .to_string()
            .contains("cannot tell which"),
        "{report}"
    );
    for key in ["block[b]", "setting[json]", "setting[ini]", "setting[bare]"] {
        assert!(
            report
                .resource(key)
                .to_string()
                .contains("has changed since"),
            "{report}"
        );
    }
}

#[test]
fn what_a_declared_edit_of_another_kind_needs_stays() {
    let scene = edited();
    let report = prune(
        &scene,
        r#"line "k" { path = r + "/f.ini", line = "k = 1" }"#,
    );
    assert!(
        report
            .resource("setting[ini]")
            .to_string()
            .contains("still declared"),
        "{report}"
    );
    assert_eq!(scene.sh("cat f.ini"), "[s]\nk = 1\n");
}

/// The first release forgot a declaration as soon as a run no longer had it.
#[test]
fn without_a_record_of_its_content_only_a_line_goes() {
    let scene = edited();
    scene
        .states(r#"project "p""#)
        .project
        .converge("local")
        .ok();
    let ledger = fs::read_dir(scene.project.state_dir().join("ledger"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let text = fs::read_to_string(ledger.join("things.json")).unwrap();
    assert!(text.contains("\"stated\""), "{text}");
    fs::write(
        ledger.join("things.json"),
        text.replace("\"stated\"", "\"unread\""),
    )
    .unwrap();
    let report = prune(&scene, "");
    assert_eq!(report.changed(), ["line[brace]"]);
    assert!(
        report
            .resource("block[b]")
            .to_string()
            .contains("no record"),
        "{report}"
    );
}
