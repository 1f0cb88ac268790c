//! Edges and values that cross from one host to another.

use kst_testkit::contract::tree_listing;

use crate::fleet::{CERTIFICATES, assert_certified, fleet};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn workers_wait_for_the_masters_ca_at_any_pace() {
    let (_lab, project, [w1, w2, master]) =
        fleet([("workers", "w1"), ("workers", "w2"), ("masters", "m1")]);
    project.states(CERTIFICATES);
    for pace in [
        &[][..],
        &["--jobs", "1"],
        &["--batch", "1"],
        &["--jobs", "1", "--batch", "50%"],
    ] {
        let plan = project.plan("all").ok();
        assert!(plan.uncertain().is_empty(), "{plan}");
        plan.was_true_of(&project.report(&[&["converge", "all"], pace].concat()).ok());
        [&w1, &w2]
            .into_iter()
            .for_each(|worker| assert_certified(worker, &master));
        project.converge("all").idle();
        [&w1, &w2, &master]
            .into_iter()
            .for_each(|host| _ = host.sh("rm -rf /pki /independent"));
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_that_is_no_target_is_only_read() {
    let (_lab, project, [worker, master]) = fleet([("workers", "w1"), ("masters", "m1")]);
    project.states(format!(
        "{CERTIFICATES}\non master {{ file \"/pki/note\" {{ content = \"declared\" }} }}"
    ));
    let early = project.converge("w1");
    assert!(
        early.error("cert[node]").contains("kst converge m1"),
        "{early}"
    );
    assert!(
        worker.exists("/independent") && !master.exists("/pki") && !master.exists("/var/lib/kst")
    );
    project.converge("m1").ok();
    let before = master.sh(&format!("echo drift > /pki/note; {}", tree_listing("/pki")));
    assert_eq!(project.converge("w1").ok().changed(), ["cert[node]"]);
    assert_certified(&worker, &master);
    assert_eq!(master.sh(&tree_listing("/pki")), before);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn hosts_may_wait_for_each_other_in_turn_but_not_across_batches() {
    let (_lab, project, [one, _]) = fleet([("pair", "one"), ("pair", "two")]);
    project.states(
        r#"
        on "one" {
          exec "serve" { shell = "touch /served; printf ping", creates = "/served" }
          file "/answer" { content = (exec["return"] at "two").stdout }
        }
        on "two" {
          exec "return" {
            shell = 'touch /returned; printf "%s-pong from %s" "$(cat)" "$PEER"', creates = "/returned"
            stdin = (exec["serve"] at "one").stdout, env = { PEER = groups.pair[0].facts.hostname }
          }
        }
        "#,
    );
    let refused = project.kst(&["converge", "all", "--batch", "1"]);
    assert!(
        refused.code == Some(2) && refused.stderr.contains("later batch") && !one.exists("/served"),
        "{refused:?}"
    );
    project.report(&["converge", "all", "--jobs", "1"]).ok();
    assert_eq!(one.read("/answer"), "ping-pong from one");
    project.converge("all").idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_reaction_to_another_hosts_change_survives_a_failed_run() {
    let (_lab, project, [_, balancer]) = fleet([("web", "web"), ("balancers", "lb")]);
    project.states(
        r#"
        on "web" { file "/site" { content = "v1" } }
        on "lb" {
          exec "gate" { shell = "false", creates = "/open" }
          exec "flush" { shell = "echo >> /flushed", run_on = [file["/site"] at "web"], requires = [exec["gate"]] }
        }
        "#,
    );
    assert_eq!(project.converge("all").status("flush"), "skipped");
    balancer.sh("touch /open");
    assert_eq!(
        project.converge("all").ok().changed(),
        ["exec[flush] at lb"]
    );
    project.converge("all").idle();
    assert_eq!(balancer.read("/flushed"), "\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_master_drains_a_worker_only_ahead_of_its_change() {
    let (_lab, project, [worker, master]) = fleet([("workers", "w1"), ("masters", "m1")]);
    project.states(
        r#"
        on "w1" { exec "upgrade" { shell = "date +%s%N > /upgraded", creates = "/upgraded" } }
        on "m1" { exec "drain" { shell = "date +%s%N >> /drained", run_before = [exec["upgrade"] at "w1"] } }
        "#,
    );
    project
        .plan("all")
        .ok()
        .was_true_of(&project.converge("all").ok());
    project.converge("all").idle();
    assert!(
        master.read("/drained").lines().count() == 1
            && master.read("/drained") < worker.read("/upgraded")
    );

    assert!(!project.plan("w1").stdout.contains("run_before"));
    worker.sh("rm /upgraded");
    assert!(
        project
            .converge("m1")
            .stdout
            .contains("dropped for w1, which is not a target")
    );
    for report in [project.plan("w1"), project.converge("w1")] {
        assert!(
            report.host("w1")["warnings"]
                .to_string()
                .contains("without exec[drain] at m1"),
            "{report}"
        );
    }
    assert_eq!(master.read("/drained").lines().count(), 1);
}

#[test]
fn mistakes_across_hosts_are_found_without_connecting() {
    let project = kst_testkit::Project::new();
    project.file("inventory.ini", "one\ntwo\n");
    project.states(
        r#"
        on "one" { file "/a" { requires = [file["/b"] at "two"] } }
        on "two" {
          file "/b" { requires = [file["/a"] at "one"] }
          file "/c" { requires = [file["/a"]] }
        }
        "#,
    );
    let errors = project.refused();
    assert!(
        errors.contains("file[/a] → file[/b] at two → file[/a]"),
        "{errors}"
    );
    assert!(
        errors.contains(r#"write `file["/a"] at "one"`"#),
        "{errors}"
    );
}
