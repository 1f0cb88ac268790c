//! A rollback respects other owners, and says what it cannot bring back.

use kst_testkit::lab::Lab;

use super::{HOST, Site, assert_warns};

#[test]
fn a_rollback_leaves_what_another_project_or_a_ca_has_come_to_rely_on() {
    let site = Site::local();
    site.sh("cd ../project; mkdir pki; openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout pki/ca.key -out pki/ca.crt");
    let run = site.settle(
        r#"for name in ["own", "shared"] { file "${r}/${name}" { content = "x" } }
           tree "${r}/pki" { source = "pki", mode = "0600" }"#,
    );
    site.run(
        "two",
        r#"ca "main" { cert = "${r}/pki/ca.crt", key = "${r}/pki/ca.key" }"#,
        &[],
    )
    .ok();
    site.run("two", r#"file "${r}/shared" { content = "x" }"#, &[])
        .ok();
    let rollback = site
        .project
        .report(&[
            "rollback",
            "local",
            run.hosts()[0]["run"].as_str().unwrap(),
            "--force",
        ])
        .ok();
    assert!(
        rollback.resource("shared")["reason"]
            .as_str()
            .unwrap()
            .contains("another project"),
        "{rollback}"
    );
    assert_eq!(site.files(), "pki/ca.crt pki/ca.key shared");
}

#[test]
fn the_plan_says_what_is_too_large_to_undo_and_the_rollback_then_fails() {
    let site = Site::local();
    site.sh("mkdir d; truncate -s 257M big d/big; echo old >small");
    let project = site.states(
        "one",
        r#"for name in ["big", "small"] { file "${r}/${name}" { content = "new\n" } }
           dir "${r}/d" { purge = true }"#,
    );
    let plan = project.plan("local").ok();
    assert_warns(&plan, "/big]", "cannot be undone");
    assert_warns(&plan, "/d]", "cannot be undone");
    assert!(
        !plan
            .resource("small")
            .to_string()
            .contains("cannot be undone")
    );

    project.converge("local").ok();
    let rollback = project.report(&["rollback", "local"]);
    assert!(
        rollback.code == 1 && rollback.error("root/big]").contains("too large"),
        "{rollback}"
    );
    assert_eq!(site.sh("cat big small"), "new\nold\n");
}

#[test]
fn the_plan_says_when_many_files_outgrow_the_journal_together() {
    let site = Site::local();
    site.sh("truncate -s 200M a b c");
    let states = r#"for name in ["a", "b", "c"] { file "${r}/${name}" { ensure = "absent" } }"#;
    let plan = site.states("one", states).plan("local").ok();
    assert_warns(&plan, "/c]", "cannot be undone");
    assert_eq!(plan.stdout.matches("cannot be undone").count(), 1);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn confirm_within_names_what_it_cannot_undo_before_it_starts() {
    let lab = Lab::new();
    let site = Site::on(lab.light_host(HOST), &lab);
    let project = site.states(
        "one",
        r#"file "${r}/f" {}
           group "staffers" {}
           exec "enable" { command = ["touch", "${r}/on"], creates = "${r}/on" }"#,
    );
    let first = project
        .report(&["converge", HOST, "--confirm-within", "10s"])
        .ok();
    let named: Vec<_> = first
        .stderr
        .lines()
        .skip_while(|line| !line.contains("cannot undo"))
        .skip(1)
        .collect();
    assert_eq!(
        named,
        ["  group[staffers] on web1", "  exec[enable] on web1"],
        "{first}"
    );
    assert_eq!(
        project
            .report(&["converge", HOST, "--confirm-within", "10s"])
            .idle()
            .stderr,
        ""
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_key_and_its_certificate_go_back_together_or_not_at_all() {
    let lab = Lab::new();
    let site = Site::on(lab.light_host(HOST), &lab);
    site.sh("mkdir public; mount -t tmpfs none public");
    for algorithm in ["ed25519", "ecdsa-p256"] {
        site.settle(&format!(
            r#"cert "c" {{ algorithm = "{algorithm}", cert = "${{r}}/public/crt", key = "${{r}}/key" }}"#
        ));
    }
    let public_key = || {
        let of_key = site.sh("openssl pkey -in key -pubout");
        assert_eq!(
            site.sh("openssl x509 -in public/crt -noout -pubkey"),
            of_key
        );
        of_key
    };
    let new = public_key();
    site.sh("mount -o remount,ro public");
    assert_eq!(site.project.report(&["rollback", HOST]).code, 1);
    assert_eq!(public_key(), new);
    site.sh("mount -o remount,rw public");
    site.project.report(&["rollback", HOST]).ok();
    assert_ne!(public_key(), new);
}
