//! What needs root, other accounts, other file systems or several hosts.

use crate::files::scene::Scene;
use crate::files::server::Server;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_rewritten_file_keeps_its_acl_owner_mode_and_attributes() {
    let scene = Scene::remote(None);
    scene.sh("echo a >f; chown deploy:adm f; chmod 640 f; setfacl -m g:games:r f; setfattr -n trusted.note -v kept f");
    let describe = || scene.sh("getfacl f; getfattr -d -m - f; mode f");
    let before = describe();
    for states in [
        r#"line "x" { path = r + "/f", line = "b" }"#,
        r#"file "${r}/f" { content = "c" }"#,
    ] {
        assert_eq!(scene.settle(states).changed().len(), 1);
        assert_eq!(describe(), before);
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_full_or_read_only_disk_leaves_the_old_file_whole() {
    let scene = Scene::remote(None);
    scene.prepare("mkdir t; seq 100000 >t/f; tar -czf a -C t f");
    let server = Server::new(&scene, "x".repeat(600_000));
    let writers = [
        r#"file "${r}/m/f" { source = "t/f" }"#.to_owned(),
        r#"block "b" { path = r + "/m/f", content = read("t/f") }"#.to_owned(),
        r#"tree "${r}/m" { source = "t" }"#.to_owned(),
        r#"archive "${r}/m" { source = "a" }"#.to_owned(),
        format!(
            r#"download "${{r}}/m/f" {{ {}, {} }}"#,
            server.url(),
            server.sha256()
        ),
    ];
    for (mount, reason) in [
        (
            "mkdir m; mount -t tmpfs -o size=64k none m; echo old >m/f",
            "No space left",
        ),
        ("mount -o remount,ro m", "Read-only file system"),
    ] {
        scene.sh(mount);
        for states in &writers {
            scene.fails(states, reason);
            assert_eq!(scene.sh("ls -A m; cat m/f"), "f\nold\n");
        }
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn owners_are_set_and_repaired_without_following_links() {
    let scene = Scene::remote(None);
    scene.prepare("mkdir -p t/s; touch t/s/f; ln -s /srv/root/out t/l; tar -cf a -C t .");
    scene.sh("touch out; mkdir dir; touch dir/f; ln -s ../out dir/l");
    let states = r#"dir "${r}/dir" { owner = "deploy", group = "adm", recurse = true }
                    tree "${r}/tree" { owner = "deploy", group = "adm", source = "t" }
                    archive "${r}/archive" { owner = "deploy", group = "adm", source = "a" }
                    link "${r}/link" { owner = "deploy", group = "adm", target = "out" }"#;
    for _ in ["set", "repaired"] {
        assert_eq!(scene.settle(states).changed().len(), 4);
        assert_eq!(
            scene.sh("find * ! -user deploy -o ! -group adm; chown -hR root:root ."),
            "out\n"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn another_users_symlink_is_not_followed() {
    let scene = Scene::remote(None);
    scene.sh("mkdir d; touch f; ln -s f to-f; ln -s d to-d; chown -h deploy to-f to-d");
    for states in [
        r#"file "${r}/to-f" { content = "x" }"#,
        r#"line "x" { path = r + "/to-f", line = "x" }"#,
        r#"dir "${r}/to-d" { owner = "deploy" }"#,
    ] {
        scene.fails(states, "belongs to another user");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_bind_mounted_file_is_edited_in_place() {
    let scene = Scene::remote(None);
    scene.sh("echo a >real; touch f; mount --bind real f");
    scene.settle(r#"line "x" { path = r + "/f", line = "b" }"#);
    assert_eq!(scene.sh("cat real"), "a\nb\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_plan_knows_an_owner_that_the_run_creates() {
    let scene = Scene::remote(None);
    let dir = r#"dir "${r}/d" { owner = "app" }"#;
    assert!(
        scene
            .states(dir)
            .project
            .plan("web1")
            .error("dir[")
            .contains("no user `app`")
    );
    assert_eq!(
        scene
            .settle(&format!("{dir}\nuser \"app\" {{}}"))
            .changed()
            .len(),
        2
    );
    assert_eq!(scene.sh("stat -c %U d"), "app\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn one_download_serves_every_host() {
    let scene = Scene::remote(None);
    let other = scene.host.as_ref().unwrap().lab().light_host("web2");
    let server = Server::new(&scene, "payload");
    scene.states(&format!(r#"download "${{r}}/f" {{ {} }}"#, server.url()));
    scene.project.report(&["converge", "web1", "web2"]).ok();
    assert_eq!(
        (scene.sh("cat f"), other.read("/srv/root/f")),
        ("payload".into(), "payload".into())
    );
    assert_eq!(server.requests().len(), 1);
}
