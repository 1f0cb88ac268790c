//! `link`.

use crate::files::scene::Scene;

#[test]
fn only_force_replaces_a_file_and_nothing_a_full_directory() {
    let scene = Scene::local();
    scene.sh("mkdir empty full; touch f full/f");
    scene.fails(r#"link "${r}/f" { target = "x" }"#, "force = true");
    scene.fails(
        r#"link "${r}/full" { target = "x", force = true }"#,
        "not empty",
    );
    assert!(
        scene
            .settle(r#"link "${r}/f" { ensure = "absent" }"#)
            .changed()
            .is_empty()
    );
    scene.settle(
        r#"for l in ["f", "empty"] { link "${r}/${l}" { target = "full", force = true } }"#,
    );
    scene.sh("test -L f; test -L empty; test -f full/f");
}

#[test]
fn a_plan_sees_through_a_link_that_it_would_make() {
    let scene = Scene::local();
    scene.sh("mkdir v1 v2; printf x >v2/f; ln -s v1 current");
    let report = scene.settle(
        r#"link "${r}/current" { target = "v2" }
           file "${r}/current/f" { content = "x" }"#,
    );
    assert_eq!(report.status("file["), "unchanged");
    assert_eq!(scene.paths(), "current v1 v2 v2/f");
}

#[test]
fn impossible_targets_are_refused() {
    let scene = Scene::local();
    scene.refuses(r#"link "/a/l" { target = "" }"#, "no link can have");
    scene.refuses(r#"link "/a/l" { target = "l" }"#, "point to itself");
}
