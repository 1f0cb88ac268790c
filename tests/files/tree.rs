//! `tree`.

use crate::files::scene::Scene;

#[test]
fn only_what_differs_is_written_and_the_plan_shows_it() {
    let scene = Scene::local();
    scene.prepare("mkdir -p t/s; echo old >t/a; echo b >t/s/b");
    let states = r#"tree "${r}/d" { source = "t", mode = "0640", dir_mode = "0750" }"#;
    scene.settle(states);
    assert_eq!(scene.sh("stat -c %a d d/s d/a | xargs"), "750 750 640\n");
    let untouched = scene.sh("stat -c '%i %z' d/s/b");
    scene.prepare("echo new >t/a");
    let output = scene.output(states);
    assert!(
        output.contains("-old") && output.contains("+new"),
        "{output}"
    );
    assert_eq!(scene.sh("stat -c '%i %z' d/s/b"), untouched);
}

#[test]
fn other_files_stay_unless_purged() {
    let scene = Scene::local();
    scene.prepare("mkdir t; touch t/a t/b");
    scene.settle(r#"tree "${r}/d" { source = "t" }"#);
    scene.prepare("rm t/b");
    scene.sh("touch d/foreign");
    assert!(
        scene
            .settle(r#"tree "${r}/d" { source = "t" }"#)
            .changed()
            .is_empty()
    );
    scene.settle(r#"tree "${r}/d" { ensure = "absent" }"#);
    assert_eq!(scene.paths(), "d d/foreign");
    scene.settle(
        r#"tree "${r}/d" { source = "t", purge = true }
           file "${r}/d/s/own" {}"#,
    );
    assert_eq!(scene.paths(), "d d/a d/s d/s/own");
}

#[test]
fn other_resources_have_the_last_word_on_their_paths() {
    let scene = Scene::local();
    scene
        .prepare("mkdir -p t/s; for f in replaced edited unwanted s/f; do echo source >t/$f; done");
    scene.settle(
        r#"tree "${r}/d" { source = "t" }
           file "${r}/d/replaced" { content = "own\n" }
           file "${r}/d/unwanted" { ensure = "absent" }
           line "x" { path = r + "/d/edited", line = "more" }
           dir "${r}/d/s" { mode = "0700" }"#,
    );
    assert_eq!(
        scene.sh("cd d; ls | xargs; cat replaced edited s/f | xargs; mode s"),
        "edited replaced s\nown source more source\n700\n"
    );
}

#[test]
fn no_symlink_on_the_host_is_followed() {
    let scene = Scene::local();
    scene.prepare("mkdir -p t/s; echo new >t/s/f; echo new >t/a");
    scene.sh("mkdir d out; echo old >out/f; ln -s ../out d/s; ln -s ../out/f d/a");
    scene.fails(r#"tree "${r}/d" { source = "t" }"#, "is a symlink");
    scene.settle(r#"tree "${r}/d" { source = "t", purge = true }"#);
    assert_eq!(scene.sh("cat out/f d/s/f d/a | xargs"), "old new new\n");
}

#[test]
fn a_large_tree_gives_a_short_report() {
    let scene = Scene::local();
    scene.prepare("mkdir t; cd t; seq 1100 | xargs touch");
    let states = r#"tree "${r}/d" { source = "t" }"#;
    assert_eq!(scene.settle(states).attributes("tree[").len(), 52);
    scene.sh("echo x >d/7");
    assert_eq!(scene.settle(states).attributes("tree["), ["content"]);
}

#[test]
fn a_record_from_a_newer_kst_is_refused_untouched() {
    let scene = Scene::local();
    scene.prepare("mkdir t; touch t/a");
    scene.settle(r#"tree "${r}/d" { source = "t" }"#);
    scene.sh(r#"test $(mode ../state/tree/*) = 600; sed -i 's/"version":1/"version":2/' ../state/tree/*"#);
    scene.fails(r#"tree "${r}/d" { ensure = "absent" }"#, "newer kst");
    assert_eq!(scene.paths(), "d d/a");
}
