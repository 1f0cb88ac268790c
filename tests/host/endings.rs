//! However a connection ends, the controller learns of it and nothing stays behind.
//!
//! These tests need a controller that can be killed and has its own environment, so each starts itself a second time.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use kst_host::{Access, Route, Sudo};
use kst_testkit::lab::{self, Lab, Outcome, eventually};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use crate::host::ssh::printed;
use crate::host::subject::{block_on, path, route, shell};

const ROLE: &str = "KST_TEST_CONTROLLER";

/// In the second process: locks, runs a long command, and prints how that ended.
fn control_if_asked() {
    let Ok(role) = std::env::var(ROLE) else {
        return;
    };
    let [destination, back_end, config] = role.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        panic!("{role}")
    };
    let mut access = Access {
        ssh_config: Some(config.into()),
        back_end: back_end.parse().unwrap(),
        ..Access::default()
    };
    let control = async {
        let mut interrupt = signal(SignalKind::interrupt()).unwrap();
        if destination == "local" {
            access.sudo = Sudo::Passwordless;
            let host = kst_host::connect(&Route::Local, &access).await?;
            let who = printed(&host, "id -un").await;
            host.close().await;
            return Ok(who);
        }
        let host = kst_host::connect(&route(destination), &access).await?;
        host.lock(&path("/srv/state"), "test").await?.unwrap();
        tokio::select! {
            ended = host.run(shell("sleep 600 & touch /srv/running; wait"), None) => panic!("{:?}", ended?),
            _ = interrupt.recv() => {}
        }
        let answer = printed(&host, "echo still connected").await;
        host.close().await;
        Ok::<_, kst_host::LinkError>(answer)
    };
    println!(
        "\nended: {}",
        block_on(control).unwrap_or_else(|error| error.0).trim()
    );
    std::process::exit(0);
}

fn again<'a>(command: &'a mut Command, role: &str) -> &'a mut Command {
    let test = std::thread::current().name().unwrap().to_owned();
    command
        .args(["--exact", &test, "--include-ignored", "--nocapture"])
        .env(ROLE, role)
}

fn ending(printed: &str) -> String {
    printed
        .lines()
        .find_map(|line| line.strip_prefix("ended: "))
        .unwrap_or(printed)
        .to_owned()
}

struct Controller {
    child: Child,
    temporary: TempDir,
}

impl Controller {
    fn start(lab: &Lab, destination: &str, back_end: &str, heartbeat: &str) -> Self {
        let temporary = tempfile::tempdir_in("/tmp").unwrap();
        let mut command = lab.command(std::env::current_exe().unwrap());
        again(
            &mut command,
            &format!("{destination} {back_end} {}", lab.ssh_config().display()),
        );
        command
            .env("TMPDIR", temporary.path())
            .env("KST_HEARTBEAT", heartbeat)
            .process_group(0)
            .stdout(Stdio::piped());
        Self {
            child: command.spawn().unwrap(),
            temporary,
        }
    }

    fn at_work(host: &lab::Host, back_end: &str, heartbeat: &str) -> Self {
        let mut controller = Self::start(host.lab(), host.name(), back_end, heartbeat);
        eventually("the command runs", || {
            assert!(
                controller.child.try_wait().unwrap().is_none(),
                "the controller ended early"
            );
            host.try_sh("rm /srv/running").success()
        });
        assert_eq!(fs::read_dir(&controller.temporary).unwrap().count(), 1);
        controller
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// What it printed, once its processes and its socket are gone. They are known by the variable they inherit.
    fn outcome(self) -> String {
        let printed = String::from_utf8(self.child.wait_with_output().unwrap().stdout).unwrap();
        let mark = format!("TMPDIR={}", self.temporary.path().display());
        eventually("the controller has left nothing", || {
            let environments = fs::read_dir("/proc")
                .unwrap()
                .filter_map(|entry| fs::read(entry.ok()?.path().join("environ")).ok());
            environments
                .filter(|bytes| String::from_utf8_lossy(bytes).contains(&mark))
                .count()
                == 0
                && fs::read_dir(&self.temporary).unwrap().count() == 0
        });
        ending(&printed)
    }
}

fn until_clean(host: &lab::Host) {
    // Whatever a login starts inherits this variable.
    let check = "! grep -qs SSH_CONNECTION /proc/[0-9]*/environ && flock -n /srv/state/lock true";
    eventually("the host is clean", || host.try_sh(check).success());
}

fn with_each_back_end(test: impl Fn(&lab::Host, &str)) {
    control_if_asked();
    let web1 = Lab::new().light_host("web1");
    for back_end in ["agent", "shell"] {
        test(&web1, back_end);
        until_clean(&web1);
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_killed_controller_leaves_nothing() {
    with_each_back_end(|web1, back_end| {
        let controller = Controller::at_work(web1, back_end, "1h");
        kill_process(controller.pid(), Signal::KILL).unwrap();
        controller.outcome();
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ctrl_c_reaches_only_the_controller() {
    with_each_back_end(|web1, back_end| {
        let controller = Controller::at_work(web1, back_end, "1h");
        kill_process_group(controller.pid(), Signal::INT).unwrap();
        assert_eq!(controller.outcome(), "still connected");
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_dropped_link_is_one_line() {
    with_each_back_end(|web1, back_end| {
        let controller = Controller::at_work(web1, back_end, "1h");
        web1.sh("kill -9 $(ps -o pid= --ppid $(cat /run/sshd.pid))");
        let line = controller.outcome();
        assert!(line.starts_with("the connection was lost"), "{line}");
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_hung_link_ends_both_sides() {
    with_each_back_end(|web1, back_end| {
        let controller = Controller::at_work(web1, back_end, "700ms");
        web1.sh(
            "nft add table inet cut; nft add chain inet cut in '{ type filter hook input priority 0; policy drop; }'",
        );
        let line = controller.outcome();
        assert!(
            line.starts_with("the connection hangs") || line.contains("not responding"),
            "{line}"
        );
        until_clean(web1);
        web1.sh("nft delete table inet cut");
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_login_that_stalls_is_given_up() {
    control_if_asked();
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    web1.sh("echo 'cat >/dev/null' >/home/deploy/.bashrc");
    lab.configure_ssh("Host web1\n ConnectTimeout 100\n ServerAliveInterval 100");
    let mute = lab.listen();
    let controllers = [
        format!("ssh://{}", mute.local_addr().unwrap()),
        "deploy@web1".into(),
    ]
    .map(|destination| Controller::start(&lab, &destination, "auto", "50ms"));
    let [mute, stuck] = controllers.map(Controller::outcome);
    assert!(mute.contains("timed out"), "{mute}");
    assert!(stuck.starts_with("no shell started"), "{stuck}");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn sudo_works_on_the_local_host() {
    control_if_asked();
    let web1 = Lab::new().light_host("web1");
    web1.write(
        "/usr/local/bin/controller",
        fs::read(std::env::current_exe().unwrap()).unwrap(),
    );
    web1.sh("chmod 755 /usr/local/bin/controller");
    for back_end in ["agent", "shell"] {
        let mut command = web1.command("runuser");
        command.args(["-u", "deploy", "--", "controller"]);
        let role = format!("local {back_end} -");
        assert_eq!(
            ending(&Outcome::of(again(&mut command, &role), b"").unwrap()),
            "root"
        );
    }
}
