//! One virtual machine of a lab.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::UNIX_EPOCH;

use super::guest_agent::GuestAgent;
use super::{Lab, Outcome, cache, directory, eventually};

/// A Debian host with its own kernel. It runs for as long as its lab.
pub struct Guest {
    lab: Lab,
    name: String,
    number: u16,
    image: PathBuf,
    own: PathBuf,
    emulator: Option<Child>,
}

impl Guest {
    /// Starts from the image's snapshot, and gives the guest its own name, address and keys.
    pub(super) fn resume(lab: &Lab, name: &str, image: PathBuf) -> Guest {
        let number = lab.directory().add(&[name]).start;
        let own = lab.directory().own(number);
        std::os::unix::fs::symlink(image.join("memory"), own.join("memory")).unwrap();
        let mut guest = Guest {
            lab: lab.clone(),
            name: name.to_owned(),
            number,
            image,
            own,
            emulator: None,
        };
        guest.start(&["-incoming", "exec:cat memory"]);

        let read = |path: PathBuf| fs::read_to_string(path).unwrap();
        let [high, low] = number.to_be_bytes();
        let network = format!(
            "ip link set eth0 address 02:77:00:00:{high:02x}:{low:02x} up\nip address add {}/16 dev eth0\n\
             ip route add default via {}\n",
            guest.address(),
            lab.address()
        );
        let key = "ssh_host_ed25519_key";
        let files = [
            ("lab-network", network),
            ("hostname", format!("{name}\n")),
            ("hosts", read(guest.own.join("etc_hosts"))),
            ("ssh/lab_key.pub", read(lab.ssh_key().with_extension("pub"))),
            ("ssh/ssh_host_ed25519_key", read(guest.own.join(key))),
        ];
        let mut script: String = files
            .map(|(path, text)| format!("printf %s '{text}' >/etc/{path}\n"))
            .concat();
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
        script += &format!(
            "rm /etc/ssh/{key}.pub; date -s @{now}; hostname {name}; . /etc/lab-network; sync"
        );
        guest.sh(&script);
        guest
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn address(&self) -> Ipv4Addr {
        directory::address(self.number)
    }

    /// Runs `script` as root with `sh -e`, without SSH, and returns its output; panics if it fails.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    /// Like [`Guest::sh`], for a script that may fail. Waits for a guest that is booting.
    pub fn try_sh(&self, script: &str) -> Outcome {
        let mut agent = None;
        eventually(&format!("{} answers", self.name), || {
            agent = GuestAgent::connect(&self.own.join("agent")).ok();
            agent.is_some()
        });
        agent.unwrap().run(script).unwrap()
    }

    pub fn boot_id(&self) -> String {
        self.sh("cat /proc/sys/kernel/random/boot_id")
    }

    /// Cuts the power: whatever the guest has not written to its disk is lost.
    pub fn power_off(&mut self) {
        if let Some(mut emulator) = self.emulator.take() {
            emulator.kill().unwrap();
            emulator.wait().unwrap();
        }
    }

    /// Boots a guest that is off, and waits until it is up.
    pub fn power_on(&mut self) {
        self.start(&[]);
        // A unit that a test left failing makes the system "degraded", which is booted too.
        self.sh("systemctl is-system-running --wait | grep -E 'running|degraded'");
    }

    fn start(&mut self, options: &[&str]) {
        assert!(self.emulator.is_none(), "{} is running", self.name);
        let emulator = (self.lab.command(cache::script("guest")))
            .args([&self.image, &self.own])
            .arg(format!("guest{}", self.number))
            .args(options)
            .env("LAB_EMULATOR", cache::part("emulator"))
            .process_group(0)
            .stdin(Stdio::null())
            .stderr(File::create(self.own.join("log")).unwrap())
            .spawn();
        self.emulator = Some(emulator.unwrap());
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.power_off();
        if std::thread::panicking() {
            for file in ["log", "console"] {
                let text = fs::read(self.own.join(file)).unwrap_or_default();
                let text = String::from_utf8_lossy(&text);
                println!("--- the {file} of {}\n{text}", self.name);
            }
        }
    }
}
