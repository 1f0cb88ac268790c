//! Everything that kst runs on a host dies at once, while jobs run side by side. Both back ends are tried.

use std::collections::HashMap;
use std::fs;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering};

use kst_testkit::Report;
use kst_testkit::lab::Lab;
use libc::pid_t;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::safety::doorway::Doorway;
use crate::safety::stage::{APP, CONVERGE, HOST, STATE, is_temporary};
use crate::safety::tree::Tree;
use crate::safety::watch::{Action, Call, Ruling, watch};

const HOSTS: usize = 4;
const SERVICES: [&str; 2] = ["left", "right"];
/// Where the services copy what they read at their start, and where the commands work.
const WORK: &str = "/srv/work";

/// Each command waits for the other, so no run ends well unless the two overlap.
fn states(version: &str) -> String {
    format!(
        r#"
        for name in ["left", "right"] {{
          file "{APP}/${{name}}.conf" {{ content = "{version}" }}
          service "${{name}}" {{ running = true, restart_on = [file["{APP}/${{name}}.conf"]] }}
        }}
        for name in ["left", "right"] {{
          exec "${{name}}" {{
            shell   = "cd {WORK}; : >${{name}}.{version}; until [ -e left.{version} -a -e right.{version} ]; do sleep 0.1; done; : >${{name}}.{version}.done"
            creates = "{WORK}/${{name}}.{version}.done"
            touches = ["{WORK}/${{name}}.{version}", "{WORK}/${{name}}.{version}.done"]
            timeout = 60s
          }}
        }}"#
    )
}

struct Server {
    doorway: Doorway,
    old: Snapshot,
}

type Snapshot = [Tree; 3];
const DIRECTORIES: [&str; 3] = [APP, STATE, WORK];

impl Server {
    fn new(back_end: &str) -> Self {
        let mut doorway = Doorway::new(Lab::new().host(HOST));
        doorway.project = doorway.project.with_env("KST_BACK_END", back_end);
        doorway.host.sh(&format!("mkdir {APP} {WORK}"));
        for name in SERVICES {
            let unit = format!(
                "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStartPre=cp {APP}/{name}.conf {WORK}\nExecStart=sleep infinity\n"
            );
            doorway
                .host
                .write(&format!("/lib/systemd/system/{name}.service"), unit);
        }
        doorway.project.states(states("old"));
        Report::new(doorway.kst(CONVERGE)).ok();
        doorway.project.states(states("new"));
        let old = DIRECTORIES.map(|directory| Tree::read(&doorway.host.path(directory)));
        Self { doorway, old }
    }

    /// Once systemd has finished the restarts that it was asked for.
    fn snapshot(&self) -> Snapshot {
        let host = &self.doorway.host;
        host.sh("while [ -n \"$(systemctl list-jobs --no-legend)\" ]; do sleep 0.1; done");
        DIRECTORIES.map(|directory| Tree::read(&host.path(directory)))
    }

    fn restore(&self, snapshot: &Snapshot) {
        for (tree, directory) in snapshot.iter().zip(DIRECTORIES) {
            tree.plant(&self.doorway.host.path(directory));
        }
    }

    fn configurations(&self, directory: &str) -> [String; 2] {
        let directory = self.doorway.host.path(directory);
        SERVICES.map(|name| fs::read_to_string(directory.join(format!("{name}.conf"))).unwrap())
    }

    #[track_caller]
    fn assert_runs(&self, version: &str, point: usize) {
        assert_eq!(self.configurations(APP), [version; 2], "at point {point}");
        assert_eq!(
            self.configurations(WORK),
            [version; 2],
            "a restart is lost at point {point}"
        );
    }

    /// Kills every process of kst on the host before this one of its steps. False if the run has fewer.
    fn crash_before(&self, point: usize) -> bool {
        let (mut processes, mut steps) = (HashMap::<pid_t, OwnedFd>::new(), 0);
        let rule = |call: &Call| {
            let Some(process) = call.process() else {
                return Ruling::Proceed;
            };
            // sshd stays, and tells the controller that its sessions have ended.
            if call.is_on_controller() || ["nsenter", "sshd"].contains(&call.program().as_str()) {
                return Ruling::Proceed;
            }
            processes.retain(|process, _| fs::exists(format!("/proc/{process}")).unwrap());
            // A descriptor cannot come to mean another process, as a number can.
            if let Ok(descriptor) = pidfd_open(Pid::from_raw(process).unwrap(), PidfdFlags::empty())
            {
                processes.insert(process, descriptor);
            }
            if steps <= point && is_step(call) {
                steps += 1;
            }
            if steps <= point {
                return Ruling::Proceed;
            }
            for (_, descriptor) in processes.drain() {
                _ = pidfd_send_signal(descriptor, Signal::KILL);
            }
            Ruling::Fail(libc::EIO)
        };
        let actions = [Action::Write, Action::Rename, Action::Execute];
        let outcome = watch(&actions, || self.doorway.kst(CONVERGE), rule);
        assert_eq!(
            outcome.success(),
            steps <= point,
            "at point {point}: {outcome:?}"
        );
        steps > point
    }

    /// The next run finishes the work, and a rollback in its place takes it back. True if there was any to take back.
    fn assert_recovers(&self, point: usize) -> bool {
        let (crashed, found) = (self.snapshot(), self.configurations(APP));
        assert!(
            found.iter().all(|it| it == "old" || it == "new"),
            "a file is not whole: {found:?}"
        );

        Report::new(self.doorway.kst(CONVERGE)).ok();
        self.assert_runs("new", point);
        let [app, _, work] = self.snapshot();
        assert!(
            app.files().all(|(path, _)| !is_temporary(path)),
            "at point {point}"
        );
        assert_eq!(
            work.files()
                .filter(|(path, _)| path.to_string_lossy().ends_with("new.done"))
                .count(),
            2
        );

        let has_changed = found != ["old"; 2];
        if has_changed {
            self.restore(&crashed);
            Report::new(self.doorway.kst(&["rollback", HOST, "--format", "json"])).ok();
            self.assert_runs("old", point);
        }
        has_changed
    }
}

/// A write to a managed file, any rename, or the start of a restart.
fn is_step(call: &Call) -> bool {
    match call.action {
        Action::Write => call
            .file()
            .is_some_and(|file| file.to_string_lossy().contains(APP)),
        Action::Execute => {
            let argv = call.argv();
            argv.first()
                .is_some_and(|program| program.ends_with("systemctl"))
                && argv.iter().any(|word| word == "restart")
        }
        _ => true,
    }
}

fn sweep(back_end: &str) {
    let (next, crashes, rollbacks) = (
        AtomicUsize::new(0),
        AtomicUsize::new(0),
        AtomicUsize::new(0),
    );
    let work = || {
        let server = Server::new(back_end);
        loop {
            let point = next.fetch_add(1, Ordering::Relaxed);
            server.restore(&server.old);
            if !server.crash_before(point) {
                return server.assert_runs("new", point);
            }
            crashes.fetch_add(1, Ordering::Relaxed);
            rollbacks.fetch_add(server.assert_recovers(point).into(), Ordering::Relaxed);
        }
    };
    std::thread::scope(|scope| (0..HOSTS).for_each(|_| drop(scope.spawn(work))));
    println!("{crashes:?} crashes, and {rollbacks:?} of those runs were rolled back");
    assert!(
        crashes.into_inner() >= 10 && rollbacks.into_inner() >= 5,
        "most steps went unseen"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_agent_dies_among_parallel_jobs() {
    sweep("agent");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_shell_dies_among_parallel_jobs() {
    sweep("shell");
}
