//! Several guests that reboot in turn.

use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kst_testkit::lab::{Guest, Lab};
use kst_testkit::{Project, assert_has};

const NAMES: [&str; 3] = ["vm1", "vm2", "vm3"];

/// The server starts listening late in the boot, so a run that did not wait for `ready` would leave two guests down.
fn states(version: u32, timeout: &str) -> String {
    format!(
        r#"file "/etc/version" {{ content = "{version}" }}
           service "web" {{
             running = true, enabled = true, ready = {{ port = 80 }}
             unit = {{
               Service = {{ ExecStart = "/bin/sh -c 'sleep 8; exec busybox httpd -f -h /etc'" }}
               Install = {{ WantedBy = "multi-user.target" }}
             }}
           }}
           reboot "kernel" {{ reboot_on = [file["/etc/version"]], at_once = 1, ready = {{ port = 80 }}, timeout = {timeout} }}
           exec "after" {{
             shell = "cat /proc/sys/kernel/random/boot_id >/srv/after", run_on = [reboot["kernel"]]
           }}"#
    )
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn three_guests_reboot_one_at_a_time_and_one_that_stays_down_stops_the_others() {
    let lab = Lab::new();
    let (guests, project) = (NAMES.map(|name| lab.guest(name)), Project::in_lab(&lab));
    project.file("inventory.ini", NAMES.join("\n"));
    let boots = || guests.each_ref().map(Guest::boot_id);
    let first = boots();
    project.states(states(1, "5m"));
    project
        .report(&["converge", "all", "--skip", "reboot[kernel]"])
        .ok();
    assert_eq!(boots(), first);

    let (is_done, addresses) = (
        AtomicBool::new(false),
        guests.each_ref().map(Guest::address),
    );
    let watch = || {
        let mut counts = Vec::new();
        while !is_done.load(Ordering::Relaxed) {
            // Two looks that straddle the change from one guest to the next could both fail, so a miss is tried again.
            let answers = |address: &&_| {
                TcpStream::connect_timeout(&(**address, 80).into(), Duration::from_secs(1)).is_ok()
            };
            let up = || addresses.iter().filter(answers).count();
            counts.push(Some(up()).filter(|count| *count >= 2).unwrap_or_else(up));
            std::thread::sleep(Duration::from_millis(300));
        }
        counts
    };
    let (report, counts) = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| lab.within(watch));
        let outcome = project.kst(&["converge", "all", "--format", "json"]);
        is_done.store(true, Ordering::Relaxed);
        (kst_testkit::Report::new(outcome), watcher.join().unwrap())
    });
    assert_eq!(report.ok().changed().len(), 6);
    assert_eq!(counts.iter().min(), Some(&2), "{counts:?}");
    let second = boots();
    for (guest, (old, new)) in guests.iter().zip(first.iter().zip(&second)) {
        assert!(
            old != new && guest.sh("cat /srv/after") == *new,
            "{}",
            guest.name()
        );
    }
    project.converge("all").idle();

    for guest in &guests {
        guest.sh("touch /etc/ssh/sshd_not_to_be_run");
    }
    let report = project.states(states(2, "20s")).converge("all");
    let failed = report.having("failed");
    assert_eq!((report.code, failed.len()), (1, 1), "{report}");
    assert_has(report.error(&failed[0]), &["did not come back within 20s"]);
    let unmoved = || {
        second
            .iter()
            .zip(boots())
            .filter(|(old, new)| *old == new)
            .count()
    };
    assert_eq!(unmoved(), 2, "{report}");
    // It still counts in the next run.
    assert_eq!(project.converge("all").code, 1);
    assert_eq!(unmoved(), 2);
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn an_upgrade_reboots_the_guests_that_ask_for_it_in_turn() {
    let lab = Lab::new();
    let (guests, project) = (
        ["vm1", "vm2"].map(|name| lab.guest(name)),
        Project::in_lab(&lab),
    );
    project.file(
        "inventory.ini",
        "vm1\nvm2\ndown ansible_host=vm1 ansible_port=1",
    );
    let first = guests.each_ref().map(|guest| {
        guest.sh(
            "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*; touch /run/reboot-required",
        );
        guest.boot_id()
    });
    let report = project.report(&["upgrade", "vm*", "--reboot"]).ok();
    assert!(
        guests
            .iter()
            .zip(first)
            .all(|(guest, first)| guest.boot_id() != first),
        "{report}"
    );
    // The host that went second began to shut down only after the other had booted.
    let seconds = |guest: &Guest| {
        guest
            .sh("cut -d. -f1 /proc/uptime")
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let [a, b] = guests.each_ref().map(seconds);
    let startup = |guest: &Guest| {
        let ready = guest.sh("systemctl show ssh --value -p ActiveEnterTimestampMonotonic");
        ready.trim().parse::<u64>().unwrap() / 1_000_000
    };
    assert!(
        a.abs_diff(b) >= startup(&guests[usize::from(b > a)]),
        "{a} {b}"
    );
}
