//! Several controllers want one host at the same time.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, Report, eventually};

use crate::safety::stage::{HOST, Stage};
use crate::safety::watch::{Action, Call, Ruling, watch};

#[track_caller]
fn assert_kept_out(report: &Report) {
    let error = report.hosts()[0]["error"].as_str().unwrap_or_default();
    assert!(
        report.code == 1
            && error.contains("another run holds the lock")
            && report.changed().is_empty(),
        "{report}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_run_keeps_others_out_from_its_first_change_to_its_last() {
    let stage = Stage::new();
    let rival = Project::in_lab(stage.doorway.host.lab());
    rival.states(r#"file "/srv/app/app.conf" { content = "workers = 8\n" }"#);
    // By its address, the host answers with its own sshd.
    let target = stage.doorway.host.address().to_string();
    let (mut renames, mut attempts) = (0.., 0);
    let intrude = |call: &Call| {
        if call.program() == "kst-agent" && renames.next().unwrap() % 5 == 0 {
            let before = stage.snapshot();
            assert_kept_out(&rival.converge(&target));
            assert_eq!(
                rival.plan(&target).ok().changed().len(),
                1,
                "a plan needs no lock"
            );
            let after = stage.snapshot();
            after.app.assert_is(&before.app, "the rival changed a file");
            after
                .state
                .assert_is(&before.state, "the rival changed a record");
            attempts += 1;
        }
        Ruling::Proceed
    };
    Report::new(watch(&[Action::Rename], || stage.converge(), intrude)).ok();
    assert!(attempts >= 3, "{attempts}");
    stage.assert_upgraded();
    rival.converge(&target).ok();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn controllers_that_start_together_take_turns() {
    let states = r#"
        exec "begin" { shell = "echo ${vars.name} >>/log; sleep 0.2", always = true }
        file "/shared" { content = "${vars.name}\n", requires = [exec["begin"]] }
        exec "end" { shell = "sleep 0.2; cat /shared >>/log", always = true, requires = [file["/shared"]] }
    "#;
    let lab = Lab::new();
    let host = lab.light_host(HOST);
    let converge = |name: &str, back_end: &str| {
        let project = Project::in_lab(&lab).with_args(&[
            "--set",
            &format!("name={name}"),
            "--back-end",
            back_end,
        ]);
        eventually("the controller has its turn", || {
            let report = project.states(states).converge(HOST);
            if report.code != 0 {
                assert_kept_out(&report);
            }
            report.code == 0
        });
    };
    std::thread::scope(|scope| {
        for (name, back_end) in [
            ("a", "agent"),
            ("b", "agent"),
            ("c", "shell"),
            ("d", "shell"),
        ] {
            scope.spawn(move || converge(name, back_end));
        }
    });
    let log = host.read("/log").replace('\n', "");
    let mut turns: Vec<_> = log.as_bytes().chunks(2).collect();
    turns.sort();
    assert_eq!(turns, [b"aa", b"bb", b"cc", b"dd"], "{log}");
}
