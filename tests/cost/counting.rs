//! Round trips and processes do not grow with the number of resources, and a file is looked at once.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::cost::meter::{Meter, under_strace};

/// One starts the agent, and one takes the lock and looks at everything.
const ROUND_TRIPS: u32 = 2;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ten_thousand_files_cost_what_ten_do() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    host.sh("umask 022; mkdir /srv/files; for n in $(seq 0 9999); do echo \"setting = $n\" >/srv/files/$n; done");
    project
        .copy("tests/peers/kst")
        .states("import \"files.kst\"\nassert facts.cpus > 0, \"facts cost nothing\"");

    let meter = Meter::of(&host);
    for size in ["size=10", "size=10000"] {
        project.report(&["converge", "web1", "--set", size]).idle();
        assert_eq!(
            meter.round_trips(&project, &["--set", size]),
            ROUND_TRIPS,
            "{size}"
        );
        assert_eq!(
            meter.programs(&project, &["--set", size]),
            ["agent", "ls", "sh", "sh", "uname"],
            "{size}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_server_of_a_hundred_mixed_resources_costs_what_one_of_twenty_does() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    project
        .copy("tests/peers/kst")
        .states("import \"server.kst\"");
    let programs = [
        "agent",
        "dpkg-query",
        "getent",
        "getent",
        "ls",
        "sh",
        "sh",
        "sh",
        "sh",
        "systemctl",
        "uname",
    ];

    let meter = Meter::of(&host);
    for size in ["size=1", "size=5"] {
        project.report(&["converge", "web1", "--set", size]).ok();
        assert_eq!(
            meter.round_trips(&project, &["--set", size]),
            ROUND_TRIPS,
            "{size}"
        );
        assert_eq!(
            meter.programs(&project, &["--set", size]),
            programs,
            "{size}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_unchanged_file_costs_one_stat_and_one_open_by_its_bare_name() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    project.file("tree/in-a-tree", "text").states(
        r#"file "/srv/declared" { content = "text" }
        tree "/srv/tree" { source = "tree" }"#,
    );
    project.converge("web1").ok();
    let _meter = Meter::of(&host);
    let (outcome, calls) = under_strace(&lab, "%file", &project.command(&["converge", "traced"]));
    outcome.unwrap();
    let count = |text: &str| calls.matches(text).count();
    assert_eq!(
        [count("\"declared\""), count("\"/srv/declared\"")],
        [2, 0],
        "{calls}"
    );
    assert_eq!(
        [
            count("\"/srv/tree/in-a-tree\""),
            count("\"in-a-tree\", O_RDONLY")
        ],
        [0, 1],
        "{calls}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn repositories_firewall_rules_and_absent_users_cost_no_round_trip_of_their_own() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    host.write(
        "/etc/apt/sources.list.d/other.list",
        "deb http://127.0.0.1:1 oldstable main\n",
    );
    project.states(
        r#"repository "a" { url = "http://127.0.0.1:1", suite = "stable", trusted = true }
        repository "b" { url = "http://127.0.0.1:1", suite = "backports", trusted = true }
        file "/etc/apt/sources.list.d/c.list" { content = "deb http://127.0.0.1:2 ./" }
        firewall "web" { port = 80 }
        firewall "db" { port = 5432, from = "10.0.0.0/8" }
        user "gone" { ensure = "absent" }
        user "left" { ensure = "absent" }"#,
    );
    project.converge("web1").ok();
    assert_eq!(Meter::of(&host).round_trips(&project, &[]), ROUND_TRIPS);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_hundred_probes_that_decide_blocks_add_one_round_trip() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    let states = r#"
        for n in range(0, 50) {
          probe "path ${n}" { path = "/etc/no-${n}" }
          probe "command ${n}" { command = ["echo", "${n}"] }
          if !probe["path ${n}"].exists {
            file "/srv/${trim(probe["command ${n}"].stdout)}" { content = "" }
          }
        }"#;
    project.states(states).converge("web1").ok();
    assert_eq!(host.sh("ls /srv | grep -c '^[0-9]'"), "50\n");
    let round_trips = Meter::of(&host).round_trips(&project, &[]);
    assert!(round_trips <= ROUND_TRIPS + 1, "{round_trips}");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_hundred_certificates_cost_no_more_round_trips() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    project.states(
        r#"ca "ca" { cert = "/pki/ca.crt", key = "/pki/ca.key" }
        for n in range(0, 100) { cert "c${n}" { ca = ca["ca"], cert = "/pki/${n}.crt", key = "/pki/${n}.key" } }"#,
    );
    project.converge("web1").ok();
    project.converge("web1").idle();
    assert_eq!(Meter::of(&host).round_trips(&project, &[]), ROUND_TRIPS);
}
