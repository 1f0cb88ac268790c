//! The lab of the comparison. The controller is one of its hosts, so no tool runs on this machine itself.

use std::fs;
use std::path::Path;
use std::time::Duration;

use kst_testkit::lab::{Host, Lab, Lockstep};
use kst_testkit::{Outcome, binary, repository};

use super::case::{Place, Workload};
use super::tool::{STATES, Tool};
use crate::measure::Cost;
use crate::stopwatch;

pub const ROUND_TRIP: Duration = Duration::from_millis(50);

pub struct Testbed {
    lab: Lab,
    pub control: Host,
    pub near: Host,
    fleet: Vec<Host>,
    pub lockstep: Lockstep,
    delayed_port: u16,
}

impl Testbed {
    pub fn new() -> Testbed {
        let lab = Lab::with_peers();
        let (control, near) = (lab.light_host("control"), lab.host("near"));
        let (lockstep, delayed_port) = (Lockstep::to(&near), near.delayed_port(ROUND_TRIP));
        let testbed = Testbed {
            lab,
            control,
            near,
            fleet: Vec::new(),
            lockstep,
            delayed_port,
        };
        testbed.install_tools();
        testbed.configure_ssh();
        testbed
            .control
            .sh(&format!("echo {} far >>/etc/hosts", testbed.lab.address()));
        strip_login(&testbed.near);
        testbed
    }

    fn install_tools(&self) {
        let copy = |from: &Path, to: &str| self.control.write(to, fs::read(from).unwrap());
        copy(&binary(), "/usr/local/bin/kst");
        copy(
            &std::env::current_exe().unwrap(),
            "/usr/local/bin/kst-bench",
        );
        copy(&self.lab.ssh_key(), "/root/.ssh/id_ed25519");
        let states = std::process::Command::new("tar")
            .arg("-cC")
            .arg(states())
            .arg(".")
            .output()
            .unwrap();
        self.control.write("/opt/peers.tar", states.stdout);
        self.control.sh(&format!(
            "chmod 755 /usr/local/bin/kst*; chmod 600 /root/.ssh/id_ed25519
            mkdir {STATES}; tar -xoC {STATES} -f /opt/peers.tar; chmod -R go-w {STATES}
            install -D {STATES}/puppet/facter.conf /etc/facter/facter.conf
            install -D {STATES}/puppet/facter.conf /etc/puppetlabs/facter/facter.conf"
        ));
    }

    /// Gives the controller's ssh all hosts of the lab, and the two slow ways to `near`.
    fn configure_ssh(&self) {
        let mut known = fs::read_to_string(self.lab.known_hosts()).unwrap();
        let key = known
            .lines()
            .find_map(|line| line.strip_prefix("near,")?.split_once(' '))
            .unwrap()
            .1
            .to_owned();
        let (mut config, relay) = (String::new(), self.lab.address());
        for (alias, port) in [
            ("far", self.delayed_port),
            ("counted", self.lockstep.port()),
        ] {
            config += &format!("Host {alias}\n  HostName {relay}\n  Port {port}\n");
            known += &format!("[{relay}]:{port} {key}\n");
        }
        let own = fs::read_to_string(self.lab.ssh_config()).unwrap();
        config += &own.replace(self.lab.path().to_str().unwrap(), "/root/.ssh");
        self.control.write("/root/.ssh/config", config);
        self.control.write("/root/.ssh/known_hosts", known);

        let entry = |name: &str, address, port| {
            format!("{name}: {{host: {address}, port: {port}, user: root}}\n")
        };
        let direct = self
            .fleet
            .iter()
            .chain([&self.near])
            .map(|host| entry(host.name(), host.address(), 22));
        let roster: String = direct
            .chain([entry("far", relay, self.delayed_port)])
            .collect();
        self.control.write(&format!("{STATES}/salt/roster"), roster);
    }

    /// The fleet is booted only when it is needed, since even idle hosts weigh on the machine.
    pub fn make_ready(&mut self, place: Place) {
        if matches!(place, Place::Fleet(_)) && self.fleet.is_empty() {
            self.fleet = self.lab.light_hosts(100);
            self.fleet.iter().for_each(strip_login);
            self.configure_ssh();
        }
    }

    fn hosts(&self, place: Place) -> &[Host] {
        match place {
            Place::Local => std::slice::from_ref(&self.control),
            Place::Near | Place::Far | Place::Counted => std::slice::from_ref(&self.near),
            Place::Fleet(count) => &self.fleet[..count],
        }
    }

    /// Runs `tests/peers/judge.py` on every host, and gives all that it printed.
    pub fn judge(
        &self,
        verb: &str,
        tool: Tool,
        workload: Workload,
        size: usize,
        place: Place,
    ) -> String {
        let script = fs::read(states().join("judge.py")).unwrap();
        let arguments = [
            "-",
            verb,
            workload.name(),
            &size.to_string(),
            tool.leftovers(),
        ];
        let judge =
            |host: &Host| Outcome::of(host.command("python3").args(arguments), &script).unwrap();
        let printed = self.hosts(place).chunks(8).flat_map(|some| {
            std::thread::scope(|scope| {
                let threads: Vec<_> = some
                    .iter()
                    .map(|host| scope.spawn(|| judge(host)))
                    .collect();
                threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap())
                    .collect::<Vec<_>>()
            })
        });
        printed.collect()
    }

    /// Times a script on the controller. None if it was still running at the cap.
    pub fn time(&self, script: &str, cap: Option<Duration>) -> Option<Cost> {
        stopwatch::read(&mut self.control.command("kst-bench"), script, cap)
    }

    /// Ends all that a tool has left running: a run that passed the cap, or connections that it keeps open.
    pub fn reboot(&mut self, place: Place) {
        self.control.reboot();
        match place {
            Place::Local => {}
            Place::Near | Place::Far | Place::Counted => self.near.reboot(),
            Place::Fleet(count) => self.fleet[..count].iter_mut().for_each(Host::reboot),
        }
    }
}

fn states() -> std::path::PathBuf {
    repository().join("tests/peers")
}

/// Start-up files would pad the floor.
fn strip_login(host: &Host) {
    host.sh("rm -f /root/.bashrc /root/.profile /etc/bash.bashrc");
}
