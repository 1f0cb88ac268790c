//! Round trips and processes do not grow with the number of resources. The states are those of the benchmarks.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::meter::Meter;

/// One starts the agent, one takes the lock, and one looks at everything.
#[track_caller]
fn assert_few(round_trips: u32, size: &str) {
    assert!((2..=3).contains(&round_trips), "{round_trips} round trips for {size}");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ten_thousand_files_cost_what_ten_do() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    host.sh("umask 022; mkdir /srv/files; for n in $(seq 0 9999); do echo \"setting = $n\" >/srv/files/$n; done");
    project.copy("tests/peers/kst").states("import \"files.kst\"\nassert facts.cpus > 0, \"facts cost nothing\"");
    project.report(&["converge", "web1", "--set", "size=1"]).idle();

    let meter = Meter::of(&host);
    for size in ["size=10", "size=10000"] {
        assert_few(meter.round_trips(&project, &["--set", size]), size);
        assert_eq!(meter.programs(&project, &["--set", size]), ["agent", "ls", "sh", "sh"], "{size}");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_server_of_a_hundred_mixed_resources_costs_what_one_of_twenty_does() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    project.copy("tests/peers/kst").states("import \"server.kst\"");
    let programs = ["agent", "dpkg-query", "getent", "getent", "ls", "sh", "sh", "sh", "sh", "systemctl"];

    let meter = Meter::of(&host);
    for size in ["size=1", "size=5"] {
        project.report(&["converge", "web1", "--set", size]).ok();
        assert_few(meter.round_trips(&project, &["--set", size]), size);
        assert_eq!(meter.programs(&project, &["--set", size]), programs, "{size}");
    }
}
