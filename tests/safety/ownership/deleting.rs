//! `purge`, `recurse`, `force` and absent resources, against mounts, symlinks and other owners.

use kst_testkit::lab::Lab;

use super::{HOST, Site, assert_warns};

const CA: &str = r#"ca "main" { cert = "${r}/pki/ca.crt", key = "${r}/pki/ca.key" }"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn nothing_crosses_a_mount_point_with_either_back_end() {
    for back_end in ["agent", "shell"] {
        let lab = Lab::new();
        let mut site = Site::on(lab.light_host(HOST), &lab);
        site.project = site.project.with_env("KST_BACK_END", back_end);
        site.sh("mkdir -p data 'app/sub/m [*' app/tmp; touch data/rows app/stray app/one; ln -s app alias
            mount --bind data 'app/sub/m [*'; mount -t tmpfs none app/tmp; touch app/tmp/rows; mount --bind data/rows app/one");
        let kept = "alias app/one app/sub/m [*/rows app/tmp/rows data/rows";

        let purged =
            site.settle(r#"dir "${r}/alias" { purge = true, recurse = true, mode = "0700" }"#);
        assert_warns(&purged, "dir", "alias/sub/m [* is a mount point");
        assert_eq!(site.files(), kept, "{back_end}");
        assert_eq!(
            site.sh("stat -c %a app/sub data data/rows app/tmp/rows | xargs"),
            "700 755 644 644\n"
        );

        let forced = site.run(
            "one",
            r#"dir "${r}/app" { ensure = "absent", force = true }"#,
            &[],
        );
        assert!(forced.error("dir").contains("is mounted"), "{forced}");
        assert_eq!(site.files(), kept);

        // What a tree names itself does go into a mount.
        site.project.file("source/tmp/page", "text");
        site.settle(r#"tree "${r}/app" { source = "source", purge = true }"#);
        assert_eq!(
            site.files(),
            kept.replace("app/tmp/", "app/tmp/page app/tmp/")
        );
        site.settle(r#"tree "${r}/app" { ensure = "absent", purge = true }"#);
        assert!(site.files().ends_with("app/tmp/rows data/rows"));

        site.settle(
            r#"dir "${r}/data" { purge = true }
               file "${r}/app/sub/m [*/declared" { content = "x" }"#,
        );
        assert_eq!(site.sh("ls data"), "declared\n");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_checkout_or_a_home_takes_no_mount_along() {
    let lab = Lab::new();
    let site = Site::on(lab.light_host(HOST), &lab);
    site.sh("git init -q co; git -C co -c user.name=n -c user.email=e commit -q --allow-empty -m one; useradd -m u
        mkdir data co/m /home/u/m; touch data/rows; mount --bind data co/m; mount --bind data /home/u/m");
    let report = site.run(
        "one",
        r#"user "u" { ensure = "absent", remove_home = true }
           git "${r}/co" { ensure = "absent", force = true }"#,
        &[],
    );
    assert!(report.error("git").contains("is mounted"), "{report}");
    assert_warns(&report, "user", "the home stays");
    site.sh("test -e data/rows; ! id u");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_resource_that_fails_halfway_says_what_it_did() {
    let lab = Lab::new();
    let site = Site::on(lab.light_host(HOST), &lab);
    site.sh("mkdir -p d/m source; mount -t tmpfs -o ro none d/m");
    site.project.file("source/a", "x").file("source/m/b", "x");
    let failed = site
        .states("one", r#"tree "${r}/d" { source = "source" }"#)
        .converge(HOST);
    assert!(failed.error("tree").contains("Read-only"), "{failed}");
    assert_warns(
        &failed,
        "tree",
        "before it failed, it changed 1 of its paths: /srv/t/d/a",
    );
    assert_eq!(site.files(), "d/a");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn files_whose_place_depends_on_the_host_are_no_strays() {
    let lab = Lab::new();
    let site = Site::on(lab.host(HOST), &lab);
    site.sh("ssh-keygen -q -t ed25519 -N '' -f key; useradd -m u; touch /home/u/notes; mkdir /home/stray");
    let owners = format!(
        r#"{CA}
           user "u" {{ authorized_keys = ["{}"] }}
           trust "main" {{ ca = ca["main"] }}
           service "app" {{ enabled = true, unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=app.target\n" }}"#,
        site.sh("cat key.pub").trim()
    );
    let purges = r#"for d in ["/home", "/home/u/.ssh", "/usr/local/share/ca-certificates", "/etc/systemd/system/app.target.wants"] {
        dir d { purge = true }
    }"#;
    let check = "test -s /home/u/.ssh/authorized_keys -a -e /home/u/notes -a ! -e /home/stray
        openssl verify pki/ca.crt; test $(systemctl is-enabled app) = enabled";
    site.run("one", &owners, &[]).ok();
    site.run("two", purges, &[]).ok();
    site.sh(check);
    site.run("two", "", &[]).ok();
    site.settle(&format!("{owners}\n{purges}"));
    site.sh(check);
}

#[test]
fn a_ca_stays_by_any_path_and_after_it_is_dropped() {
    let site = Site::local();
    site.sh("mkdir -p data/pki; ln -s data/pki pki; touch data/pki/stray");
    let purge = r#"dir "${r}/data/pki" { purge = true }"#;
    site.settle(&format!("{CA}\n{purge}"));
    assert_eq!(site.files(), "data/pki/ca.crt data/pki/ca.key pki");
    let key = site.sh("cat pki/ca.key");

    assert_warns(&site.settle(purge), "dir", "belongs to a CA");
    let forced = site.run(
        "one",
        r#"dir "${r}/data" { ensure = "absent", force = true }"#,
        &[],
    );
    assert!(
        forced.error("dir").contains("declare the `ca` absent"),
        "{forced}"
    );
    site.project.file("source/ca.key", "other");
    site.settle(r#"tree "${r}/pki" { source = "source", purge = true }"#);
    assert_eq!(site.sh("cat pki/ca.key"), key);
    site.sh("! grep -rq PRIVATE ../state");
}

#[test]
fn a_purge_keeps_every_link_on_the_way_and_knows_where_a_declared_link_will_lead() {
    let site = Site::local();
    site.sh("mkdir -p d/real d/new; ln -s real d/hop; ln -s d/hop/. way; ln -s real d/stray; echo data >d/new/kept");
    site.settle(
        r#"dir "${r}/d" { purge = true }
           file "${r}/way/f" { content = "x" }
           link "${r}/next" { target = "d/new" }
           file "${r}/next/kept" {}"#,
    );
    assert_eq!(site.files(), "d/hop d/new/kept d/real/f next way");
    assert_eq!(site.sh("cat next/kept"), "data\n");
}

#[test]
fn a_path_that_is_known_only_later_is_no_stray() {
    let site = Site::local();
    site.sh("mkdir d; printf conf >name; echo mine >d/conf");
    site.settle(
        r#"dir "${r}/d" { purge = true }
           read "${r}/name" {}
           line "x" { path = "${r}/d/" + read["${r}/name"].content, line = "x" }"#,
    );
    assert_eq!(site.sh("cat d/conf"), "mine\nx\n");
}

#[test]
fn what_another_project_declares_stays_until_it_lets_go() {
    let site = Site::local();
    site.project.file("source/sub/page", "text");
    site.sh("mkdir d; ln -s d alias");
    let theirs = r#"file "${r}/alias/f" { content = "x", mode = "0600" }
        tree "${r}/d" { source = "source" }"#;
    site.run("two", theirs, &[]).ok();
    site.sh("touch d/stray d/sub/stray");

    let purge = r#"dir "${r}/d" { purge = true, recurse = true, mode = "0755" }"#;
    assert_warns(&site.settle(purge), "dir", r#"the project \"two\""#);
    for removal in [
        r#"dir "${r}/d" { ensure = "absent", force = true }"#,
        r#"file "${r}/d/f" { ensure = "absent" }"#,
        r#"link "${r}/d/f" { target = "elsewhere", force = true }"#,
    ] {
        let refused = site.run("one", removal, &[]);
        assert!(
            refused.error("[").contains("the project \"two\""),
            "{refused}"
        );
    }
    assert_eq!(site.files(), "alias d/f d/sub/page");
    assert_eq!(site.sh("stat -c %a d/f"), "600\n");

    site.run("two", "", &[]).ok();
    site.settle(purge);
    assert_eq!(site.files(), "alias");
}

#[test]
fn states_that_get_a_name_do_not_stand_in_their_own_way() {
    let site = Site::local();
    let purge = r#"dir "${vars.root}/d" { purge = true }"#;
    let both = format!("{purge}\nfile \"${{vars.root}}/d/f\" {{}}");
    site.project.states(&both).converge("local").ok();
    site.settle(&both);
    site.settle(purge);
    assert_eq!(site.files(), "");
}

#[test]
fn two_paths_to_one_file_are_refused_if_they_disagree() {
    let site = Site::local();
    site.sh("mkdir real; ln -s real alias; echo old >real/f");
    for other in [
        r#"file "${r}/alias/f" { content = "two\n" }"#,
        r#"file "${r}/alias/f" { ensure = "absent" }"#,
        r#"line "x" { path = "${r}/alias/f", line = "x" }"#,
        r#"link "${r}/alias/f" { target = "elsewhere", force = true }"#,
    ] {
        let refused = site.run(
            "one",
            &format!("{other}\nfile \"${{r}}/real/f\" {{ content = \"one\\n\" }}"),
            &[],
        );
        let failed = refused.having("failed");
        assert!(refused.error(&failed[0]).contains("real/f]"), "{refused}");
        assert!(
            site.sh("test ! -h real/f; cat real/f") == "old\n" || other.starts_with("link"),
            "{refused}"
        );
    }
    site.settle(r#"for d in ["real", "alias"] { file "${r}/${d}/f" { content = "same" } }"#);
}

#[test]
fn of_two_trees_that_bring_one_file_the_inner_has_it() {
    let site = Site::local();
    site.project
        .file("outer/sub/f", "outer")
        .file("inner/f", "inner");
    site.settle(
        r#"tree "${r}/t" { source = "outer" }
           tree "${r}/t/sub" { source = "inner" }"#,
    );
    assert_eq!(site.sh("ln -s t/sub alias; cat t/sub/f"), "inner");
    let states = r#"tree "${r}/alias" { source = "outer/sub" }
        tree "${r}/t/sub" { source = "inner" }"#;
    let refused = site.run("one", states, &[]);
    assert!(
        refused.error("alias").contains("t/sub] brings"),
        "{refused}"
    );
}

#[test]
fn a_link_cannot_lead_through_itself() {
    let site = Site::local();
    site.sh("mkdir real; ln -s real alias; ln -s ../good real/l; ln -s real/l back; touch good");
    for target in [
        "${r}/real/l",
        "../real/l",
        "l/deeper",
        "../back",
        "../alias/../real/l",
    ] {
        let refused = site.run(
            "one",
            &format!(r#"link "${{r}}/alias/l" {{ target = "{target}" }}"#),
            &[],
        );
        assert!(
            refused.error("link").contains("point to itself"),
            "{refused}"
        );
    }
    site.sh("test -e real/l");
}

#[test]
fn the_plan_counts_all_that_goes_and_its_digest_covers_it() {
    let site = Site::local();
    site.sh(
        "mkdir -p d/sub/deep gone/sub; cd d; touch $(seq 100 159) sub/deep/a sub/b ../gone/sub/c",
    );
    let project = site.states(
        "one",
        r#"dir "${r}/d" { purge = true }
           dir "${r}/gone" { ensure = "absent", force = true }"#,
    );
    let plan = project.plan("local").ok();
    let counted = |key| {
        plan.resource(key)["changes"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()["from"]
            .clone()
    };
    assert_eq!([counted("/d]"), counted("/gone]")], [3, 2]);

    for (from, to) in [
        ("d/100", "d/099"),
        ("d/159", "d/160"),
        ("d/sub/deep/a", "d/sub/deep/z"),
        ("gone/sub/c", "gone/c"),
    ] {
        site.sh(&format!("mv {from} {to}"));
        let refused = project.kst(&[
            "converge",
            "local",
            "--expect",
            plan.json["digest"].as_str().unwrap(),
        ]);
        assert_eq!(refused.code, Some(2), "{to}\n{}", refused.stdout);
        site.sh(&format!("mv {to} {from}"));
    }
    project
        .kst(&[
            "converge",
            "local",
            "--expect",
            plan.json["digest"].as_str().unwrap(),
        ])
        .unwrap();
    assert_eq!(site.files(), "");
}

#[test]
fn the_digest_covers_the_content_of_files_that_are_only_counted() {
    let site = Site::local();
    (100..160).for_each(|name| _ = site.project.file(&format!("source/{name}"), "reviewed"));
    let project = site.states("one", r#"tree "${r}/t" { source = "source" }"#);
    let digest = || project.plan("local").json["digest"].clone();
    let reviewed = digest();
    assert_eq!(digest(), reviewed);
    project.file("source/159", "slipped in");
    assert_ne!(digest(), reviewed);
}

#[test]
fn only_nameless_states_may_take_away_by_name_what_a_project_declares() {
    let site = Site::local();
    site.project.file("source/page", "text");
    let states = |more| {
        format!(
            r#"file "${{vars.root}}/f" {{ {more} }}
        tree "${{vars.root}}/t" {{ source = "source", {more} }}"#
        )
    };
    let absent = states(r#"ensure = "absent""#);
    site.settle(&states(""));
    for _ in 0..2 {
        let refused = site.run("two", &absent, &[]);
        assert!(
            refused.error("file").contains("the project \"one\""),
            "{refused}"
        );
        assert_warns(&refused, "tree", "t/page stays");
        assert_eq!(site.files(), "f t/page");
    }
    assert_warns(
        &site.project.states(absent).converge("local").ok(),
        "file",
        "also belongs to the project",
    );
    assert_eq!(site.files(), "");
}

#[test]
fn the_files_of_a_tree_that_failed_or_gave_way_are_declared_all_the_same() {
    let site = Site::local();
    site.project.file("source/sub/page", "text");
    site.sh("mkdir -p a/sub b/sub; touch a/sub/page b/sub/page");
    let theirs = r#"tree "${r}/a" { source = "source" }
        dir "${r}/a/sub" { purge = true }
        tree "${r}/b" { source = "source", owner = "no-such-user" }"#;
    assert_eq!(site.run("two", theirs, &[]).having("failed").len(), 1);
    site.settle(r#"for name in ["a", "b"] { dir "${r}/${name}/sub" { purge = true } }"#);
    assert_eq!(site.files(), "a/sub/page b/sub/page");
}
