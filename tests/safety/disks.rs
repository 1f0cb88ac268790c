//! A disk that is full, or fills up during the run.

use kst_testkit::Report;

use crate::safety::stage::{APP, STATE, Stage, is_temporary};

const PAGE: u64 = 4096;

/// Tries the upgrade with more and more room on a file system of its own at `top`, until it fits.
fn upgrade_with_little_room_in(top: &str) {
    let stage = Stage::new();
    let host = &stage.doorway.host;
    let resize = |bytes: u64| host.sh(&format!("mount -o remount,size={bytes} {top}"));
    host.sh(&format!(
        "mount -t tmpfs -o size=8m,mode=$(stat -c %a {top}) tmpfs {top}"
    ));
    for free_pages in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55] {
        println!("{free_pages} free pages");
        stage.restore(&stage.start);
        let disk = rustix::fs::statvfs(stage.path(top)).unwrap();
        resize((disk.f_blocks - disk.f_bfree) * disk.f_frsize + free_pages * PAGE);
        let report = Report::new(stage.converge());
        resize(8 << 20);
        if report.code == 0 {
            assert!(free_pages > 0, "a full disk went unnoticed\n{report}");
            return stage.assert_upgraded();
        }
        let failed = report.having("failed");
        let mut errors: Vec<_> = failed
            .iter()
            .map(|resource| report.error(resource))
            .collect();
        errors.extend(report.hosts()[0]["error"].as_str());
        let is_clear =
            |error: &&str| error.contains("No space left on device") && error.contains(top);
        assert!(
            !errors.is_empty() && errors.iter().all(is_clear),
            "{report}"
        );
        let now = stage.snapshot();
        assert_eq!(
            now.app
                .0
                .keys()
                .chain(now.state.0.keys())
                .find(|path| is_temporary(path)),
            None
        );
        stage.assert_recovers();
    }
    panic!("the upgrade never fitted");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_full_disk_is_named_and_loses_nothing() {
    upgrade_with_little_room_in(APP);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_full_state_directory_is_named_and_loses_nothing() {
    upgrade_with_little_room_in(STATE);
}
