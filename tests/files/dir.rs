//! `dir`.

use crate::files::scene::Scene;

#[test]
fn recursion_follows_no_symlink() {
    let scene = Scene::local();
    scene.sh("mkdir -p d/s out; touch d/s/f file out/f; ln -s ../file d/l; ln -s ../out d/m; ln -s nowhere d/dangling");
    scene.settle(r#"dir "${r}/d" { recurse = true, mode = "0700" }"#);
    assert_eq!(
        scene.sh("stat -c %a d d/s d/s/f file out out/f | xargs"),
        "700 700 700 644 755 644\n"
    );
}

#[test]
fn recursion_leaves_what_others_manage() {
    let scene = Scene::local();
    scene.sh("mkdir -p d/s; touch d/s/plain d/s/run; chmod 755 d/s/run");
    scene.settle(
        r#"dir "${r}/d" { recurse = true, mode = "u=rwX,go=" }
           file "${r}/d/s/own" { mode = "0644" }"#,
    );
    assert_eq!(
        scene.sh("stat -c %a d/s d/s/plain d/s/run d/s/own | xargs"),
        "700 600 700 644\n"
    );
}

#[test]
fn recursion_covers_the_parents_that_another_resource_needs() {
    let scene = Scene::local();
    scene.settle(
        r#"dir "${r}/d" { recurse = true, mode = "0700" }
           file "${r}/d/a/b/f" {}
           file "${r}/d/none/f" { ensure = "absent" }"#,
    );
    assert_eq!(
        scene.sh("stat -c %a d/a d/a/b d/a/b/f | xargs; ls d"),
        "700 700 644\na\n"
    );
}

#[test]
fn purge_keeps_only_what_is_managed() {
    let scene = Scene::local();
    scene.sh("mkdir -p d/s d/own d/junk out; touch d/s/junk d/own/f d/edited d/junk/f out/f; ln -s ../out d/l");
    scene.settle(
        r#"dir "${r}/d" { purge = true }
           dir "${r}/d/own" {}
           file "${r}/d/s/f" {}
           line "x" { path = r + "/d/edited", line = "x" }"#,
    );
    assert_eq!(
        scene.paths(),
        "d d/edited d/own d/own/f d/s d/s/f out out/f"
    );
}

#[test]
fn only_force_removes_a_directory_with_files() {
    let scene = Scene::local();
    scene.sh("mkdir d out; touch d/f out/f; ln -s ../out d/l; ln -s out l");
    scene.fails(r#"dir "${r}/d" { ensure = "absent" }"#, "force = true");
    scene.settle(
        r#"for d in ["d", "l"] { dir "${r}/${d}" { ensure = "absent", force = true } }
           line "x" { path = r + "/d/f", line = "x", ensure = "absent" }"#,
    );
    assert_eq!(scene.paths(), "out out/f");
}

#[test]
fn an_absent_directory_waits_for_its_absent_files() {
    let scene = Scene::local();
    scene.sh("mkdir d; touch d/f");
    scene.settle(
        r#"dir "${r}/d" { ensure = "absent" }
           file "${r}/d/f" { ensure = "absent" }"#,
    );
    assert_eq!(scene.paths(), "");
}

#[test]
fn a_file_in_the_way_stays() {
    let scene = Scene::local();
    scene.sh("touch f");
    scene.fails(r#"dir "${r}/f" {}"#, "not a directory");
    scene.fails(
        r#"dir "${r}/f" { ensure = "absent", force = true }"#,
        "not a directory",
    );
    assert_eq!(scene.paths(), "f");
}

#[test]
fn nothing_sweeps_the_root() {
    Scene::local().refuses(r#"dir "/" { purge = true }"#, "every file of the host");
}
