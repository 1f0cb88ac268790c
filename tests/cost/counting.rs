//! Round trips and processes do not grow with the number of resources. The states are those of the benchmarks.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::meter::Meter;

/// One starts the agent, and one takes the lock and looks at everything.
const ROUND_TRIPS: u32 = 2;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ten_thousand_files_cost_what_ten_do() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    host.sh("umask 022; mkdir /srv/files; for n in $(seq 0 9999); do echo \"setting = $n\" >/srv/files/$n; done");
    project.copy("tests/peers/kst").states("import \"files.kst\"\nassert facts.cpus > 0, \"facts cost nothing\"");

    let meter = Meter::of(&host);
    for size in ["size=10", "size=10000"] {
        project.report(&["converge", "web1", "--set", size]).idle();
        assert_eq!(meter.round_trips(&project, &["--set", size]), ROUND_TRIPS, "{size}");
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
        assert_eq!(meter.round_trips(&project, &["--set", size]), ROUND_TRIPS, "{size}");
        assert_eq!(meter.programs(&project, &["--set", size]), programs, "{size}");
    }
}
