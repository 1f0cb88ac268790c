//! `kst pull` and `std/pull`, with the real git and ssh-keygen.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has, eventually};
use serde_json::Value;

const COMMIT: &str =
    "git add -A; git -c user.name=Ops -c user.email=ops@example.org -c gpg.format=ssh";

/// Commits these states to the repository in `repo`, signed with the key of that name.
fn publish(project: &Project, states: &str, key: Option<&str>) {
    std::fs::create_dir_all(project.root().join("repo")).unwrap();
    std::fs::write(project.root().join("repo/site.kst"), states).unwrap();
    let signing = key.map(|key| format!("-S../{key}")).unwrap_or_default();
    project.sh(&format!(
        "cd repo; git init -q; {COMMIT} commit -q --allow-empty -m states {signing}"
    ));
}

fn motd(text: &str) -> String {
    format!(r#"file "${{vars.root}}/motd" {{ content = "{text} ${{host.name}}" }}"#)
}

#[test]
fn only_a_sound_commit_with_an_allowed_signature_changes_the_host() {
    let project = Project::new();
    project.sh(r#"for key in ops other; do ssh-keygen -q -N '' -t ed25519 -f $key; done; echo "ops@example.org $(cat ops.pub)" >signers"#);
    let path = |name: &str| project.root().join(name).display().to_string();
    let pull = |url: &str, more: &[&str]| {
        project.kst(
            &[
                &[
                    "pull",
                    &path(url),
                    "--name",
                    "edge1",
                    "--allowed-signers",
                    &path("signers"),
                ],
                more,
            ]
            .concat(),
        )
    };
    publish(&project, &motd("first"), Some("ops"));
    let first = project.sh("git -C repo rev-parse HEAD");
    assert_has(&pull("repo", &["--plan"]).unwrap(), &["file["]);
    assert!(!project.root().join("motd").exists());
    pull("repo", &[]).unwrap();
    assert_has(
        &project.kst(&["history", "local"]).unwrap(),
        &["pull by", &first[..12]],
    );

    for (states, key, url, code, line) in [
        (motd("bad"), None, "repo", 1, "has no SSH signature"),
        (
            motd("bad"),
            Some("other"),
            "repo",
            1,
            "is not signed by a key in",
        ),
        (
            motd("bad") + "\nfile {",
            Some("ops"),
            "repo",
            2,
            "site.kst:2",
        ),
        (motd("bad"), Some("ops"), "nowhere", 1, "cannot fetch"),
    ] {
        publish(&project, &states, key);
        let outcome = pull(url, &[]);
        assert_eq!(outcome.code, Some(code), "{}", outcome.stderr);
        assert_has(&outcome.stderr, &[line]);
        assert_has(
            &pull(url, &["--format", "json"]).stdout,
            &[if code == 1 { line } else { "site.kst" }],
        );
        assert_eq!(project.sh("cat motd"), "first edge1");
    }

    project
        .kst(&["pause", "local", "--reason", "an incident"])
        .unwrap();
    assert_has(
        &pull("repo", &[]).stderr,
        &["nothing was pulled", "an incident"],
    );
    let paused: Value =
        serde_json::from_str(&pull("repo", &["--format", "json"]).unwrap()).unwrap();
    assert_eq!(
        [&paused["hosts"][0]["name"], &paused["hosts"][0]["status"]],
        ["edge1", "skipped"]
    );
    assert_has(
        &pull("repo", &["--format", "jsonl"]).unwrap(),
        &[
            r#""event":"finished""#,
            "an incident",
            r#""event":"summary""#,
        ],
    );
    project.kst(&["resume", "local"]).unwrap();
    assert_has(
        &pull("repo", &["--revision", first.trim()]).unwrap(),
        &["0 changed"],
    );
    pull("repo", &[]).unwrap();
    assert_eq!(project.sh("cat motd"), "bad edge1");
}

#[test]
fn what_needs_another_host_is_skipped_with_the_reason() {
    let project = Project::new();
    project.sh("mkdir repo; printf 'ca1 ansible_host=127.0.0.1 ansible_port=1\nedge1 ansible_host=127.0.0.1 ansible_port=1\n' >repo/inventory.ini");
    let states = r#"
        assert facts.cpus > 0, "it reads its own facts"
        on hosts[0] { ca "main" { cert = "${vars.root}/ca.crt", key = "${vars.root}/ca.key" } }
        cert "web" { ca = ca["main"] at hosts[0], cert = "${vars.root}/web.crt", key = "${vars.root}/web.key" }
    "#;
    publish(&project, &(motd("hello") + states), None);
    let url = project.root().join("repo").display().to_string();
    assert_has(
        &project.kst(&["pull", &url, "--name", "edge1"]).unwrap(),
        &["cert[web] skipped", "it needs ca[main] at ca1"],
    );
    assert_eq!(project.sh("ls"), "motd\nrepo\n");
    assert_has(
        &project
            .kst(&["pull", &url, "--name", "edge2", "--format", "json"])
            .stdout,
        &["the inventory has no host `edge2`"],
    );
}

#[test]
fn an_inventory_script_runs_once() {
    let project = Project::new();
    let root = project.root().display().to_string();
    project.sh(&format!(
        r#"mkdir repo; cat >repo/hosts <<'END'
#!/bin/sh
echo >>'{root}/runs'
echo '{{"all": {{"hosts": ["edge1"]}}, "_meta": {{"hostvars": {{}}}}}}'
END
chmod +x repo/hosts"#
    ));
    publish(&project, &motd("hello"), None);
    project
        .kst(&[
            "pull",
            &format!("{root}/repo"),
            "--name",
            "edge1",
            "-i",
            "hosts",
        ])
        .unwrap();
    assert_eq!(project.sh("wc -l <runs; cat motd"), "1\nhello edge1");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_that_was_set_up_once_follows_its_repository() {
    let lab = Lab::new();
    let (host, project) = (lab.host("edge1"), Project::in_lab(&lab));
    let states = |interval: &str, more: &str| {
        format!(
            r#"import "std/pull" as pull
            pull.timer "site" {{ url = "/srv/my repo", interval = {interval}, allowed_signers = read("signers"), {more} }}
            "#
        )
    };
    let signers = host.sh(r#"ssh-keygen -q -N '' -t ed25519 -f /root/ops; echo "ops@example.org $(cat /root/ops.pub)""#);
    host.write("/srv/my repo/signers", &signers);
    let publish = |states: &str| {
        host.write("/srv/my repo/site.kst", states);
        host.sh(&format!(
            "cd '/srv/my repo'; git init -q; {COMMIT} commit -qm states -S/root/ops"
        ));
    };
    publish(&states("1d", ""));
    project
        .file("signers", &signers)
        .states(states("1d", ""))
        .settle("edge1");

    // The pull changes its own units, and the next one is the timer's.
    publish(&states("1m", r#"arguments = ["--brief"]"#));
    host.sh("timeout 100 systemctl start kst-pull-site || { journalctl -n 20 -u kst-pull-site; false; }");
    publish(
        &(states("1m", r#"arguments = ["--brief"]"#)
            + r#"file "/srv/pulled" { content = host.name }"#),
    );
    eventually("the timer has pulled", || host.exists("/srv/pulled"));
    assert_eq!(host.read("/srv/pulled"), "edge1");
    host.sh("systemctl stop kst-pull-site.timer; while systemctl show -P ActiveState kst-pull-site | grep -q ing; do sleep 0.1; done");

    project
        .states(states("1m", r#"ensure = "absent""#))
        .settle("edge1");
    assert_eq!(host.sh("find /etc/systemd /etc/kst -name '*site*'"), "");
}
